// What the learner asks of an algorithm, and what it gives one to work with.
#ifndef LOPE_ALGO_ALGORITHM_H
#define LOPE_ALGO_ALGORITHM_H

#include "algo/agent.h"
#include "algo/episodes.h"

// Counters that checkpoints hold.
typedef struct lope_counters {
    int64_t iterations;
    int64_t updates;
    int64_t steps;
    int64_t pending_updates, pending_steps; // of the unfinished iteration
} lope_counters;

// The learner's, and it outlives the algorithm.
typedef struct lope_context {
    lope_training training;
    lope_agent agent;
    lope_rollout rollout;
    lope_episode_window window;
    lope_counters counters;
} lope_context;

typedef struct lope_algorithm {
    const char *name;
    // Reserves memory and registers state. Sets `*self` even if it fails.
    lope_status (*create)(lope_context *context, void **self, lope_error *error);
    void (*destroy)(void *self);
    // Gives its state the first values, or after a restore, squares the state with the config.
    lope_status (*start)(void *self, bool restored, lope_error *error);
    // Learns from the rollout just collected, and gathers its episodes. It need not wait for the
    // device. The counters do not include this update yet.
    lope_status (*update)(void *self, lope_error *error);
    // Waits for the device, and fails if any update since the last call diverged.
    lope_status (*check)(void *self, lope_error *error);
    // Sets `*statistics` to a new object that describes the latest update.
    lope_status (*report)(void *self, json_t **statistics, lope_error *error);
} lope_algorithm;

extern const lope_algorithm lope_ppo;

#endif
