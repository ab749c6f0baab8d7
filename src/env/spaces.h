// What an environment shows and what it accepts.
#ifndef LOPE_ENV_SPACES_H
#define LOPE_ENV_SPACES_H

#include "formula/operations.h"

#include <jansson.h>

typedef struct lope_spaces {
    word observation_size;
    bool discrete;
    word action_size;                      // choices, or dimensions
    const float *action_low, *action_high; // borrowed from the environment; NULL: unbounded
} lope_spaces;

// The words in one action.
static inline word lope_action_width(const lope_spaces *spaces) {
    return spaces->discrete ? 1 : spaces->action_size;
}

static inline float lope_action_low(const lope_spaces *spaces, word dimension) {
    return spaces->action_low ? spaces->action_low[dimension] : -INFINITY;
}

static inline float lope_action_high(const lope_spaces *spaces, word dimension) {
    return spaces->action_high ? spaces->action_high[dimension] : INFINITY;
}

// A new reference to {"observation", "action"}, in Gymnasium's terms. No bound is null.
json_t *lope_spaces_json(const lope_spaces *spaces);

#endif
