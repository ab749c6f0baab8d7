#include "algo/episodes.h"

#include "base/memory.h"

#include <stdlib.h>

lope_episode_summary lope_summarise_episodes(const float *returns, const word *lengths,
                                             size_t count) {
    lope_episode_summary summary = {.return_min = INFINITY, .return_max = -INFINITY};
    for (size_t i = 0; i < count; i++) {
        if (lengths[i] == 0)
            continue;
        summary.count++;
        summary.return_mean += returns[i];
        summary.length_mean += lengths[i];
        summary.return_min = returns[i] < summary.return_min ? returns[i] : summary.return_min;
        summary.return_max = returns[i] > summary.return_max ? returns[i] : summary.return_max;
    }
    if (summary.count == 0)
        return (lope_episode_summary){0, NAN, NAN, NAN, NAN, NAN};
    summary.return_mean /= (double)summary.count;
    summary.length_mean /= (double)summary.count;
    double squares = 0;
    for (size_t i = 0; i < count; i++)
        if (lengths[i] > 0)
            squares += (returns[i] - summary.return_mean) * (returns[i] - summary.return_mean);
    summary.return_std = sqrt(squares / (double)summary.count);
    return summary;
}

lope_status lope_window_create(lope_episode_window *window, lope_device *device, word capacity,
                               const char *owner, lope_state *state, lope_error *error) {
    window->returns = calloc(capacity, sizeof *window->returns);
    window->lengths = calloc(capacity, sizeof *window->lengths);
    if (!window->returns || !window->lengths)
        return lope_out_of_memory(error);
    window->op.capacity = capacity;
    window->op.counts = lope_device_reserve(device, 1 + LOPE_MAX_CHUNKS);
    window->op.filed = lope_device_reserve(device, 1);
    window->op.ring_returns = lope_device_reserve(device, capacity);
    window->op.ring_lengths = lope_device_reserve(device, capacity);

    lope_state_entry recent = {
        .dtype = LOPE_F32, .shape = {1, {capacity}}, .scope = LOPE_RECENT, .host = window->returns};
    lope_state_add(state, recent, "episodes/%s%sreturns", owner ? owner : "", owner ? "/" : "");
    recent.dtype = LOPE_U32;
    recent.host = window->lengths;
    lope_state_add(state, recent, "episodes/%s%slengths", owner ? owner : "", owner ? "/" : "");
    if (!owner)
        lope_state_add(
            state,
            (lope_state_entry){.dtype = LOPE_I64, .scope = LOPE_MERGED, .host = &window->lifetime},
            "progress/episodes");
    return LOPE_OK;
}

void lope_window_release(lope_episode_window *window) {
    free(window->returns);
    free(window->lengths);
    free(window->added);
}

void lope_window_record(const lope_episode_window *window, lope_program *program,
                        const lope_batch *batch) {
    lope_episodes_op op = window->op;
    op.episode_returns = batch->episode_returns;
    op.episode_lengths = batch->episode_lengths;
    op.over = batch->samples;
    op.chunks = lope_chunks_for(op.over.count);
    lope_program_pass(program, op.chunks);
    LOPE_ADD_OP(program, LOPE_OP_COUNT_EPISODES, episodes, op);
    lope_program_pass(program, op.chunks);
    LOPE_ADD_OP(program, LOPE_OP_FILE_EPISODES, episodes, op);
}

// Shifts one array of the window, and appends the newest of the `filed` words that went to a ring.
static lope_status append_ring(lope_device *device, lope_address ring, word capacity, word filed,
                               void *window, lope_error *error) {
    word fresh = filed < capacity ? filed : capacity,
         wrapped = filed < capacity ? 0 : filed % capacity;
    unsigned char *bytes = window, *tail = bytes + (capacity - fresh) * sizeof(word);
    memmove(bytes, bytes + fresh * sizeof(word), (size_t)(tail - bytes));
    LOPE_TRY(lope_device_read(device, ring + wrapped, tail, fresh - wrapped, error));
    return lope_device_read(device, ring, tail + (fresh - wrapped) * sizeof(word), wrapped, error);
}

lope_status lope_window_take(lope_episode_window *window, lope_device *device, lope_error *error) {
    const lope_episodes_op *op = &window->op;
    word filed = 0;
    LOPE_TRY(lope_device_read(device, op->filed, &filed, 1, error));
    LOPE_TRY(append_ring(device, op->ring_returns, op->capacity, filed, window->returns, error));
    LOPE_TRY(append_ring(device, op->ring_lengths, op->capacity, filed, window->lengths, error));
    window->lifetime += filed;
    return lope_device_fill(device, op->filed, 0, 1, error);
}

lope_status lope_window_add(lope_episode_window *window, float total_return, word length,
                            lope_error *error) {
    if (!lope_make_room(&window->added, &window->added_capacity, window->added_count + 1,
                        sizeof *window->added))
        return lope_out_of_memory(error);
    memcpy(window->added[window->added_count], &total_return, sizeof total_return);
    window->added[window->added_count++][1] = length;
    return LOPE_OK;
}

void lope_window_take_added(lope_episode_window *window) {
    size_t capacity = window->op.capacity, count = window->added_count;
    size_t fresh = count < capacity ? count : capacity, old = capacity - fresh;
    memmove(window->returns, window->returns + fresh, old * sizeof(float));
    memmove(window->lengths, window->lengths + fresh, old * sizeof(word));
    for (size_t i = 0; i < fresh; i++) {
        memcpy(&window->returns[old + i], window->added[count - fresh + i], sizeof(float));
        window->lengths[old + i] = window->added[count - fresh + i][1];
    }
    window->lifetime += (int64_t)count;
    window->added_count = 0;
}
