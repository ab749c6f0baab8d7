// The transitions that one policy made in the latest rollout, on the device. A sampler fills it,
// and an algorithm learns from it.
#ifndef LOPE_ALGO_BATCH_H
#define LOPE_ALGO_BATCH_H

#include "algo/policy.h"

// What is known of a sample when its action is chosen. In this order: observations, states, and the
// three of lope_behaviour.
enum {
    LOPE_CHOICE_ARRAYS = 5
};

typedef struct lope_batch_array {
    lope_address *address;
    size_t width;
} lope_batch_array;

// Starts as {.policy, .device}. Arrays move when they grow, which raises `moves`.
typedef struct lope_batch {
    const lope_policy *policy;
    lope_device *device;
    size_t capacity, cut_capacity;
    word moves;
    bool has_list, has_starts; // whether the sampler needs room for those
    // The sampler fills `values`: a critic that remembers sees each step anyway, and one that
    // shares the actor's layers costs little more.
    bool has_values;
    bool is_followed; // or it fills them beside its steps, with a critic of its own

    // By sample
    lope_address observations;
    lope_address states; // of the policy, before it saw the observation
    lope_behaviour behaviour;
    lope_address rewards, discounted_returns, next;
    lope_address episode_returns, episode_lengths; // as in lope_record_op
    lope_address values, advantages, targets;      // room for the algorithm to fill
    lope_address list, order, starts;              // room for the sampler's lists
    // By cut: what a trajectory that was cut is bootstrapped from
    lope_address cut_observations, cut_states, cut_values;

    // Of the latest rollout
    lope_selection samples;
    lope_selection in_order; // if the policy unrolls: the same, one trajectory after another
    lope_trajectories trajectories;
    word cuts; // no cut lies past so many
    // If the host keeps its books (trail.h): those, by sample, until the next rollout. Else NULL.
    const struct lope_footstep *footsteps;
    word footstep_count;
    const float *findings; // if the runners learn too (runner.h): in the host's memory
} lope_batch;

// Makes room for so many samples and cuts, and keeps the first `kept` samples and every cut.
lope_status lope_batch_reserve(lope_batch *batch, size_t samples, size_t kept, size_t cuts,
                               lope_error *error);

void lope_batch_choice_arrays(lope_batch *batch, lope_batch_array arrays[LOPE_CHOICE_ARRAYS]);

// For a pass over some of its samples, or over its cuts in order.
lope_source lope_batch_source(const lope_batch *batch, lope_column samples);
lope_source lope_batch_cut_source(const lope_batch *batch);

#endif
