#include "algo/batch.h"

enum {
    SAMPLE_ARRAYS = LOPE_CHOICE_ARRAYS + 11
};

void lope_batch_choice_arrays(lope_batch *batch, lope_batch_array arrays[LOPE_CHOICE_ARRAYS]) {
    const lope_spaces *spaces = batch->policy->spaces;
    arrays[0] = (lope_batch_array){&batch->observations, spaces->observation.words};
    arrays[1] = (lope_batch_array){&batch->states, batch->policy->state_words};
    arrays[2] = (lope_batch_array){&batch->behaviour.actions, spaces->action.words};
    arrays[3] = (lope_batch_array){&batch->behaviour.log_probs, 1};
    arrays[4] =
        (lope_batch_array){&batch->behaviour.distributions, lope_distribution_width(spaces)};
}

// All are reserved before any is copied, so that the device's memory grows once.
static lope_status move_arrays(lope_batch *batch, const lope_batch_array *arrays, size_t count,
                               size_t rows, size_t kept, lope_error *error) {
    lope_address before[SAMPLE_ARRAYS];
    for (size_t i = 0; i < count; i++) {
        before[i] = *arrays[i].address;
        *arrays[i].address = lope_device_reserve(batch->device, rows * arrays[i].width);
    }
    batch->moves++;
    for (size_t i = 0; kept > 0 && i < count; i++)
        LOPE_TRY(lope_device_copy(batch->device, *arrays[i].address, before[i],
                                  kept * arrays[i].width, error));
    return LOPE_OK;
}

lope_status lope_batch_reserve(lope_batch *batch, size_t samples, size_t kept, size_t cuts,
                               lope_error *error) {
    const lope_policy *policy = batch->policy;
    if (samples > batch->capacity) {
        lope_batch_array arrays[SAMPLE_ARRAYS] = {[LOPE_CHOICE_ARRAYS] = {&batch->rewards, 1},
                                                  {&batch->discounted_returns, 1},
                                                  {&batch->next, 1},
                                                  {&batch->episode_returns, 1},
                                                  {&batch->episode_lengths, 1},
                                                  {&batch->values, 1},
                                                  {&batch->advantages, 1},
                                                  {&batch->targets, 1},
                                                  {&batch->list, batch->has_list},
                                                  {&batch->order, policy->unrolls},
                                                  {&batch->starts, batch->has_starts}};
        lope_batch_choice_arrays(batch, arrays);
        batch->capacity = samples;
        LOPE_TRY(move_arrays(batch, arrays, SAMPLE_ARRAYS, samples, kept, error));
    }
    if (cuts <= batch->cut_capacity)
        return LOPE_OK;
    const lope_batch_array arrays[] = {
        {&batch->cut_observations, policy->spaces->observation.words},
        {&batch->cut_states, policy->state_words},
        {&batch->cut_values, 1}};
    kept = batch->cut_capacity;
    batch->cut_capacity = cuts;
    return move_arrays(batch, arrays, LOPE_COUNT(arrays), cuts, kept, error);
}

lope_source lope_batch_source(const lope_batch *batch, lope_column samples) {
    lope_source source = lope_plain_source(batch->observations, batch->states);
    source.samples = samples;
    return source;
}

lope_source lope_batch_cut_source(const lope_batch *batch) {
    return lope_plain_source(batch->cut_observations, batch->cut_states);
}
