// A batch travels as its counts, its trajectories' starts, their list, and then its arrays by
// sample and by cut. Samples keep their rows, and cuts are numbered afresh, with no gaps.
#include "algo/parcel.h"

#include "base/memory.h"
#include "env/rows.h"

#include <stdlib.h>

enum {
    ROWS,
    SAMPLES,
    TRAJECTORIES,
    CUTS,
    COUNTS,
    MOST_ARRAYS = LOPE_CHOICE_ARRAYS + 3
};

void lope_parcel_release(lope_parcel *parcel) {
    free(parcel->words);
}

word *lope_parcel_extend(lope_parcel *parcel, size_t words) {
    if (!lope_make_room(&parcel->words, &parcel->capacity, parcel->size + words + 1, sizeof(word)))
        return NULL;
    parcel->size += words;
    return parcel->words + parcel->size - words;
}

word *lope_parcel_take(lope_parcel *parcel, size_t words) {
    if (words > parcel->size - parcel->position)
        return NULL;
    parcel->position += words;
    return parcel->words + parcel->position - words;
}

static lope_status pack_words(lope_parcel *parcel, lope_device *device, lope_address from,
                              size_t words, lope_error *error) {
    word *to = lope_parcel_extend(parcel, words);
    return to ? lope_device_read(device, from, to, words, error) : lope_out_of_memory(error);
}

static size_t words_of(const lope_state_entry *entry) {
    return lope_divide_up(lope_shape_elements(entry->shape) * lope_dtype_size(entry->dtype),
                          sizeof(word));
}

size_t lope_state_words(const lope_state *state) {
    size_t words = 0;
    for (size_t i = 0; i < state->count; i++)
        words += words_of(&state->entries[i]);
    return words;
}

lope_status lope_pack_state(lope_parcel *parcel, lope_device *device, const lope_state *state,
                            lope_error *error) {
    for (size_t i = 0; i < state->count; i++) {
        word *to = lope_parcel_extend(parcel, words_of(&state->entries[i]));
        LOPE_TRY(to ? lope_state_read(device, &state->entries[i], to, error)
                    : lope_out_of_memory(error));
    }
    return LOPE_OK;
}

lope_status lope_unpack_state(lope_parcel *parcel, lope_device *device, const lope_state *state,
                              lope_error *error) {
    for (size_t i = 0; i < state->count; i++)
        LOPE_TRY(lope_state_write(device, &state->entries[i],
                                  lope_parcel_take(parcel, words_of(&state->entries[i])), error));
    return LOPE_OK;
}

lope_status lope_pack_episodes(lope_parcel *parcel, const lope_episode_window *window,
                               word finished, lope_error *error) {
    word capacity = window->op.capacity, kept = finished < capacity ? finished : capacity;
    word *to = lope_parcel_extend(parcel, 2 + (size_t)2 * kept);
    if (!to)
        return lope_out_of_memory(error);
    to[0] = finished;
    to[1] = kept;
    memcpy(to + 2, window->returns + capacity - kept, kept * sizeof(float));
    memcpy(to + 2 + kept, window->lengths + capacity - kept, kept * sizeof(word));
    return LOPE_OK;
}

lope_status lope_unpack_episodes(lope_parcel *parcel, lope_episode_window *window,
                                 lope_error *error) {
    word finished = *lope_parcel_take(parcel, 1), kept = *lope_parcel_take(parcel, 1);
    const word *returns = lope_parcel_take(parcel, kept), *lengths = lope_parcel_take(parcel, kept);
    window->lifetime += finished - kept;
    for (word i = 0; i < kept; i++) {
        float total = 0;
        memcpy(&total, &returns[i], sizeof total);
        LOPE_TRY(lope_window_add(window, total, lengths[i], error));
    }
    return LOPE_OK;
}

