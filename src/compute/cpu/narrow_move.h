// MOVE where it has no activation, and OBSERVE, with each row's place found by a step and not
// afresh. Narrow rows, such as an action's, would otherwise cost more than the layers that take
// them.
#ifndef LOPE_COMPUTE_CPU_NARROW_MOVE_H
#define LOPE_COMPUTE_CPU_NARROW_MOVE_H

#include "formula/batching.h"
#include "formula/elements.h"

typedef struct walker {
    float *first;
    size_t by_row, by_element;
} walker;

FORMULA walker walker_of(const lope_block *block, lope_location place) {
    bool in_columns = place.storage == LOPE_IN_COLUMNS;
    return (walker){element_at(block, place, 0, 0), in_columns ? 1 : place.stride,
                    in_columns ? block->pitch : 1};
}

// The elements from `at`, which are zeros from `width` on.
FORMULA void move_strip(walker to, walker from, size_t rows, word at, word width, word span,
                        bool adds) {
    word live = live_elements(at, width), stored = live_elements(at, span);
    for (size_t row = 0; row < rows; row++) {
        float *place = to.first + row * to.by_row + at;
        lanes value =
            live ? lanes_load_first(from.first + row * from.by_row + at, live) : lanes_of(0.0f);
        if (adds && live)
            value += lanes_load_first(place, live);
        lanes_scatter(place, 1, value, stored);
    }
}

// False if the formula must do it, as it always does in the plain reference.
static bool move_narrow_rows(const lope_block *block, lope_move_op op) {
    bool has_columns = op.from.storage == LOPE_IN_COLUMNS || op.to.storage == LOPE_IN_COLUMNS;
    bool keeps = !op.backward && op.kept != LOPE_NONE && op.kept != op.to.start;
    if (LANES == 1 || op.activation != LOPE_LINEAR || keeps || op.from.storage == LOPE_NOWHERE ||
        op.span > 2 * LANES ||
        (has_columns && (op.adds || (op.to.storage == LOPE_IN_COLUMNS && op.span > op.width))))
        return false;
    size_t rows = block->rows;
    walker to = walker_of(block, op.to), from = walker_of(block, op.from);
    for (word at = 0; op.to.storage != LOPE_IN_COLUMNS && at < op.span; at += LANES)
        move_strip(to, from, rows, at, has_columns ? 0 : op.width, op.span, op.adds);
    for (size_t at = 0; has_columns && at < op.width; at++)
        for (size_t row = 0; row < rows; row++)
            memcpy(to.first + row * to.by_row + at * to.by_element,
                   from.first + row * from.by_row + at * from.by_element, sizeof(float));
    return true;
}

// False if the formula must do it. Here a row fits one vector, whose other lanes are its padding.
static bool observe_narrow_rows(const lope_block *block, const lope_observe_op *op) {
    if (LANES == 1 || op->size == 0 || op->size > LANES || op->padded_size > LANES)
        return false;
    const word size = op->size, rows = block->rows, stride = op->x_stride;
    const float *raw = floats_at(block, op->observations);
    const word *samples = op->samples == LOPE_NONE ? NULL : word_column_at(block, op->samples);
    if (op->archive != LOPE_NONE && samples)
        return false;
    if (!samples)
        raw += (size_t)block->first * size;
    if (op->archive != LOPE_NONE)
        copy_floats(
            floats_at(block, op->archive + (block->step * op->copies + block->first) * size), raw,
            rows * size);
    const bool filters = op->moments != LOPE_NONE;
    lanes mean = lanes_of(0.0f), scale = mean;
    if (filters) {
        mean = lanes_load_first(floats_at(block, op->moments + LOPE_MOMENT_MEAN * size), size);
        scale = lanes_load_first(floats_at(block, op->moments + LOPE_MOMENT_SCALE * size), size);
    }
    float *x = column_at(block, op->x);
    for (size_t row = 0; row < rows; row++, x += stride) {
        lanes value = lanes_load_first(raw + (samples ? samples[row] : row) * size, size);
        lanes_store(x, filters ? standard_score(value, mean, scale) : value);
    }
    return true;
}

#endif
