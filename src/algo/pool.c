#include "algo/pool.h"

#include <stdlib.h>

static lope_status copy_entry(lope_device *device, const lope_state_entry *from,
                              const lope_state_entry *to, lope_error *error) {
    void *data = malloc(lope_shape_elements(from->shape) * lope_dtype_size(from->dtype) + 1);
    if (!data)
        return lope_out_of_memory(error);
    lope_status status = lope_state_read(device, from, data, error);
    if (status == LOPE_OK)
        status = lope_state_write(device, to, data, error);
    free(data);
    return status;
}

lope_status lope_pool_add(const lope_agent *agent, int64_t *added, lope_error *error) {
    word past = (word)((*added)++ % agent->pool_size);
    for (word i = 0; i < agent->policy_count; i++) {
        if (!agent->players[i].trains)
            continue;
        const lope_policy *from = &agent->players[i].policy;
        const lope_policy *to = &agent->players[lope_past_player(agent, i, past)].policy;
        for (size_t entry = 0; entry < from->entry_count; entry++)
            LOPE_TRY(copy_entry(agent->device, &agent->state.entries[from->first_entry + entry],
                                &agent->state.entries[to->first_entry + entry], error));
    }
    return LOPE_OK;
}
