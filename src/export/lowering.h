// From a policy to a plan that holds only what its action needs.
#ifndef LOPE_EXPORT_LOWERING_H
#define LOPE_EXPORT_LOWERING_H

#include "algo/player.h"
#include "export/plan.h"

// `snapshot` must fit the policy, as lope_model_load checks. Release the plan whatever the status.
lope_status lope_lower(const lope_player *player, const lope_snapshot *snapshot, lope_plan *plan,
                       lope_error *error);

#endif
