// Asynchronous sampling: runners on threads of their own, and a queue from them to the learner.
//
// Its `collect` asks the learner's listener while it waits. After LOPE_INTERRUPTED it can be called
// again, and has lost nothing.
#ifndef LOPE_ALGO_CREW_H
#define LOPE_ALGO_CREW_H

#include "algo/learner.h"
#include "algo/sampler.h"

// As lope_sampler_create, for a learner that has its agent and its windows.
lope_status lope_crew_create(lope_learner *learner, lope_sampling_plan plan, lope_sampler **made,
                             lope_error *error);

// Has each runner wait before its next step, until the next `collect`. It does not wait for them.
void lope_crew_hold(lope_sampler *sampler);

// The learner's weights have been replaced: holds, and forgets all that the old ones sampled.
void lope_crew_renew(lope_sampler *sampler);

// Adds the pending iteration's policy lag and queue to its result. False if memory ran out.
bool lope_crew_report(const lope_sampler *sampler, json_t *result);

#endif
