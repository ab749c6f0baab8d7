#include "nn/moments.h"

#include <stdlib.h>

word lope_chunks_for(word count) {
    word chunks = (word)sqrt(count);
    chunks = chunks > 16 ? chunks - chunks % 16 : chunks;
    return chunks < LOPE_MAX_CHUNKS ? chunks : LOPE_MAX_CHUNKS;
}

// A wide table has rows enough for any device without many chunks.
static word most_chunks(word columns) {
    return columns <= 64 ? LOPE_MAX_CHUNKS : 32;
}

lope_moments lope_moments_reserve(lope_device *device, word columns, bool running) {
    lope_moments moments = {.columns = columns, .stride = columns, .running = running};
    moments.address = lope_device_reserve(device, (size_t)LOPE_MOMENT_ARRAYS * columns);
    moments.partials = lope_device_reserve(device, (size_t)3 * most_chunks(columns) * columns);
    return moments;
}

lope_status lope_moments_initialise(const lope_moments *moments, lope_device *device,
                                    lope_error *error) {
    return lope_device_fill(device, lope_moment_at(moments, LOPE_MOMENT_VARIANCE, 0), 1.0f,
                            (size_t)2 * moments->columns, error); // and the scale
}

void lope_moments_register(const lope_moments *moments, const char *prefix, lope_state *state) {
    static const char *const names[LOPE_MOMENT_ARRAYS] = {"mean", "variance", "scale", "count"};
    for (word array = 0; array < LOPE_MOMENT_ARRAYS; array++)
        lope_state_add(state,
                       (lope_state_entry){.dtype = LOPE_F32,
                                          .shape = {1, {moments->columns}},
                                          .scope = LOPE_MERGED,
                                          .address = lope_moment_at(moments, array, 0)},
                       "%s/%s", prefix, names[array]);
}

// Of one column: its rows, and the sums of their values and of their squares.
typedef double power_sums[3];

static void add_to_sums(power_sums sums, double count, double mean, double squared_deviations) {
    sums[0] += count;
    sums[1] += count * mean;
    sums[2] += squared_deviations + count * mean * mean;
}

static lope_status sum_chunks(const lope_moments *moments, lope_device *device, size_t chunks,
                              float *partials, power_sums *sums, lope_error *error) {
    size_t size = chunks * moments->columns;
    LOPE_TRY(lope_device_read(device, moments->partials, partials, 3 * size, error));
    for (size_t at = 0; at < size; at++)
        add_to_sums(sums[at % moments->columns], partials[at], partials[size + at],
                    partials[2 * size + at]);
    return LOPE_OK;
}

static lope_status store_sums(const lope_moments *moments, lope_device *device, float *arrays,
                              power_sums *sums, lope_error *error) {
    size_t columns = moments->columns, size = LOPE_MOMENT_ARRAYS * columns;
    if (moments->running)
        LOPE_TRY(lope_device_read(device, moments->address, arrays, size, error));
    for (size_t column = 0; column < columns; column++) {
        float *mean = arrays + column, *variance = mean + columns, *scale = variance + columns;
        float *count = scale + columns;
        double *all = sums[column];
        if (moments->running)
            add_to_sums(all, *count, *mean, (double)*count * *variance);
        double average = all[1] / all[0], spread = all[2] / all[0] - average * average;
        *mean = (float)average;
        *variance = (float)(spread < 0 ? 0 : spread); // a NaN stays, to be found
        *scale = 1.0f / sqrtf(*variance + 1e-8f);
        *count = (float)all[0];
    }
    return lope_device_write(device, moments->address, arrays, size, error);
}

// In place of LOPE_OP_COMBINE: joins the chunks of all learners, in double precision.
static lope_status pool(const lope_interlude *interlude, lope_device *device, word step,
                        lope_error *error) {
    (void)step;
    const lope_moments *moments = interlude->context;
    size_t count = interlude->words[0], chunks = interlude->words[1], columns = moments->columns;
    power_sums *sums = calloc(count * columns, sizeof *sums);
    float *room = calloc(LOPE_MOMENT_ARRAYS * chunks * columns, sizeof *room);
    lope_status status = sums && room ? LOPE_OK : lope_out_of_memory(error);
    for (size_t i = 0; status == LOPE_OK && i < count; i++)
        status = sum_chunks(&moments[i], device, chunks, room, sums + i * columns, error);
    if (status == LOPE_OK)
        status =
            lope_peers_sum(lope_device_peers(device), (double *)sums, 3 * count * columns, error);
    for (size_t i = 0; status == LOPE_OK && i < count; i++)
        status = store_sums(&moments[i], device, room, sums + i * columns, error);
    free(sums);
    free(room);
    return status;
}

void lope_moments_record(lope_program *program, const lope_moments *moments,
                         const lope_address *tables, int count, lope_selection over) {
    word columns = moments->columns, chunks = lope_chunks_for(over.count);
    chunks = chunks < most_chunks(columns) ? chunks : most_chunks(columns);
    bool pools = lope_device_peers(program->device) != NULL;
    for (int combines = 0; combines < (pools ? 1 : 2); combines++) {
        lope_program_pass(program, combines ? columns : chunks * columns);
        for (int i = 0; i < count; i++)
            LOPE_ADD_OP(program, combines ? LOPE_OP_COMBINE : LOPE_OP_MEASURE, moments,
                        {.table = tables[i],
                         .columns = columns,
                         .stride = moments[i].stride,
                         .over = over,
                         .chunks = chunks,
                         .partials = moments[i].partials,
                         .moments = moments[i].address,
                         .running = moments[i].running});
    }
    if (pools)
        lope_program_interlude(
            program, (lope_interlude){pool, (void *)moments, .words = {(word)count, chunks}});
}
