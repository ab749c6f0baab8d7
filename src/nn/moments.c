#include "nn/moments.h"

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

void lope_moments_record(lope_program *program, const lope_moments *moments,
                         const lope_address *tables, int count, lope_selection over) {
    word columns = moments->columns, chunks = lope_chunks_for(over.count);
    chunks = chunks < most_chunks(columns) ? chunks : most_chunks(columns);
    for (int combines = 0; combines < 2; combines++) {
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
}
