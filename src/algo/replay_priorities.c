// Prioritised replay (Schaul et al., 2016), in its proportional form.
#include "algo/replay_parts.h"

#include "base/memory.h"

static const float least_priority = 1e-25f; // 0 is for slots that cannot be drawn

static float raised(float priority, double power) {
    float value = powf(priority, (float)power);
    return value > LOPE_GREATEST_PRIORITY ? LOPE_GREATEST_PRIORITY
           : value > least_priority       ? value
                                          : least_priority;
}

static void set_leaf(lope_replay *self, size_t place, float value) {
    *(float *)lope_bulk_change(&self->priorities, place) = value;
}

static void set_priority(lope_replay *self, size_t place, float value) {
    set_leaf(self, place, value);
    lope_tree_update(&self->tree, &place, 1);
}

void lope_give_highest_priority(lope_replay *replay, size_t place) {
    if (replay->config->prioritised)
        set_priority(replay, place, raised((float)replay->highest_priority, replay->alpha));
}

void lope_remove_priority(lope_replay *replay, size_t place) {
    if (replay->config->prioritised)
        set_priority(replay, place, 0);
}

void lope_start_priorities(lope_replay *replay) {
    double had = replay->alpha, alpha = replay->alpha = replay->config->alpha;
    if (!replay->config->prioritised)
        return;
    bool is_lacking = replay->priorities.added != replay->slots.added;
    if (is_lacking)
        lope_bulk_empty(&replay->priorities);
    replay->priorities.added = replay->slots.added;
    float highest = raised((float)replay->highest_priority, alpha);
    for (int64_t number = replay->oldest; number < replay->slots.added; number++) {
        size_t place = lope_place_of(replay, number);
        float leaf = replay->tree.leaves[place];
        if (is_lacking && lope_is_transition(lope_slot_at(replay, number)))
            set_leaf(replay, place, highest);
        else if (leaf > 0 && had != alpha)
            set_leaf(replay, place, had > 0 ? raised(leaf, alpha / had) : highest);
    }
    lope_tree_rebuild(&replay->tree);
}

lope_status lope_replay_prioritise(lope_replay *replay, lope_address errors, word tables,
                                   lope_error *error) {
    if (!replay->config->prioritised)
        return LOPE_OK;
    size_t rows = replay->minibatch.rows;
    if (!lope_make_room(&replay->fetched, &replay->fetched_capacity, tables * rows, sizeof(word)))
        return lope_out_of_memory(error);
    LOPE_TRY(
        lope_device_read(replay->context->device, errors, replay->fetched, tables * rows, error));
    const float *values = (const float *)replay->fetched;
    size_t changed = 0;
    for (size_t row = 0; row < rows; row++) {
        float sum = 0;
        for (word table = 0; table < tables; table++)
            sum += fabsf(values[table * rows + row]);
        float priority = sum / (float)tables + (float)replay->config->least_priority;
        if (!isfinite(priority) || replay->picks[row].now < replay->oldest)
            continue; // the algorithm reports that it diverged
        if (priority > replay->highest_priority)
            replay->highest_priority = priority;
        replay->places[changed] = lope_place_of(replay, replay->picks[row].now);
        set_leaf(replay, replay->places[changed++], raised(priority, replay->alpha));
    }
    lope_tree_update(&replay->tree, replay->places, changed);
    return LOPE_OK;
}
