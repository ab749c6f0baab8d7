// Between the values that an environment has and those in lope's rows, where choices count from 0
// and no number is whole.
#ifndef LOPE_API_CONVERSION_H
#define LOPE_API_CONVERSION_H

#include "env/spaces.h"

// Starts as {0}. Release it whatever the status.
typedef struct lope_conversion {
    const lope_row_layout *layout; // borrowed
    float *starts;                 // [choices], or NULL if all are 0
    bool *is_whole;                // [numbers], or NULL if none is
} lope_conversion;

// `role` names the space in a message.
lope_status lope_conversion_make(lope_conversion *conversion, const lope_row_layout *layout,
                                 const char *role, lope_error *error);
void lope_conversion_release(lope_conversion *conversion);

// In place. Observations need it only if there are `starts`.
void lope_convert_observations(const lope_conversion *conversion, float *rows, size_t count);
void lope_convert_actions(const lope_conversion *conversion, float *rows, size_t count);

#endif
