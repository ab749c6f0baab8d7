// The learner's end of runners that sample with weights of their own, on threads or on other
// machines: when weights go out, and how the parcels that come back become a batch.
#ifndef LOPE_ALGO_INTAKE_H
#define LOPE_ALGO_INTAKE_H

#include "algo/learner.h"
#include "algo/runner.h"

// Of the pending iteration.
typedef struct lope_intake_tally {
    int64_t parcels, lags, greatest_lag, updates, queued;
} lope_intake_tally;

// A sampler's own type begins with this. Starts as {0}, and may be released at any stage.
typedef struct lope_intake {
    lope_sampler base;
    lope_learner *learner;
    const lope_config *config;
    const lope_runner_half *half;
    int64_t batch_steps; // that an update needs
    lope_manifest manifest;
    lope_joiner *joiners; // by policy
    word joined_steps;
    lope_counters published; // as of the latest present weights
    int64_t pool_additions;  // in the latest past weights
    bool has_started, is_outdated;
    lope_intake_tally tally;
} lope_intake;

// For a learner that has its agent and its windows.
lope_status lope_intake_create(lope_intake *intake, const lope_sampler_kind *kind,
                               lope_learner *learner, lope_sampling_plan plan, lope_error *error);
void lope_intake_release(lope_intake *intake);

// Makes the manifest, once the learner has its algorithm.
lope_status lope_intake_start(lope_intake *intake, lope_error *error);

// Says which kinds of weights the runners should now be given, and takes it that they are.
void lope_intake_take_due(lope_intake *intake, bool due[LOPE_KINDS_OF_WEIGHTS]);

// Once for each update: so many rollouts were waiting for it.
void lope_intake_count_queue(lope_intake *intake, int64_t queued);

// Whether what lope_runner_sample made, if it is that, can be joined without harm.
bool lope_intake_accepts(const lope_intake *intake, lope_parcel parcel);

// Adds a rollout of `steps`, whose weights had had `updates`. Findings stay in the parcel.
lope_status lope_intake_join(lope_intake *intake, lope_parcel *parcel, word steps, int64_t updates,
                             lope_error *error);
lope_status lope_intake_finish(lope_intake *intake, lope_error *error);

// Forgets the unfinished batch, and makes all weights due.
void lope_intake_renew(lope_intake *intake);

// For a sampler's table.
lope_status lope_intake_take_episodes(lope_sampler *sampler, lope_error *error);

// Adds the pending iteration's policy lag and queue to its result. False if memory ran out.
bool lope_intake_report(const lope_sampler *sampler, json_t *result);

#endif
