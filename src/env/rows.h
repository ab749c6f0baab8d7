// Checking a row that comes from outside against its space.
#ifndef LOPE_ENV_ROWS_H
#define LOPE_ENV_ROWS_H

#include "env/spaces.h"

// LOPE_DIVERGED for a NaN or an infinity, and LOPE_ENVIRONMENT for a choice that the space does not
// have. The message names the element of `what`, which is such as "the observation".
lope_status lope_row_check(const lope_row_layout *layout, const float *row, const char *what,
                           lope_error *error);

// The same for an observation that is to be acted on: its action mask, if it has one, must also
// allow an option of every choice.
lope_status lope_observation_check(const lope_spaces *spaces, const float *row, const char *what,
                                   lope_error *error);

lope_status lope_reward_check(float reward, lope_error *error);

// Borrowed from the layout's.
const json_t *lope_space_of_leaf(const lope_row_layout *layout, size_t number);

// The value that an element of such a space is counted from.
double lope_start_of_choice(const json_t *space, size_t index);

#endif
