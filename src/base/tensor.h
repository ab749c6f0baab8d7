// Element types and shapes of stored arrays.
#ifndef LOPE_BASE_TENSOR_H
#define LOPE_BASE_TENSOR_H

#include <math.h>
#include <stdbool.h>
#include <stddef.h>

typedef enum lope_dtype {
    LOPE_F32,
    LOPE_F64,
    LOPE_U8,
    LOPE_U32,
    LOPE_I64
} lope_dtype;

enum {
    LOPE_MAX_RANK = 8
};

typedef struct lope_shape {
    int rank; // 0: a scalar
    size_t sizes[LOPE_MAX_RANK];
} lope_shape;

static inline size_t lope_dtype_size(lope_dtype dtype) {
    if (dtype == LOPE_U8)
        return 1;
    return dtype == LOPE_F64 || dtype == LOPE_I64 ? 8 : 4;
}

static inline size_t lope_shape_elements(lope_shape shape) {
    size_t elements = 1;
    for (int axis = 0; axis < shape.rank; axis++)
        elements *= shape.sizes[axis];
    return elements;
}

// The index of the first NaN or infinity, or `count`.
static inline size_t lope_first_non_finite(const float *values, size_t count) {
    size_t index = 0;
    while (index < count && isfinite(values[index]))
        index++;
    return index;
}

static inline bool lope_all_finite(const float *values, size_t count) {
    return lope_first_non_finite(values, count) == count;
}

#endif
