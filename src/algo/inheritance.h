// The state with which a PBT clone goes on.
#ifndef LOPE_ALGO_INHERITANCE_H
#define LOPE_ALGO_INHERITANCE_H

#include "algo/algorithm.h"

// Fills an empty snapshot, which the caller releases whatever the status, with the donor's state in
// the shape of the context's networks, and the progress of `own`.
lope_status lope_make_heir(const lope_context *context, const lope_snapshot *donor,
                           const lope_snapshot *own, lope_snapshot *heir, lope_error *error);

#endif
