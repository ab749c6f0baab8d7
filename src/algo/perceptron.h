// A multilayer perceptron on the host, and what it does on probes: a fixed set of random
// observations of unit variance. Whatever gives an array gives one to free, or NULL if memory ran
// out.
#ifndef LOPE_ALGO_PERCEPTRON_H
#define LOPE_ALGO_PERCEPTRON_H

#include "config/config.h"

#include <stddef.h>

// A row for each unit: its weights, and then its bias.
typedef struct lope_dense {
    size_t units, inputs;
    double *rows;
} lope_dense;

static inline double *lope_dense_row(const lope_dense *layer, size_t unit) {
    return layer->rows + unit * (layer->inputs + 1);
}

// A layer of zeros, whose rows are NULL if memory ran out.
lope_dense lope_dense_create(size_t units, size_t inputs);

// Starts as {0}, and owns its layers' rows.
typedef struct lope_perceptron {
    lope_activation activation;
    int depth;
    lope_dense layers[LOPE_MAX_LAYERS + 1]; // layers[depth] is the head, which is linear
} lope_perceptron;

void lope_perceptron_release(lope_perceptron *network);

// Of a unit's output.
typedef struct lope_unit_profile {
    double variance;
    double slope; // of the nearest line in what goes into its activation
    double bend;  // the share of the variance that this line misses
} lope_unit_profile;

// One for each unit of layer `at`.
lope_unit_profile *lope_probe_units(const lope_perceptron *network, int at);

// What goes into the activations of layer `at`.
double *lope_probe_sums(const lope_perceptron *network, int at);

// Corrects layer `at` by ridge regression, towards sums that it had before the layers below it were
// changed. Frees `wanted`. False if memory ran out.
bool lope_refit(lope_perceptron *network, int at, double *wanted);

#endif
