// Formulas on images: reordering and pooling them, and finding what a convolution reads.
#ifndef LOPE_FORMULA_IMAGES_H
#define LOPE_FORMULA_IMAGES_H

#include "formula/elements.h"

// The place along an axis that `tap` of `output`'s kernel covers. In padding it is `size` or more.
FORMULA word covered_place(lope_axis axis, word output, word tap) {
    return output * axis.stride + tap - axis.before;
}

// The output whose kernel has `tap` on `place`. It is `outputs` or more if there is none.
FORMULA word covering_output(lope_axis axis, word place, word tap) {
    word start = place + axis.before - tap;
    return tap > place + axis.before || start % axis.stride ? axis.outputs : start / axis.stride;
}

FORMULA word image_words(lope_sweep sweep) {
    return sweep.down.size * sweep.across.size * sweep.channels;
}

FORMULA word output_pixels(lope_sweep sweep) {
    return sweep.down.outputs * sweep.across.outputs;
}

FORMULA const GLOBAL unsigned char *image_bytes(const lope_block *block, const lope_conv_op *op,
                                                word row) {
    word sample = sample_of_row(block, op->bytes.samples, row);
    return (const GLOBAL unsigned char *)words_at(block,
                                                  op->bytes.first + sample * op->bytes.row_words);
}

// One element of a convolution's input, or the zero of its padding.
FORMULA float conv_input(const lope_block *block, const lope_conv_op *op, word row, word down,
                         word across, word channel) {
    word height = op->sweep.down.size, width = op->sweep.across.size;
    if (down >= height || across >= width)
        return 0.0f;
    word pixel = down * width + across, index = pixel * op->sweep.channels + channel;
    if (op->bytes.first == LOPE_NONE)
        return column_at(block, op->linear.x)[row * op->linear.x_stride + index];
    index = op->bytes.channels_first ? channel * height * width + pixel : index;
    return (float)image_bytes(block, op, row)[index] * op->bytes.scale;
}

// Takes a gradient back through the activation that made these elements of a matrix.
FORMULA lanes back_through(const lope_block *block, word activation, lope_column kept, word index,
                           word live, lanes gradient) {
    if (activation == LOPE_LINEAR)
        return gradient;
    return lanes_activation_gradient(activation, gradient,
                                     lanes_load_first(column_at(block, kept) + index, live));
}

FORMULA void transpose_elements(const lope_block *block, const lope_transpose_op *op, word row,
                                word at) {
    word live = live_elements(at, op->span), index = row * op->stride + op->offset + at;
    lane_words line = words_of(at / op->length);
    lane_words along = lane_elements(0, live) + at % op->length;
    while (lanes_any(along >= op->length)) {
        line += words_select(along >= op->length, words_of(1), words_of(0));
        along -= words_select(along >= op->length, words_of(op->length), words_of(0));
    }
    lanes value = lanes_gather(column_at(block, op->from) + (long_word)row * op->stride,
                               along * op->lines + line);
    lanes_scatter(column_at(block, op->to) + index, 1,
                  back_through(block, op->activation, op->kept, index, live, value), live);
}

// Where the lanes of a call of POOL or POOL_BACKWARD are: in one pixel, from `channel` on.
typedef struct pool_place {
    word down, across, channel, live;
    word index; // within the image
} pool_place;

FORMULA pool_place pool_place_of(word at, word width, word channels) {
    word padded = LOPE_PADDED(channels), pixel = at / padded, channel = at % padded;
    pool_place place = {pixel / width, pixel % width, channel, live_elements(channel, channels),
                        pixel * channels + channel};
    return place;
}

FORMULA float share_of_mean(lope_sweep sweep) {
    return 1.0f / (float)(sweep.down.taps * sweep.across.taps);
}

// The first of equal elements wins, as in PyTorch, and a NaN beats them all.
FORMULA void pool_elements(const lope_block *block, const lope_pool_op *op, word row, word at) {
    lope_sweep sweep = op->sweep;
    pool_place own = pool_place_of(at, sweep.across.outputs, sweep.channels);
    if (own.live == 0)
        return;
    const GLOBAL float *x = column_at(block, op->x) + (long_word)row * op->x_stride + own.channel;
    lanes sum = lanes_of(0.0f), most = lanes_of(-INFINITY), winner = lanes_of(-1.0f);
    for (word i = 0; i < sweep.down.taps; i++) {
        for (word j = 0; j < sweep.across.taps; j++) {
            word down = covered_place(sweep.down, own.down, i);
            word across = covered_place(sweep.across, own.across, j);
            if (down >= sweep.down.size || across >= sweep.across.size)
                continue;
            word index = (down * sweep.across.size + across) * sweep.channels;
            lanes value = lanes_load_first(x + index, own.live);
            lane_mask wins = (value > most) | (value != value); // NOLINT(misc-redundant-expression)
            most = lanes_select(wins, value, most);
            winner = lanes_select(wins, lanes_of((float)(i * sweep.across.taps + j)), winner);
            sum += value;
        }
    }
    word index = row * op->y_stride + own.index;
    lanes_scatter(column_at(block, op->y) + index, 1,
                  op->takes_mean ? sum * share_of_mean(sweep) : most, own.live);
    if (op->winners != LOPE_NONE)
        lanes_scatter(column_at(block, op->winners) + index, 1, winner, own.live);
}

FORMULA void unpool_elements(const lope_block *block, const lope_pool_op *op, word row, word at) {
    lope_sweep sweep = op->sweep;
    pool_place own = pool_place_of(at, sweep.across.size, sweep.channels);
    if (own.live == 0)
        return;
    lanes sum = lanes_of(0.0f);
    word first_j = (own.across + sweep.across.before) % sweep.across.stride;
    for (word i = (own.down + sweep.down.before) % sweep.down.stride; i < sweep.down.taps;
         i += sweep.down.stride) {
        word down = covering_output(sweep.down, own.down, i);
        for (word j = first_j; j < sweep.across.taps; j += sweep.across.stride) {
            word across = covering_output(sweep.across, own.across, j);
            if (down >= sweep.down.outputs || across >= sweep.across.outputs)
                continue;
            word index = row * op->y_stride + own.channel +
                         (down * sweep.across.outputs + across) * sweep.channels;
            lanes gradient = lanes_load_first(column_at(block, op->y) + index, own.live);
            if (op->takes_mean) {
                sum += gradient * share_of_mean(sweep);
                continue;
            }
            lanes winner = lanes_load_first(column_at(block, op->winners) + index, own.live);
            sum += lanes_select(winner == (float)(i * sweep.across.taps + j), gradient,
                                lanes_of(0.0f));
        }
    }
    word index = row * op->x_stride + own.index;
    lanes_scatter(column_at(block, op->x) + index, 1,
                  back_through(block, op->activation, op->kept, index, own.live, sum), own.live);
}

#endif
