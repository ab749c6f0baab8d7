// The operations whose lanes run along a row.
#include "cases.h"

static lope_location in_memory(lope_address table, word stride) {
    return (lope_location){LOPE_IN_MEMORY, table, 0, stride, 0};
}

static lope_location in_scratch(rig *self, word storage, word width) {
    word stride = stride_of(width);
    return (lope_location){storage, lope_program_scratch(&self->program, stride), 0, stride, 0};
}

static lope_move_op plain_move(lope_location from, lope_location to, word width) {
    return (lope_move_op){width, width, from, to, .activation = LOPE_LINEAR, .kept = LOPE_NONE};
}

static lope_location draw_scratch(rig *self, const char *name, word storage, word width) {
    lope_location place = in_scratch(self, storage, width);
    lope_address table = random_floats(self, name, self->rows * width, -0.9, 0.9);
    LOPE_ADD_OP(&self->program, LOPE_OP_MOVE, move,
                plain_move(in_memory(table, width), place, width));
    return place;
}

// Each step's rows go to a table of their own.
static void show(rig *self, const char *name, lope_location place, word width) {
    lope_location to = in_memory(float_array(self, name, 3 * self->rows * width, SUMMING), width);
    to.rows_a_step = self->rows;
    place.offset = 0;
    LOPE_ADD_OP(&self->program, LOPE_OP_MOVE, move, plain_move(place, to, width));
}

void moving(rig *self) {
    word activation = option(self, "activation", LOPE_LINEAR + 1);
    word manner = option(self, "manner", 4); // copies; adds; goes backward; clears
    word width = draw_width(self, "width", 70), whole = width + 21;
    lope_program_pass(&self->program, self->rows);
    word storage = draw_below(self, 2) ? LOPE_IN_MATRIX : LOPE_IN_COLUMNS;
    lope_move_op op = {.span = width + draw_below(self, 18),
                       .width = width,
                       .from = draw_scratch(self, "from", storage, whole),
                       .adds = manner == 1,
                       .backward = manner == 2,
                       .activation = activation};
    op.to = draw_scratch(self, "to", LOPE_IN_MATRIX, whole);
    lope_location kept = draw_scratch(self, "kept", LOPE_IN_MATRIX, whole);
    op.kept = kept.start;
    op.from.offset = draw_below(self, 20);
    op.from.storage = manner == 3 ? LOPE_NOWHERE : op.from.storage;
    op.to.offset = draw_below(self, 5);
    LOPE_ADD_OP(&self->program, LOPE_OP_MOVE, move, op);
    show(self, "moved", op.to, whole);
    show(self, "slopes", kept, whole);
    run_steps(self, 1, 2);
}

void encoding(rig *self) {
    word kind = option(self, "kind", LOPE_LEAF_KINDS);
    bool listed = option(self, "listed", 2), filters = option(self, "filter", 2);
    word rows = self->rows, width = draw_width(self, "width", 70), row_words = width + 3;
    lope_program_pass(&self->program, rows);
    lope_encode_op op = {
        .span = width + draw_below(self, 18),
        .width = width,
        .kind = kind,
        .row_words = row_words,
        .first_word = draw_below(self, 4),
        .samples =
            listed ? record_pick(self, random_selection(self, rows, true), 0, false) : LOPE_NONE,
        .moment_columns = row_words,
        .scale = 0.25f};
    op.observations = kind == LOPE_BYTES
                          ? random_words(self, "bytes", 2 * rows * row_words, UINT32_MAX)
                          : random_floats(self, "observations", 2 * rows * row_words, 0, 3);
    for (word i = 0; kind == LOPE_CHOICES && i < 2 * rows * row_words; i++)
        self->image[op.observations + i].real = (float)draw_below(self, 3);
    op.table = random_words(self, "table", 2 * width, width < 3 ? width : 3);
    op.moments =
        filters ? random_floats(self, "moments", LOPE_MOMENT_ARRAYS * row_words, 0, 6) : LOPE_NONE;
    op.to = draw_scratch(self, "before", LOPE_IN_MATRIX, width + 21);
    op.to.offset = draw_below(self, 5);
    LOPE_ADD_OP(&self->program, LOPE_OP_ENCODE, encode, op);
    show(self, "features", op.to, width + 21);
    run_steps(self, 0, 1);
}

void blending(rig *self) {
    lope_blend_op op = {.span = 16 * draw_width(self, "vectors", 16),
                        .share = option(self, "whole", 2) ? 1 : 0.3f};
    word count = self->rows * op.span;
    op.from = random_floats(self, "from", count, -2, 2);
    op.to = float_array(self, "to", count, op.share == 1 ? 0 : ROUNDING);
    fill_floats(self, op.to, count, -2, 2);
    lope_program_pass(&self->program, self->rows);
    LOPE_ADD_OP(&self->program, LOPE_OP_BLEND, blend, op);
    run_steps(self, 0, 2);
}
