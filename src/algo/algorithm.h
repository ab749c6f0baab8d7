// What the learner asks of an algorithm, and what it gives one to work with. Each policy that
// trains has an instance of its own.
#ifndef LOPE_ALGO_ALGORITHM_H
#define LOPE_ALGO_ALGORITHM_H

#include "algo/batch.h"
#include "base/listener.h"
#include "config/training.h"
#include "env/envs.h"

// Counters that checkpoints hold.
typedef struct lope_counters {
    int64_t iterations;
    int64_t updates;
    int64_t steps;
    int64_t pending_updates, pending_steps; // of the unfinished iteration
} lope_counters;

// Of the samples that several learners have for one policy in the present update. Else {0}.
typedef struct lope_other_batches {
    word most;
    double mean; // over those that have any
} lope_other_batches;

// All of it is the learner's, and outlives the algorithm.
typedef struct lope_context {
    const lope_training *training; // the policy's own
    const lope_policy *policy;
    const lope_batch *batch;
    const lope_counters *counters;
    lope_device *device;
    lope_state *state;
    const lope_listener *listener;
    const lope_envs *envs;
    word learners; // the policies that train, this one included
    lope_other_batches others;
} lope_context;

typedef struct lope_algorithm {
    const char *name;
    // Reserves memory and registers state. Sets `*self` even if it fails.
    lope_status (*create)(const lope_context *context, void **self, lope_error *error);
    void (*destroy)(void *self);
    // Gives its state the first values, or after a restore, squares the state with the config.
    lope_status (*start)(void *self, bool restored, lope_error *error);
    // Learns from the batch just collected, which is not empty. It need not wait for the device.
    // The counters do not include this update yet.
    lope_status (*update)(void *self, lope_error *error);
    // Waits for the device, and fails if any update since the last call diverged.
    lope_status (*check)(void *self, lope_error *error);
    // Sets `*statistics` to a new object that describes the latest update.
    lope_status (*report)(void *self, json_t **statistics, lope_error *error);
} lope_algorithm;

extern const lope_algorithm lope_ppo, lope_a2c, lope_a3c, lope_impala, lope_appo;
extern const lope_algorithm lope_dqn, lope_sac, lope_td3, lope_ddpg;

#endif
