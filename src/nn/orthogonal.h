// Orthogonal initial weights (Saxe et al., 2014).
#ifndef LOPE_NN_ORTHOGONAL_H
#define LOPE_NN_ORTHOGONAL_H

#include "formula/operations.h"

#include <stddef.h>

// A new [rows][columns] matrix whose rows, or whose columns if there are fewer of them, have length
// `gain` and are orthogonal within groups of 256, which keeps the cost linear for very wide layers.
// NULL if memory ran out.
float *lope_orthogonal_matrix(size_t rows, size_t columns, float gain, lope_key key);

#endif
