// Playing whole episodes with a policy, without learning.
#ifndef LOPE_ALGO_EVALUATION_H
#define LOPE_ALGO_EVALUATION_H

#include "base/listener.h"
#include "config/training.h"
#include "env/shot.h"
#include "store/snapshot.h"

typedef struct lope_evaluation_request {
    int episodes; // at least 1
    uint64_t seed;
    bool explore; // sample actions, instead of taking the likeliest
} lope_evaluation_request;

typedef struct lope_evaluation {
    int episodes;
    double return_mean, return_std, return_min, return_max;
    double return_low, return_high; // the mean's 95% confidence interval; NAN for one episode
    double length_mean;
    char device[32];  // "cpu", "cuda:0" or "opencl:0"
    int policy_count; // 0 with one agent
    struct {
        char name[LOPE_LONGEST_POLICY_NAME + 1];
        double return_mean; // of its agents together
    } policies[LOPE_MAX_POLICIES];
} lope_evaluation;

// A new reference to {POLICY: its mean return}, or NULL.
json_t *lope_policy_returns_json(const lope_evaluation *evaluation);

// Plays the policy in `snapshot` on the environment and hardware that `training` names.
// May end with LOPE_INTERRUPTED.
lope_status lope_evaluate_snapshot(const lope_training *training, const lope_snapshot *snapshot,
                                   const lope_evaluation_request *request,
                                   const lope_listener *listener, lope_evaluation *evaluation,
                                   lope_error *error);

// Shows `viewer` the episode that an evaluation of one episode would play, on an environment of its
// own. LOPE_INVALID if that cannot be filmed.
lope_status lope_watch_snapshot(const lope_training *training, const lope_snapshot *snapshot,
                                const lope_evaluation_request *request, lope_viewer viewer,
                                const lope_listener *listener, lope_error *error);

#endif
