// The sampler for several agents a copy. Any of them may be due in a step, so the host keeps the
// books, and each policy acts for just those of its agents that are.
#ifndef LOPE_ALGO_TURNS_H
#define LOPE_ALGO_TURNS_H

#include "algo/sampler.h"

// As lope_sampler_create, with the plan, the agent and the environments in `base`.
lope_status lope_turns_create(const lope_sampler *base, lope_state *state, lope_sampler **made,
                              lope_error *error);

#endif
