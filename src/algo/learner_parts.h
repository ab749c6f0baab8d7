// What the learner's files share. Private to them.
#ifndef LOPE_ALGO_LEARNER_PARTS_H
#define LOPE_ALGO_LEARNER_PARTS_H

#include "algo/actor.h"
#include "algo/algorithm.h"
#include "algo/evaluator.h"
#include "algo/result_hook.h"

#define LOPE_POOL_ADDITIONS LOPE_PAST_PREFIX "added" // in checkpoints

// A shorter iteration is finished rather than interrupted, so that its checkpoint has a result.
#define LOPE_PATIENCE_SECONDS 0.25

// What the learner has for each policy.
typedef struct lope_pupil {
    lope_context context;
    void *self;         // the algorithm's, or NULL if the policy is not trained
    int64_t learned_in; // the iteration of its latest update, from 1
    lope_actor *actor;  // made when first needed
    // With several learners: the first that took part in the pending iteration's latest update,
    // from 1, or 0 if there has been none. If it is not the leader, that is given its statistics.
    int taught_by;
    json_t *heard;
} lope_pupil;

// Seconds of the pending iteration, as far as this process ran it.
typedef struct lope_timers {
    double sampling, learning, evaluating;
} lope_timers;

struct lope_learner {
    lope_training training;
    lope_listener listener;
    const lope_algorithm *algorithm;
    lope_agent agent;
    lope_pupil *pupils;
    lope_sampler *sampler;
    lope_episode_window *windows; // as in lope_sampling_plan
    word window_count;
    lope_counters counters;
    int64_t pool_additions;
    lope_evaluator evaluator; // its environments are made when first needed, and are the learner's
    double seconds, pending_seconds;
    lope_timers timers;
    char summary[800];
    struct lope_cohort *cohort; // NULL unless there are other learners
};

// lope_learner_create for this process alone. It takes over `peers`, which may be NULL.
lope_status lope_learner_make(const lope_training *training, const lope_listener *listener,
                              lope_peers *peers, lope_learner **created, lope_error *error);

// Has a policy learn from its batch.
lope_status lope_learner_teach(lope_learner *learner, word policy, lope_error *error);

lope_status lope_learner_tell_host(lope_learner *learner, lope_learner_event event, json_t *result,
                                   lope_error *error);
lope_status lope_learner_restart_envs(lope_learner *learner, lope_error *error);

// Calls the algorithm's `start` for each policy that trains.
lope_status lope_learner_start(lope_learner *learner, bool restored, lope_error *error);

// Describes the pending iteration as if it were finished. `evaluation` may be NULL.
lope_status lope_learner_describe(const lope_learner *learner, const lope_evaluation *evaluation,
                                  json_t **result, lope_error *error);

#endif
