// What the files that write C source share.
#ifndef LOPE_EXPORT_SOURCE_PARTS_H
#define LOPE_EXPORT_SOURCE_PARTS_H

#include "export/formats.h"

typedef struct lope_source_writer {
    const lope_plan *plan;
    lope_buffer *text;
    char prefix[72], capitals[72];
    size_t *last_uses; // as lope_plan_last_uses gives them
    size_t *offsets;   // of each step that has a place in the workspace
    size_t floats;     // in the workspace
    bool uses_stack;   // for it
} lope_source_writer;

// As printf, and then $ becomes the prefix and @ the same in capitals. Not for users' text.
void lope_emit(lope_source_writer *self, const char *format, ...) LOPE_PRINTF(2, 3);

// Sets `offsets` and `floats`. False if memory ran out.
bool lope_source_place(lope_source_writer *self);

// The constants, the helpers and the function that acts.
void lope_source_define(lope_source_writer *self);

// Each function that some step of the plan calls.
void lope_source_helpers(lope_source_writer *self);

#define LOPE_SOURCE_SIGNATURE                                                                      \
    "int $_act(const $_input *input, float *state, $_output *output, float *workspace)"

#endif
