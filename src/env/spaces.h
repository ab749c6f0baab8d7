// What an environment shows and what it accepts, and how each lies in a row of words.
//
// A space is written in JSON, in Gymnasium's terms:
//   {"type": "Box", "shape": [3], "dtype": "float64", "low": [...], "high": [...]}
//   {"type": "Discrete", "n": 4, "start": -1}
//   {"type": "MultiDiscrete", "shape": [2], "nvec": [3, 5], "start": [0, 0]}
//   {"type": "MultiBinary", "shape": [6]}
//   {"type": "Dict", "spaces": [["key", SPACE], ...]}     {"type": "Tuple", "spaces": [SPACE, ...]}
// Lists of elements are flat and row-major. A bound of null is none, and only actions need bounds.
// "dtype" and "start" may be left out, for float32 and 0.
#ifndef LOPE_ENV_SPACES_H
#define LOPE_ENV_SPACES_H

#include "base/error.h"
#include "base/tensor.h"
#include "formula/operations.h"

#include <jansson.h>

// A row holds the leaves of each kind together, in this order.
typedef enum lope_leaf_kind {
    LOPE_NUMBERS, // a Box: a float for each element
    LOPE_CHOICES, // Discrete, MultiDiscrete or MultiBinary: a float for each, counted from 0
    LOPE_BYTES,   // an observed Box of uint8: its bytes, and then zeros to a whole word
    LOPE_LEAF_KINDS
} lope_leaf_kind;

// A space that holds no others.
typedef struct lope_leaf {
    char path[96]; // its keys and indices, joined by dots; "" if it is the whole space
    lope_leaf_kind kind;
    lope_shape shape;
    word elements;
    word offset; // in the row, in words
} lope_leaf;

typedef struct lope_row_layout {
    json_t *space;     // owned, with every default left out, so that equal spaces are equal
    lope_leaf *leaves; // depth first
    size_t leaf_count;
    word words;            // in a row
    word numbers, choices; // the elements of those kinds
    word *options;         // [choices]: how many values each has
    word option_total;
    float *low, *high; // [numbers] of an action; infinite where there is no bound
} lope_row_layout;

// Starts as {0}.
typedef struct lope_spaces {
    lope_row_layout observation, action;
} lope_spaces;

// From {"observation": SPACE, "action": SPACE}. A space that lope cannot use is LOPE_INVALID, and
// is named. Release the result whatever the status.
lope_status lope_spaces_parse(const json_t *both, lope_spaces *spaces, lope_error *error);

// The same for a vector of observations, and one of `choices` or else `dimensions` numbers. NULL
// bounds are none.
lope_status lope_spaces_make_flat(word observations, word choices, word dimensions,
                                  const float *low, const float *high, lope_spaces *spaces,
                                  lope_error *error);

void lope_spaces_release(lope_spaces *spaces);

// A new reference to what lope_spaces_parse takes.
json_t *lope_spaces_json(const lope_spaces *spaces);

// A new reference to {"observation": ROW, "action": ROW}, for whoever fills the rows. A ROW is
// {"words", "leaves": [{"path", "kind": "numbers" | "choices" | "bytes", "offset", "shape"}]}.
json_t *lope_spaces_layout_json(const lope_spaces *spaces);

#endif
