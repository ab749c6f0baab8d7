// The steps from which an algorithm makes its estimate of a batch's advantages and value targets.
#ifndef LOPE_ALGO_ADVANTAGES_H
#define LOPE_ALGO_ADVANTAGES_H

#include "algo/actor_critic.h"

// The whole estimate for a batch of the present weights' own: GAE (Schulman et al., 2016).
void lope_record_on_policy_estimate(lope_actor_critic *self);

// For a batch of older weights: the present critic's values, and each action's importance ratio,
// which is its probability now over its probability when it was chosen. "Now" is by the present
// actor, or unless `target` is NONE, by the one with those parameters. The policy is then kept near
// that one. A recurrent model is unrolled as it is when it learns.
void lope_record_importance(lope_actor_critic *self, lope_address target);

// Follows that: V-trace (Espeholt et al., 2018), or GAE with no correction if `vtrace` is off.
void lope_record_vtrace(lope_actor_critic *self);

#endif
