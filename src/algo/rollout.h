// The sampler for one agent a copy. Every copy acts in every step, so the device keeps the books.
#ifndef LOPE_ALGO_ROLLOUT_H
#define LOPE_ALGO_ROLLOUT_H

#include "algo/sampler.h"

// As lope_sampler_create, with the plan, the agent and the environments in `base`.
lope_status lope_rollout_create(const lope_sampler *base, lope_state *state, lope_sampler **made,
                                lope_error *error);

#endif
