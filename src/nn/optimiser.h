// Adam over one block of parameters.
#ifndef LOPE_NN_OPTIMISER_H
#define LOPE_NN_OPTIMISER_H

#include "compute/program.h"
#include "nn/parameters.h"

typedef struct lope_optimiser {
    lope_adam_op op; // give it to lope_program_optimise
    int64_t steps;
} lope_optimiser;

// Reserves the gradient and the moments, and registers the state under `prefix`.
// `max_norm` may be infinite.
void lope_optimiser_create(lope_optimiser *optimiser, lope_device *device,
                           const lope_parameters *parameters, double max_norm, double epsilon,
                           const char *prefix, lope_state *state);

// Runs `steps` steps of a program that ends in this optimiser.
lope_status lope_optimiser_run(lope_optimiser *optimiser, lope_program *program,
                               double learning_rate, word steps, lope_error *error);

#endif
