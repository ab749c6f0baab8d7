// From a policy's outputs to its action, whatever its form.
#ifndef LOPE_ALGO_EXPLORATION_H
#define LOPE_ALGO_EXPLORATION_H

#include "algo/policy.h"

// How far a run has come.
typedef struct lope_exploring {
    double steps; // of all the environments; INFINITY gives each schedule's last value
    word time;    // steps of one copy
    lope_key key; // the same throughout the run
} lope_exploring;

double lope_epsilon_at(const lope_exploration_config *config, double steps);

// Sets how the policy explores from now on. A stochastic one has nothing to set.
lope_status lope_explore_at(const lope_policy *policy, lope_device *device, lope_exploring when,
                            lope_error *error);

// For a sampler whose program's steps and rows are not the copies' own.
typedef struct lope_noise_order {
    word shift;        // what must be added to the step
    const word *seats; // of the rows, which go to
    word rows;
    lope_address owners;
} lope_noise_order;

lope_status lope_order_noise(const lope_policy *policy, lope_device *device, lope_noise_order order,
                             lope_error *error);

// Adds `op` to the open pass, or what stands for it. Only while it `samples` for learning does
// noise go on from one step to the next. `owners` is as in lope_explore_op.
void lope_record_act(const lope_policy *policy, lope_program *program, lope_act_op op, bool samples,
                     lope_address owners);

#endif
