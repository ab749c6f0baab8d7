// Sampling by runners on other machines (env/remote.h). It has no threads.
//
// For a synchronous algorithm, a batch is one rollout of each runner at the present weights, in
// the runners' order. For the others, it is rollouts as they come, and runners hold orders in
// advance. Its `collect` can be interrupted as a crew's can.
#ifndef LOPE_ALGO_FLEET_H
#define LOPE_ALGO_FLEET_H

#include "algo/learner.h"
#include "algo/sampler.h"

// As lope_crew_create, for a learner whose environments are remote.
lope_status lope_fleet_create(lope_learner *learner, lope_sampling_plan plan, lope_sampler **made,
                              lope_error *error);

#endif
