// Running a policy in a batch of environments, and keeping what happened, on the device.
#ifndef LOPE_ALGO_ROLLOUT_H
#define LOPE_ALGO_ROLLOUT_H

#include "algo/policy.h"
#include "base/listener.h"
#include "env/envs.h"

typedef struct lope_rollout_plan {
    word steps;          // of each copy
    bool whole_episodes; // each copy then goes on to the end of its episode
    bool keeps_samples;  // or only each copy's last step, which is enough to score an episode
    bool explores;
    float gamma;
} lope_rollout_plan;

// Starts as {0}. Arrays by sample move when whole episodes outgrow them, which raises `capacity`.
typedef struct lope_rollout {
    lope_rollout_plan plan;
    lope_envs *envs;
    const lope_policy *policy;
    // For each part of the environments. Where they step inside it, `act` is the whole step.
    lope_program act[LOPE_MAX_PARTS], file[LOPE_MAX_PARTS];
    lope_address key;
    word capacity;     // steps of each copy
    word *by_copy;     // host room for a word a copy
    word *sample_list; // host room for the list of samples
    size_t list_capacity;

    lope_record_op record; // names the arrays of rewards, endings and episodes
    lope_behaviour behaviour;
    lope_address observations;                            // by sample
    lope_address values, advantages, targets, cut_values; // room for the algorithm to fill
    lope_address list;

    // Of the latest rollout
    lope_selection samples;
    word cut_slots; // no copy has used more
} lope_rollout;

// `envs` is attached. Registers the sums of unfinished episodes.
lope_status lope_rollout_create(lope_rollout *rollout, lope_rollout_plan plan, lope_envs *envs,
                                const lope_policy *policy, lope_state *state, lope_error *error);
void lope_rollout_release(lope_rollout *rollout);

// Starts a new episode in every copy.
lope_status lope_rollout_restart(lope_rollout *rollout, lope_key key, lope_error *error);

// Steps the first `copies` copies; fewer than all needs `whole_episodes`. `key` draws the actions.
// With a listener, a long episode may end in LOPE_INTERRUPTED, and the rollout must then restart.
lope_status lope_rollout_collect(lope_rollout *rollout, word copies, lope_key key,
                                 const lope_listener *listener, lope_error *error);

#endif
