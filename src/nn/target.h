// A target network's parameters: a second block of one layout, which follows the first. To compute
// with them, give `values` as a lope_source's `parameters`.
#ifndef LOPE_NN_TARGET_H
#define LOPE_NN_TARGET_H

#include "compute/program.h"
#include "nn/parameters.h"

// Starts as {0}, and may be released at any stage.
typedef struct lope_target {
    const lope_parameters *parameters; // borrowed
    lope_address values;
    lope_program follow;
} lope_target;

// Reserves the block, and registers it under `prefix`.
void lope_target_create(lope_target *target, lope_device *device, const lope_parameters *parameters,
                        double tau, const char *prefix, lope_state *state);
void lope_target_release(lope_target *target);

// Makes it the same as the parameters.
lope_status lope_target_start(lope_target *target, lope_error *error);

// Moves it the share `tau` of the way to them.
lope_status lope_target_follow(lope_target *target, lope_error *error);

#endif
