// Shared by the tests of src/nn and of the formulas under it.
#ifndef LOPE_TESTS_NN_SUPPORT_H
#define LOPE_TESTS_NN_SUPPORT_H

#include "../assertions.h"
#include "compute/program.h"

#include <stdlib.h>

// Calls `check` with an empty program on a new device of each instruction set.
void on_each_instruction_set(void (*check)(lope_program *program));

// Seeded, and unrelated to lope's generator. Strictly between the two.
double uniform(uint64_t *state, double low, double high);

// Reserves an array that holds these words.
lope_address put(lope_device *device, const void *values, size_t words);

// Records a pass of `rows` that starts with a [rows][width] table in scratch, zeros up to its
// stride. Returns the matrix's column.
lope_column record_table(lope_program *program, const float *table, word rows, word width);

// Records the copying of `count` columns to a new [count][rows] array.
lope_address record_kept(lope_program *program, lope_column first, word count, word rows);

// Fails if Pearson's statistic for these counts is far from a chi-square's with `freedom` degrees
// of freedom, on either side. NULL `probabilities` are equal. A cell of probability 0 must be
// empty.
void assert_chi_square(const char *what, const word *counts, const double *probabilities,
                       size_t cells, double freedom);

// The same for counts of independent draws.
void assert_drawn_from(const char *what, const word *counts, const double *probabilities,
                       size_t cells);

double normal_below(double x);

// Activation `kind` and its derivative, by the C library.
double true_activation(word kind, double x);
double true_slope(word kind, double x);

#endif