// Gives how many travel. The last is `next`, unless they are for the filters.
static size_t sample_arrays(lope_batch *batch, bool for_filters,
                            lope_batch_array arrays[MOST_ARRAYS]) {
    lope_batch_choice_arrays(batch, arrays);
    size_t count = for_filters ? batch->policy->filters : LOPE_CHOICE_ARRAYS;
    arrays[count++] = (lope_batch_array){&batch->discounted_returns, 1};
    if (for_filters)
        return count;
    arrays[count++] = (lope_batch_array){&batch->rewards, 1};
    arrays[count++] = (lope_batch_array){&batch->next, 1};
    return count;
}

// Lists the trajectories of copies that step together, without the steps in which one idled.
// `scratch` has a word for each trajectory and for each row that there is room for.
static lope_status list_copies(const lope_batch *batch, word *starts, word *list, word *scratch,
                               lope_error *error) {
    lope_selection samples = batch->samples;
    word copies = batch->trajectories.count, count = 0;
    word *lengths = scratch, *is_real = scratch + copies;
    LOPE_TRY(lope_device_read(batch->device, batch->trajectories.lengths, lengths, copies, error));
    if (samples.list != LOPE_NONE) {
        LOPE_TRY(lope_device_read(batch->device, samples.list, list, samples.count, error));
        memset(is_real, 0, batch->capacity * sizeof(word));
        for (word i = 0; i < samples.count; i++)
            is_real[list[i]] = true;
    }
    for (word copy = 0; copy < copies; copy++) {
        starts[copy] = count;
        for (word sample = copy; sample < lengths[copy] * copies; sample += copies)
            if (samples.list == LOPE_NONE || is_real[sample])
                list[count++] = sample;
    }
    starts[copies] = count;
    return LOPE_OK;
}

static lope_status pack_trajectories(lope_parcel *parcel, const lope_batch *batch,
                                     lope_error *error) {
    lope_trajectories all = batch->trajectories;
    if (all.lengths == LOPE_NONE) {
        LOPE_TRY(pack_words(parcel, batch->device, all.starts, all.count + 1, error));
        return pack_words(parcel, batch->device, all.list, batch->samples.count, error);
    }
    size_t kept = (size_t)all.count + 1 + batch->samples.count;
    size_t scratch = all.count + batch->capacity;
    word *starts = lope_parcel_extend(parcel, kept + scratch);
    if (!starts)
        return lope_out_of_memory(error);
    parcel->size -= scratch;
    return list_copies(batch, starts, starts + all.count + 1, starts + kept, error);
}

// The parcel ends with `next`, and the batch's counts are at `header`.
static lope_status pack_cuts(lope_parcel *parcel, const lope_batch *batch, size_t header,
                             lope_error *error) {
    lope_trajectories all = batch->trajectories;
    size_t next = parcel->size - parcel->words[header + ROWS];
    size_t list = header + COUNTS + all.count + 1;
    word size = batch->policy->spaces->observation.words, state = batch->policy->state_words;
    for (word i = 0; i < batch->samples.count; i++) {
        word sample = parcel->words[list + i], *code = &parcel->words[next + sample];
        if (*code < LOPE_NEXT_CUT)
            continue;
        word cut = *code - LOPE_NEXT_CUT;
        if (all.lengths != LOPE_NONE)
            cut = cut * all.count + sample % all.count;
        *code = LOPE_NEXT_CUT + parcel->words[header + CUTS]++;
        LOPE_TRY(
            pack_words(parcel, batch->device, batch->cut_observations + cut * size, size, error));
        LOPE_TRY(pack_words(parcel, batch->device, batch->cut_states + cut * state, state, error));
    }
    return LOPE_OK;
}

