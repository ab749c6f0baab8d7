#include "algo/trail.h"

#include "base/memory.h"

#include <stdlib.h>

void lope_trail_release(lope_trail *trail) {
    free(trail->steps);
    free(trail->words);
}

lope_status lope_trail_make_room(lope_trail *trail, word samples, lope_error *error) {
    size_t needed =
        (size_t)trail->count + samples + 1; // `starts` has one more than there are chains
    if (!lope_make_room(&trail->steps, &trail->capacity, needed, sizeof *trail->steps))
        return lope_out_of_memory(error);
    if (needed <= trail->batch->capacity)
        return LOPE_OK;
    return lope_batch_reserve(trail->batch, 2 * needed, trail->count, 0, error);
}

word lope_trail_open(lope_trail *trail, word seat, word before) {
    word sample = trail->count++;
    trail->steps[sample] = (lope_footstep){
        .before = before, .after = LOPE_NONE, .next = LOPE_NEXT_NOTHING, .seat = seat};
    if (before != LOPE_NONE) {
        trail->steps[before].after = sample;
        trail->steps[before].next = LOPE_NEXT_SAMPLE;
    }
    return sample;
}

lope_status lope_trail_cut(lope_trail *trail, word sample, const float *observation,
                           const float *state, lope_error *error) {
    lope_batch *batch = trail->batch;
    word cut = trail->cuts++, words = batch->policy->spaces->observation.words;
    word state_words = batch->policy->state_words;
    if (trail->cuts > batch->cut_capacity)
        LOPE_TRY(lope_batch_reserve(batch, 0, 0, (size_t)2 * trail->cuts, error));
    trail->steps[sample].after = LOPE_NONE;
    trail->steps[sample].next = LOPE_NEXT_CUT + cut;
    if (state_words)
        LOPE_TRY(lope_device_write(batch->device, batch->cut_states + cut * state_words, state,
                                   state_words, error));
    return lope_device_write(batch->device, batch->cut_observations + cut * words, observation,
                             words, error);
}

size_t lope_lifted_words(lope_batch *batch) {
    lope_batch_array arrays[LOPE_CHOICE_ARRAYS];
    lope_batch_choice_arrays(batch, arrays);
    size_t words = 1;
    for (int i = 0; i < LOPE_CHOICE_ARRAYS; i++)
        words += arrays[i].width;
    return words;
}

// Reads a sample's rows into `to`, or writes them from `from`.
static lope_status move_choice(lope_batch *batch, word sample, float *to, const float *from,
                               lope_error *error) {
    lope_batch_array arrays[LOPE_CHOICE_ARRAYS];
    lope_batch_choice_arrays(batch, arrays);
    size_t at = 0;
    for (int i = 0; i < LOPE_CHOICE_ARRAYS; at += arrays[i++].width) {
        size_t width = arrays[i].width;
        lope_address address = *arrays[i].address + sample * (word)width;
        if (width > 0)
            LOPE_TRY(to ? lope_device_read(batch->device, address, to + at, width, error)
                        : lope_device_write(batch->device, address, from + at, width, error));
    }
    return LOPE_OK;
}

lope_status lope_trail_lift(lope_trail *trail, word sample, float *lifted, lope_error *error) {
    lope_footstep *step = &trail->steps[sample];
    step->is_lifted = true;
    *lifted++ = step->reward;
    LOPE_TRY(move_choice(trail->batch, sample, lifted, NULL, error));
    if (step->before == LOPE_NONE)
        return LOPE_OK;
    return lope_trail_cut(trail, step->before, lifted,
                          lifted + trail->batch->policy->spaces->observation.words, error);
}

lope_status lope_trail_put_down(lope_trail *trail, const float *lifted, word seat, word *sample,
                                lope_error *error) {
    LOPE_TRY(lope_trail_make_room(trail, 1, error));
    *sample = lope_trail_open(trail, seat, LOPE_NONE);
    trail->steps[*sample].reward = *lifted;
    return move_choice(trail->batch, *sample, NULL, lifted + 1, error);
}

// Sends one field of every sample to the device.
static lope_status send_field(lope_trail *trail, size_t offset, lope_address to,
                              lope_error *error) {
    for (word i = 0; i < trail->count; i++)
        memcpy(&trail->words[i], (const char *)&trail->steps[i] + offset, sizeof(word));
    return lope_device_write(trail->batch->device, to, trail->words, trail->count, error);
}

lope_status lope_trail_finish(lope_trail *trail, lope_error *error) {
    lope_batch *batch = trail->batch;
    if (!lope_make_room(&trail->words, &trail->word_capacity, (size_t)2 * trail->count + 1,
                        sizeof(word)))
        return lope_out_of_memory(error);
    word *list = trail->words, *starts = list + trail->count, count = 0, chains = 0;
    for (word first = 0; first < trail->count; first++) {
        if (trail->steps[first].before != LOPE_NONE || trail->steps[first].is_lifted)
            continue;
        starts[chains++] = count;
        for (word sample = first; sample != LOPE_NONE; sample = trail->steps[sample].after)
            list[count++] = sample;
    }
    starts[chains] = count;
    batch->samples = batch->in_order = (lope_selection){batch->list, count};
    batch->trajectories = (lope_trajectories){chains, LOPE_NONE, batch->list, batch->starts};
    batch->cuts = trail->cuts;
    batch->footsteps = trail->steps;
    batch->footstep_count = trail->count;
    if (count > 0) {
        LOPE_TRY(lope_device_write(batch->device, batch->list, list, count, error));
        LOPE_TRY(lope_device_write(batch->device, batch->starts, starts, chains + 1, error));
        LOPE_TRY(send_field(trail, offsetof(lope_footstep, next), batch->next, error));
        LOPE_TRY(send_field(trail, offsetof(lope_footstep, reward), batch->rewards, error));
        LOPE_TRY(send_field(trail, offsetof(lope_footstep, discounted_return),
                            batch->discounted_returns, error));
    }
    trail->count = trail->cuts = 0;
    return LOPE_OK;
}
