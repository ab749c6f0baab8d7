// A search space: a tree with spaces at some of its nodes, laid flat as a list of dimensions.
// A point has one double a dimension: the value, or an option's index, and NAN where it is
// inactive.
#ifndef LOPE_CONFIG_SPACE_H
#define LOPE_CONFIG_SPACE_H

#include "base/error.h"

#include <jansson.h>
#include <stdint.h>

enum {
    LOPE_MAX_TRIALS = 1000000,
    LOPE_MAX_DIMENSIONS = 1024 // each element that a `repeat` may have counts
};

typedef enum lope_dimension_kind {
    LOPE_GRID,
    LOPE_CHOICE,
    LOPE_UNIFORM,
    LOPE_LOGUNIFORM, // with a step: up to `high` + `step`, and rounded down to a multiple
    LOPE_QUNIFORM,   // the multiples of `step` from `low` to `high`
    LOPE_RANDINT,    // the integers from `low` to `high`, both included here
    LOPE_NORMAL      // cut off at `low` and `high`; with a step, rounded to a multiple
} lope_dimension_kind;

typedef struct lope_dimension {
    lope_dimension_kind kind;
    char name[160];         // for messages: "config.model.fcnet_hiddens[1]"
    double low, high, step; // a grid or a choice runs from 0 to its last index, in steps of 1
    // It is active only while its parent is, with a coordinate in this range: inside one option of
    // a choice, or an element of a list whose length is tuned. A grid has no parent.
    int parent; // an earlier dimension, or -1
    double parent_low, parent_high;
    double mean, deviation; // of a normal
} lope_dimension;

// Starts as {0}, which is the space of one point.
typedef struct lope_space {
    lope_dimension *dimensions; // by key path, so the first grid changes fastest
    int count;
    int64_t grid_size; // the product of the grids' lengths; 0 counts as 1
    json_t *tree;      // owned: only the branches that lead to a space; a list is kept whole
} lope_space;

// `tree` is an object, such as {"config": {"lr": {"loguniform": [1e-4, 1e-2]}, "gamma": 0.9}}.
lope_status lope_space_parse(const json_t *tree, lope_space *space, lope_error *error);
void lope_space_release(lope_space *space);

// The same, for a caller that knows where each node was written. A message is then only the end of
// "KEY is VALUE, but ...", and `fault` is the node that it is about.
typedef struct lope_space_fault {
    const json_t *node;
    char name[160];
} lope_space_fault;
lope_status lope_space_parse_for(const json_t *tree, lope_space *space, lope_space_fault *fault,
                                 lope_error *error);

// The coordinate at quantile `unit`, from [0, 1), of the dimension's own distribution.
double lope_dimension_at(const lope_dimension *dimension, double unit);

// The dimension's coordinate that is nearest to `value`: in range, and on a step with no noise.
double lope_dimension_snap(const lope_dimension *dimension, double value);

// The parent's coordinate must be set already.
bool lope_dimension_is_active(const lope_dimension *dimension, const double *point);

// A new reference to a trial's parameters: `space->tree` with a value in place of each space, such
// as {"config": {"lr": 0.003}}. NULL if memory ran out.
json_t *lope_space_realise(const lope_space *space, const double *point);

// "uniform", "choice", "repeat" and so on if `node` is a space, and otherwise NULL.
// Tune's forms that lope refuses, such as "eval", count too.
const char *lope_space_keyword(const json_t *node);

// True if `node` is a space or has one inside it.
bool lope_holds_space(const json_t *node);

// {"sample_from": NAME} with the name of a host's function. It has no dimension, and stays as it is
// in a trial's parameters until the host has put a value there.
bool lope_is_computed(const json_t *node);
bool lope_holds_computed(const json_t *node);

#endif
