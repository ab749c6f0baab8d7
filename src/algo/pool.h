// Self-play's pool: the past versions of each policy that trains.
#ifndef LOPE_ALGO_POOL_H
#define LOPE_ALGO_POOL_H

#include "algo/agent.h"

// Adds the policies as they are now. `*added` counts the calls, so the oldest version gives way.
lope_status lope_pool_add(const lope_agent *agent, int64_t *added, lope_error *error);

#endif