lope_status lope_pack_batch(lope_parcel *parcel, lope_batch *batch, bool for_filters,
                            lope_error *error) {
    size_t header = parcel->size;
    word samples = batch->samples.count, rows = 0, *counts = lope_parcel_extend(parcel, COUNTS);
    if (!counts)
        return lope_out_of_memory(error);
    counts[ROWS] = counts[CUTS] = 0;
    counts[SAMPLES] = samples;
    counts[TRAJECTORIES] = batch->trajectories.count;
    if (samples == 0)
        return LOPE_OK;
    LOPE_TRY(pack_trajectories(parcel, batch, error));
    for (size_t i = parcel->size - samples; i < parcel->size; i++)
        rows = parcel->words[i] < rows ? rows : parcel->words[i] + 1;
    parcel->words[header + ROWS] = rows;
    lope_batch_array arrays[MOST_ARRAYS];
    for (size_t i = 0, count = sample_arrays(batch, for_filters, arrays); i < count; i++)
        LOPE_TRY(
            pack_words(parcel, batch->device, *arrays[i].address, rows * arrays[i].width, error));
    return for_filters ? LOPE_OK : pack_cuts(parcel, batch, header, error);
}

// A device frees nothing, so what is too small doubles.
static size_t grown(size_t capacity, size_t needed) {
    return needed <= capacity ? capacity : 2 * needed;
}

static lope_status make_room(lope_joiner *joiner, const word *counts, lope_error *error) {
    lope_batch *batch = joiner->batch;
    size_t rows = (size_t)joiner->rows + counts[ROWS];
    size_t starts = (size_t)joiner->trajectories + counts[TRAJECTORIES] + 1;
    if (!lope_make_room(&joiner->list, &joiner->list_capacity, rows, sizeof(word)) ||
        !lope_make_room(&joiner->starts, &joiner->starts_capacity, starts, sizeof(word)))
        return lope_out_of_memory(error);
    return lope_batch_reserve(
        batch, grown(batch->capacity, rows > starts ? rows : starts), joiner->rows,
        grown(batch->cut_capacity, (size_t)joiner->cuts + counts[CUTS]), error);
}

static lope_status unpack_cuts(lope_parcel *parcel, lope_joiner *joiner, word cuts,
                               lope_error *error) {
    const lope_batch *batch = joiner->batch;
    word size = batch->policy->spaces->observation.words, state = batch->policy->state_words;
    for (word end = joiner->cuts + cuts; joiner->cuts < end; joiner->cuts++) {
        LOPE_TRY(lope_device_write(batch->device, batch->cut_observations + joiner->cuts * size,
                                   lope_parcel_take(parcel, size), size, error));
        LOPE_TRY(lope_device_write(batch->device, batch->cut_states + joiner->cuts * state,
                                   lope_parcel_take(parcel, state), state, error));
    }
    return LOPE_OK;
}

lope_status lope_unpack_batch(lope_parcel *parcel, lope_joiner *joiner, lope_error *error) {
    lope_batch *batch = joiner->batch;
    const word *counts = lope_parcel_take(parcel, COUNTS);
    if (counts[SAMPLES] == 0)
        return LOPE_OK;
    LOPE_TRY(make_room(joiner, counts, error));
    const word *starts = lope_parcel_take(parcel, counts[TRAJECTORIES] + 1);
    const word *list = lope_parcel_take(parcel, counts[SAMPLES]);
    for (word i = 0; i < counts[TRAJECTORIES]; i++)
        joiner->starts[joiner->trajectories++] = joiner->samples + starts[i];
    for (word i = 0; i < counts[SAMPLES]; i++)
        joiner->list[joiner->samples++] = joiner->rows + list[i];

    lope_batch_array arrays[MOST_ARRAYS];
    for (size_t i = 0, count = sample_arrays(batch, joiner->for_filters, arrays); i < count; i++) {
        size_t words = counts[ROWS] * arrays[i].width;
        word *from = lope_parcel_take(parcel, words);
        for (size_t row = 0; arrays[i].address == &batch->next && row < words; row++)
            from[row] += from[row] < LOPE_NEXT_CUT ? 0 : joiner->cuts;
        LOPE_TRY(lope_device_write(batch->device,
                                   *arrays[i].address + joiner->rows * (word)arrays[i].width, from,
                                   words, error));
    }
    joiner->rows += counts[ROWS];
    return unpack_cuts(parcel, joiner, counts[CUTS], error);
}

