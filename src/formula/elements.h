// Formulas whose lanes run along a row: moving rows about, and making features of observations.
#ifndef LOPE_FORMULA_ELEMENTS_H
#define LOPE_FORMULA_ELEMENTS_H

#include "formula/batching.h"

// The lanes from element `at` that lie within `width`.
FORMULA word live_elements(word at, word width) {
    return at >= width ? 0 : width - at < LANES ? width - at : LANES;
}

// Each lane's element. Lanes past the end repeat the last, so are safe indices.
FORMULA lane_words lane_elements(word at, word width) {
    lane_words elements = lane_numbers() + at;
    return words_select(elements < width, elements, words_of(width - 1u));
}

FORMULA GLOBAL float *element_at(const lope_block *block, lope_location place, word row, word at) {
    if (place.storage == LOPE_IN_COLUMNS)
        return column_at(block, place.start + place.offset + at) + row;
    if (place.storage == LOPE_IN_MATRIX)
        return column_at(block, place.start) + (long_word)row * place.stride + place.offset + at;
    word number = block->step * place.rows_a_step + block->first + row;
    return floats_at(block, place.start + number * place.stride + place.offset + at);
}

// The first `live` lanes, at least one. The others are undefined.
FORMULA lanes load_elements(const lope_block *block, lope_location place, word row, word at,
                            word live) {
    const GLOBAL float *first = element_at(block, place, row, at);
    if (place.storage == LOPE_IN_COLUMNS)
        return lanes_gather(first, lane_elements(0, live) * block->pitch);
    return lanes_load_first(first, live);
}

// Stores the first `live` lanes, and zeros after them as far as `span`.
FORMULA void store_elements(const lope_block *block, lope_location place, word row, word at,
                            word live, word span, lanes value) {
    lanes_scatter(
        element_at(block, place, row, at), place.storage == LOPE_IN_COLUMNS ? block->pitch : 1,
        lanes_select(lane_numbers() < live, value, lanes_of(0.0f)), live_elements(at, span));
}

FORMULA void move_elements(const lope_block *block, const lope_move_op *op, word row, word at) {
    word live = live_elements(at, op->width);
    lanes value = lanes_of(0.0f);
    if (live > 0) {
        if (op->from.storage != LOPE_NOWHERE)
            value = load_elements(block, op->from, row, at, live);
        if (op->adds)
            value += load_elements(block, op->to, row, at, live);
        lope_location kept = op->to;
        kept.start = op->kept;
        lanes slope = value;
        if (op->activation != LOPE_LINEAR && op->backward)
            value = lanes_activation_gradient(op->activation, value,
                                              load_elements(block, kept, row, at, live));
        else if (op->activation != LOPE_LINEAR)
            value = lanes_activate(op->activation, value, &slope);
        if (!op->backward && op->kept != LOPE_NONE && op->kept != op->to.start)
            store_elements(block, kept, row, at, live, op->width, slope);
    }
    store_elements(block, op->to, row, at, live, op->span, value);
}

FORMULA void blend_elements(const lope_block *block, const lope_blend_op *op, word row, word at) {
    word index = (block->first + row) * op->span + at;
    GLOBAL float *to = floats_at(block, op->to + index);
    lanes_store(to, op->share * lanes_load(floats_at(block, op->from + index)) +
                        (1.0f - op->share) * lanes_load(to));
}

FORMULA lanes standardise(const lope_block *block, const lope_encode_op *op, word column, word live,
                          lanes value) {
    const GLOBAL float *mean = floats_at(block, op->moments + column);
    const GLOBAL float *scale = mean + (long_word)LOPE_MOMENT_SCALE * op->moment_columns;
    return standard_score(value, lanes_load_first(mean, live), lanes_load_first(scale, live));
}

FORMULA void encode_elements(const lope_block *block, const lope_encode_op *op, word row, word at) {
    word live = live_elements(at, op->width), sample = sample_of_row(block, op->samples, row);
    lope_address raw = op->observations + sample * op->row_words + op->first_word;
    lane_words elements = lane_elements(at, op->width);
    lanes value = lanes_of(0.0f);
    if (live > 0 && op->kind == LOPE_NUMBERS) {
        value = lanes_load_first(floats_at(block, raw + at), live);
        if (op->moments != LOPE_NONE)
            value = standardise(block, op, op->first_word + at, live, value);
    } else if (live > 0 && op->kind == LOPE_CHOICES) {
        const GLOBAL word *table = words_at(block, op->table);
        lanes choice = lanes_gather(floats_at(block, raw), words_gather(table, elements * 2u));
        lanes option = lanes_from_words(words_gather(table, elements * 2u + 1u));
        value = lanes_select(choice == option, lanes_of(1.0f), value);
    } else if (live > 0) {
        lane_words packed = words_gather(words_at(block, raw), elements >> 2);
        value = lanes_from_words(packed >> ((elements & 3u) << 3) & 255u);
    }
    if (op->scale != 0.0f) // even times 1, a word that looks like a denormal would be lost
        value *= op->scale;
    store_elements(block, op->to, row, at, live, op->span, value);
}

#endif
