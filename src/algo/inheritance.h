// The state with which a PBT clone goes on.
#ifndef LOPE_ALGO_INHERITANCE_H
#define LOPE_ALGO_INHERITANCE_H

#include "algo/agent.h"

// Fills an empty snapshot, which the caller releases whatever the status, with the donor's state in
// the shape of the agent's networks, and the progress of `own`.
lope_status lope_make_heir(const lope_agent *agent, uint64_t seed, const lope_snapshot *donor,
                           const lope_snapshot *own, lope_snapshot *heir, lope_error *error);

#endif