bool lope_check_episodes(lope_parcel *parcel) {
    const word *counts = lope_parcel_take(parcel, 2); // finished, and kept
    return counts && counts[1] <= counts[0] && lope_parcel_take(parcel, (size_t)2 * counts[1]);
}

// Gives the list, or NULL.
static const word *check_trajectories(lope_parcel *parcel, const word *counts) {
    const word *starts = lope_parcel_take(parcel, (size_t)counts[TRAJECTORIES] + 1);
    const word *list = starts ? lope_parcel_take(parcel, counts[SAMPLES]) : NULL;
    if (!list || counts[SAMPLES] > counts[ROWS] || starts[0] != 0 ||
        starts[counts[TRAJECTORIES]] != counts[SAMPLES])
        return NULL;
    for (word i = 0; i < counts[TRAJECTORIES]; i++)
        if (starts[i] > starts[i + 1])
            return NULL;
    for (word i = 0; i < counts[SAMPLES]; i++)
        if (list[i] >= counts[ROWS])
            return NULL;
    return list;
}

static bool is_row_of(const lope_row_layout *layout, const word *row) {
    lope_error unused;
    return layout->choices == 0 ||
           lope_row_check(layout, (const float *)row, "", &unused) == LOPE_OK;
}

static bool fits_array(const lope_batch *batch, const lope_address *array, const word *row,
                       word cuts) {
    const lope_spaces *spaces = batch->policy->spaces;
    if (array == &batch->observations)
        return is_row_of(&spaces->observation, row);
    if (array == &batch->behaviour.actions)
        return is_row_of(&spaces->action, row);
    return array != &batch->next || *row < LOPE_NEXT_CUT || *row - LOPE_NEXT_CUT < cuts;
}

bool lope_check_batch(lope_parcel *parcel, const lope_joiner *joiner, word *samples) {
    lope_batch *batch = joiner->batch;
    const word *counts = lope_parcel_take(parcel, COUNTS);
    *samples = counts ? counts[SAMPLES] : 0;
    if (*samples == 0)
        return counts != NULL;
    const word *list = check_trajectories(parcel, counts);
    if (!list || counts[CUTS] > *samples)
        return false;
    lope_batch_array arrays[MOST_ARRAYS];
    for (size_t i = 0, count = sample_arrays(batch, joiner->for_filters, arrays); i < count; i++) {
        size_t width = arrays[i].width;
        const word *rows = lope_parcel_take(parcel, counts[ROWS] * width);
        for (word j = 0; j < *samples; j++)
            if (!rows ||
                !fits_array(batch, arrays[i].address, rows + list[j] * width, counts[CUTS]))
                return false;
    }
    const lope_row_layout *observation = &batch->policy->spaces->observation;
    for (word i = 0; i < counts[CUTS]; i++) {
        const word *cut =
            lope_parcel_take(parcel, (size_t)observation->words + batch->policy->state_words);
        if (!cut || !is_row_of(observation, cut))
            return false;
    }
    return true;
}

lope_status lope_joiner_finish(lope_joiner *joiner, lope_error *error) {
    lope_batch *batch = joiner->batch;
    word samples = joiner->samples, trajectories = joiner->trajectories;
    batch->samples = batch->in_order = (lope_selection){batch->list, samples};
    batch->trajectories = (lope_trajectories){trajectories, LOPE_NONE, batch->list, batch->starts};
    if (joiner->cuts > batch->cuts) // it never falls, so that programs are seldom recorded again
        batch->cuts = joiner->cuts;
    lope_joiner_clear(joiner);
    if (samples == 0)
        return LOPE_OK;
    joiner->starts[trajectories] = samples;
    LOPE_TRY(lope_device_write(batch->device, batch->list, joiner->list, samples, error));
    return lope_device_write(batch->device, batch->starts, joiner->starts, trajectories + 1, error);
}

void lope_joiner_clear(lope_joiner *joiner) {
    joiner->rows = joiner->samples = joiner->trajectories = joiner->cuts = 0;
}

void lope_joiner_release(lope_joiner *joiner) {
    free(joiner->list);
    free(joiner->starts);
}
