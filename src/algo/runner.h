// One runner's work: from a parcel of weights to a parcel of samples. It has its own
// environments, device and policies, and knows nothing of threads.
#ifndef LOPE_ALGO_RUNNER_H
#define LOPE_ALGO_RUNNER_H

#include "algo/algorithm.h"
#include "algo/parcel.h"
#include "algo/sampler.h"

// The half of an algorithm that works in the runners. Each has an instance for each policy that
// trains, whose findings reach the learner's instance in its batch, one rollout at a time.
typedef struct lope_runner_half {
    lope_status (*create)(const lope_context *context, void **self, lope_error *error);
    void (*destroy)(void *self);
    // These two are for the learner's instances too.
    const lope_moments *(*return_filter)(const void *self); // it goes out with the weights
    size_t (*findings_size)(const void *self);
    // Works on the rollout just collected, which is not empty.
    lope_status (*find)(void *self, float *findings, lope_error *error);
} lope_runner_half;

extern const lope_runner_half lope_a3c_in_runners;

// NULL if the algorithm has none.
const lope_runner_half *lope_runner_half_of(const lope_training *training);

enum {
    LOPE_PRESENT_WEIGHTS,
    LOPE_PAST_WEIGHTS, // self-play's, which seldom change
    LOPE_KINDS_OF_WEIGHTS
};

// Where the words that travel lie, on one side. Starts as {0}.
typedef struct lope_manifest {
    lope_state weights[LOPE_KINDS_OF_WEIGHTS];
    lope_state buffers[LOPE_MAX_POLICIES]; // of a host's model, which come back with the findings
} lope_manifest;

// `instances` are by policy, and unused if `half` is NULL.
lope_status lope_manifest_make(lope_manifest *manifest, const lope_agent *agent,
                               const lope_runner_half *half, void *const *instances,
                               lope_error *error);
void lope_manifest_release(lope_manifest *manifest);

// Starts as {.number, .half, .listener}, may be released at any stage, and must not move.
typedef struct lope_runner {
    word number;                  // from 0
    const lope_runner_half *half; // or NULL
    lope_listener listener;       // `interrupted` is asked before each of the host's steps
    // Set along with the weights
    lope_counters counters;
    word pool_filled;

    lope_agent agent;
    lope_sampler *sampler;
    lope_episode_window *windows;
    word window_count;
    lope_context contexts[LOPE_MAX_POLICIES];
    void *instances[LOPE_MAX_POLICIES];
    lope_manifest manifest;
    int64_t rollouts; // numbers its random streams
} lope_runner;

// Takes its share of the learner's environments.
lope_status lope_runner_create(lope_runner *runner, const lope_agent *learner,
                               const lope_config *config, lope_error *error);

// The rest of that, for a runner that has its agent.
lope_status lope_runner_equip(lope_runner *runner, const lope_config *config, lope_error *error);
void lope_runner_release(lope_runner *runner);

// Starts new episodes, and random streams that follow from the run's `updates` so far.
lope_status lope_runner_restart(lope_runner *runner, int64_t updates, lope_error *error);

// Leaves `weights` as it is, so that others can read it meanwhile.
lope_status lope_runner_take_weights(lope_runner *runner, int kind, lope_parcel weights,
                                     lope_error *error);

// Fills the parcel with one rollout: each window's episodes, and then each policy's batch,
// followed by any findings and buffers unless it is empty. The sampler's `steps` are its length.
lope_status lope_runner_sample(lope_runner *runner, lope_parcel *parcel, lope_error *error);

#endif
