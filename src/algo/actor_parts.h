// An actor over a policy that someone else owns. Private to src/algo.
#ifndef LOPE_ALGO_ACTOR_PARTS_H
#define LOPE_ALGO_ACTOR_PARTS_H

#include "algo/actor.h"
#include "algo/policy.h"

// The policy is attached to the device, and both outlive the actor.
lope_status lope_actor_borrow(const lope_policy *policy, lope_device *device, uint64_t seed,
                              lope_actor **made, lope_error *error);

#endif
