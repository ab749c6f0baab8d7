// A policy as a list of plain steps, from which each format is written.
//
// A step gives a vector of floats for each observation, from those of earlier steps. An image is
// [channels][down][across]. Steps that work on each element alone repeat an input of width 1.
#ifndef LOPE_EXPORT_PLAN_H
#define LOPE_EXPORT_PLAN_H

#include "export/ports.h"

typedef enum lope_step_kind {
    LOPE_STEP_INPUT,    // the input port numbered `first`, with choices counted from 0
    LOPE_STEP_CONSTANT, // `values`, which no step has as its first input but REPEAT
    LOPE_STEP_REPEAT,   // a constant, for each observation
    LOPE_STEP_SLICE,    // from `first`
    LOPE_STEP_JOIN,

    // These read their input as `groups` equal parts.
    LOPE_STEP_TRANSPOSE, // every part's first element, then every second, ...
    LOPE_STEP_SUM,       // of each part
    LOPE_STEP_BEST,      // the place of each part's first greatest element
    LOPE_STEP_ONE_HOT,   // each part is one choice
    LOPE_STEP_LOOK_UP,   // each part is the number of a row in a table, the second input

    LOPE_STEP_DENSE, // input, weights [inputs][outputs], and perhaps a bias
    LOPE_STEP_CONV,  // input, weights [filters][channels][down][across], and perhaps a bias
    LOPE_STEP_MAX_POOL,
    LOPE_STEP_MEAN_POOL,
    LOPE_STEP_MODULE, // the plan's `module`

    // On each element alone
    LOPE_STEP_ADD,
    LOPE_STEP_SUBTRACT,
    LOPE_STEP_MULTIPLY,
    LOPE_STEP_DIVIDE,
    LOPE_STEP_AT_LEAST,
    LOPE_STEP_AT_MOST,
    LOPE_STEP_EXCEEDS, // 1 if the first is greater than the second, or else 0
    LOPE_STEP_SELECT,  // the second where the first is not 0, and the third where it is
    LOPE_STEP_TANH,
    LOPE_STEP_SIGMOID,
    LOPE_STEP_RELU,
    LOPE_STEP_ERF,
    LOPE_STEP_ROOT,
    LOPE_STEP_ROUND, // halves go to the even number
    LOPE_STEP_KINDS
} lope_step_kind;

typedef size_t lope_value; // the number of the step that gives it

#define LOPE_NO_VALUE SIZE_MAX

typedef struct lope_step {
    lope_step_kind kind;
    word width;
    word first, groups;
    lope_sweep sweep; // of a convolution or a pool
    lope_value *inputs;
    size_t input_count;
    float *values;
    const char *origin; // a layer's type, or another of lope's own words
} lope_step;

// Starts as {0}. It borrows from the policy that it was made of.
typedef struct lope_plan {
    lope_step *steps;
    size_t count, capacity;
    const char *origin; // for the next steps
    bool out_of_memory; // nothing more is added then, and what is returned means nothing

    lope_ports inputs, outputs;
    word state_words;
    lope_value allowed; // how many options of each choice a mask allows, or LOPE_NO_VALUE
    char *module;       // owned: as write_onnx in nn/custom.h gives it, or NULL
    size_t module_size;

    // For its description
    const char *policy, *algorithm, *env;
    const lope_spaces *spaces;
    const char *distribution; // what that output holds, in words
} lope_plan;

// Starts as {0}.
typedef struct lope_values {
    lope_value *items;
    size_t count, capacity;
} lope_values;

// Copies `inputs`, but for a LOPE_NO_VALUE at their end.
lope_value lope_plan_add(lope_plan *plan, lope_step step, const lope_value *inputs, size_t count);

word lope_plan_width(const lope_plan *plan, lope_value value);

// Adds a constant for the caller to fill. NULL if memory ran out.
float *lope_plan_reserve(lope_plan *plan, size_t width, lope_value *constant);
lope_value lope_plan_constant(lope_plan *plan, const float *values, size_t width);
lope_value lope_plan_number(lope_plan *plan, float number);

// Steps on each element alone.
lope_value lope_plan_map(lope_plan *plan, lope_step_kind kind, lope_value input);
lope_value lope_plan_pair(lope_plan *plan, lope_step_kind kind, lope_value first,
                          lope_value second);
lope_value lope_plan_with(lope_plan *plan, lope_step_kind kind, lope_value first, float second);
lope_value lope_plan_select(lope_plan *plan, lope_value test, lope_value yes, lope_value no);
lope_value lope_plan_clamp(lope_plan *plan, lope_value input, float least, float most);

lope_value lope_plan_slice(lope_plan *plan, lope_value input, word first, word width);
lope_value lope_plan_transpose(lope_plan *plan, lope_value input, word groups);
lope_value lope_plan_sum(lope_plan *plan, lope_value input);

// ONE_HOT, SUM or BEST, for `count` choices with so many `options` each.
lope_value lope_plan_by_choice(lope_plan *plan, lope_step_kind kind, lope_value input,
                               const word *options, word count);

void lope_plan_gather(lope_plan *plan, lope_values *parts, lope_value part);

// Releases `parts`.
lope_value lope_plan_join(lope_plan *plan, lope_values *parts);

// For each step, the last that uses it, directly or through slices: `count` for an output, and 0 if
// no output needs it. `also` is a further output, or LOPE_NO_VALUE. NULL if memory ran out.
size_t *lope_plan_last_uses(const lope_plan *plan, lope_value also);

void lope_plan_release(lope_plan *plan);

#endif
