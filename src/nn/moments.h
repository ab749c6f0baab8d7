// The mean and variance of each column of a table on the device: of one batch, or running.
#ifndef LOPE_NN_MOMENTS_H
#define LOPE_NN_MOMENTS_H

#include "compute/program.h"
#include "compute/state.h"

typedef struct lope_moments {
    word columns;
    word stride; // of its table's rows: `columns`, unless the owner changes it
    bool running;
    lope_address address; // [LOPE_MOMENT_ARRAYS][columns]
    lope_address partials;
} lope_moments;

enum {
    LOPE_MAX_CHUNKS = 512
};

// The chunks for a two-pass summary of `count` items: about as many as there are items in each.
word lope_chunks_for(word count);

lope_moments lope_moments_reserve(lope_device *device, word columns, bool running);

// Until they have seen data, running moments leave values as they are.
lope_status lope_moments_initialise(const lope_moments *moments, lope_device *device,
                                    lope_error *error);

// Registers `prefix`/mean, variance, scale and count.
void lope_moments_register(const lope_moments *moments, const char *prefix, lope_state *state);

// Records the two passes that measure `count` tables, all with the same number of columns. On a
// device with peers it measures all their rows together, and `moments` must outlive the program.
void lope_moments_record(lope_program *program, const lope_moments *moments,
                         const lope_address *tables, int count, lope_selection over);

static inline lope_address lope_moment_at(const lope_moments *moments, word array, word column) {
    return moments->address + array * moments->columns + column;
}

#endif
