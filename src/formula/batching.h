// Moving samples between memory and scratch.
#ifndef LOPE_FORMULA_BATCHING_H
#define LOPE_FORMULA_BATCHING_H

#include "formula/block.h"
#include "formula/random.h"

// How many standard deviations a standardised observation or a scaled reward may reach.
#define STANDARD_LIMIT 10.0f

FORMULA word live_lanes(const lope_block *block, word row) {
    return block->rows - row < LANES ? block->rows - row : LANES;
}

// The pass's number for each lane's row. Lanes past the end repeat the last, so are safe indices.
FORMULA lane_words lane_rows(const lope_block *block, word row) {
    lane_words rows = lane_numbers() + row;
    return block->first + words_select(rows < block->rows, rows, words_of(block->rows - 1u));
}

FORMULA lane_words selected_samples(const lope_block *block, lope_selection selection,
                                    lane_words index) {
    if (selection.list == LOPE_NONE)
        return index;
    return words_gather(words_at(block, selection.list), index);
}

FORMULA float clamp_standard(float value) {
    value = value > STANDARD_LIMIT ? STANDARD_LIMIT : value;
    return value < -STANDARD_LIMIT ? -STANDARD_LIMIT : value;
}

FORMULA lanes standard_score(lanes value, lanes mean, lanes scale) {
    return lanes_clamp((value - mean) * scale, -STANDARD_LIMIT, STANDARD_LIMIT);
}

// Here the lanes run along one row, not across rows.
FORMULA void copy_floats(GLOBAL float *to, const GLOBAL float *from, word count) {
    for (word i = 0; i < count; i += LANES) {
        word live = count - i < LANES ? count - i : LANES;
        lanes_scatter(to + i, 1, lanes_load_first(from + i, live), live);
    }
}

FORMULA void pick_samples(const lope_block *block, const lope_pick_op *op, word row) {
    lane_words index = lane_rows(block, row);
    if (op->key != LOPE_NONE) {
        word count = op->from.count, minibatch = op->minibatch;
        lane_words time = words_of(0);
        if (op->sequence > 1) {
            count = (count + op->sequence - 1) / op->sequence;
            minibatch /= op->sequence;
            time = index % op->sequence;
            index /= op->sequence;
        }
        long_word start = (long_word)block->step * minibatch;
        index += (word)(start % count);
        lane_words epoch = words_of(0);
        // Once, unless idle steps have left fewer samples than a minibatch has.
        for (word reach = 0; reach < minibatch; reach += count) {
            lane_mask next_epoch = index >= count;
            epoch += words_select(next_epoch, words_of(1), words_of(0));
            index -= words_select(next_epoch, words_of(count), words_of(0));
        }
        lane_words choice = epoch + (word)(start / count) + *words_at(block, op->key);
        index = random_permutation(choice, index, count, op->bits);
        if (op->sequence > 1)
            index = (index * op->sequence + time) % op->from.count;
    }
    words_store(word_column_at(block, op->samples) + row, selected_samples(block, op->from, index));
}

FORMULA void observe(const lope_block *block, const lope_observe_op *op, word row) {
    word size = op->size, sample = sample_of_row(block, op->samples, row);
    const GLOBAL float *raw = floats_at(block, op->observations + sample * size);
    GLOBAL float *x = column_at(block, op->x) + (long_word)row * op->x_stride;
    if (op->archive != LOPE_NONE) {
        word slot = block->step * op->copies + sample;
        copy_floats(floats_at(block, op->archive + slot * size), raw, size);
    }
    for (word i = 0; i < size; i += LANES) {
        word live = size - i < LANES ? size - i : LANES;
        lanes value = lanes_load_first(raw + i, live);
        if (op->moments != LOPE_NONE) {
            const GLOBAL float *mean = floats_at(block, op->moments + LOPE_MOMENT_MEAN * size + i);
            const GLOBAL float *scale =
                floats_at(block, op->moments + LOPE_MOMENT_SCALE * size + i);
            value =
                standard_score(value, lanes_load_first(mean, live), lanes_load_first(scale, live));
        }
        lanes_store(x + i, value);
    }
    for (word i = size; i < op->padded_size; i++)
        x[i] = 0.0f;
}

FORMULA void keep_column(const lope_block *block, const lope_keep_op *op, word row) {
    word sample = sample_of_row(block, op->samples, row);
    floats_at(block, op->to)[sample] = column_at(block, op->values)[row];
}

#endif
