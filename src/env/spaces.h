// What an environment shows and what it accepts, and how each lies in a row of words.
//
// A space is written in JSON, in Gymnasium's terms:
//   {"type": "Box", "shape": [3], "dtype": "float64", "low": [...], "high": [...]}
//   {"type": "Discrete", "n": 4, "start": -1}
//   {"type": "MultiDiscrete", "shape": [2], "nvec": [3, 5], "start": [0, 0]}
//   {"type": "MultiBinary", "shape": [6]}
//   {"type": "Dict", "spaces": [["key", SPACE], ...]}     {"type": "Tuple", "spaces": [SPACE, ...]}
// Lists of elements are flat and row-major. One bound may stand for all, and null is none. Of an
// observation's bounds, only the greatest "high" of a Box of uint8 is kept.
// "dtype" and "start" may be left out, for float32 and 0.
#ifndef LOPE_ENV_SPACES_H
#define LOPE_ENV_SPACES_H

#include "base/error.h"
#include "nn/layout.h"

// Starts as {0}.
typedef struct lope_spaces {
    lope_row_layout observation, action;
    // The observation's leaves under its key action_mask, if it has one. Together they have an
    // element for each option of the action, which is 0 where that is not allowed.
    size_t first_mask, mask_count;
} lope_spaces;

// From {"observation": SPACE, "action": SPACE}. A space that lope cannot use is LOPE_INVALID, and
// is named. Release the result whatever the status.
lope_status lope_spaces_parse(const json_t *both, lope_spaces *spaces, lope_error *error);

// The same for a vector of observations, and one of `choices` or else `dimensions` numbers. NULL
// bounds are none.
lope_status lope_spaces_make_flat(word observations, word choices, word dimensions,
                                  const float *low, const float *high, lope_spaces *spaces,
                                  lope_error *error);

// A new reference to what that parses, or NULL.
json_t *lope_flat_spaces_json(word observations, word choices, word dimensions, const float *low,
                              const float *high);

// Whether a leaf is an action mask, at any depth. lope's own models do not take it as an input.
bool lope_leaf_is_mask(const lope_leaf *leaf);

void lope_spaces_release(lope_spaces *spaces);

// A new reference to what lope_spaces_parse takes.
json_t *lope_spaces_json(const lope_spaces *spaces);

// A new reference to {"observation": ROW, "action": ROW}, for whoever fills the rows. A ROW is
// {"words", "leaves": [{"path", "kind": "numbers" | "choices" | "bytes", "offset", "shape"}]}.
json_t *lope_spaces_layout_json(const lope_spaces *spaces);

#endif
