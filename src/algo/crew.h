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

#endif
