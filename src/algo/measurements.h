// Numbers for a result.
#ifndef LOPE_ALGO_MEASUREMENTS_H
#define LOPE_ALGO_MEASUREMENTS_H

#include <jansson.h>

typedef struct lope_named_value {
    const char *name;
    double value;
} lope_named_value;

// A new object, with null for each NaN or infinity. NULL if memory ran out.
json_t *lope_measurements(const lope_named_value *values, size_t count);

#endif
