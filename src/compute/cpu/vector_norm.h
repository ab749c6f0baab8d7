// Layer normalisation for a vector instruction set. A row stays in the first cache while it is read
// two or three times.
#ifndef LOPE_COMPUTE_CPU_VECTOR_NORM_H
#define LOPE_COMPUTE_CPU_VECTOR_NORM_H

#include "compute/cpu/kernels.h"
#include "formula/elementary.h"

// The sums of both, each in every lane. They share the shuffles.
FORMULA void sum_pair(lanes *first, lanes *second) {
    lanes both = even_lanes(*first, *second) + odd_lanes(*first, *second);
    for (int count = LANES / 2; count > 1; count /= 2)
        both = even_lanes(both, both) + odd_lanes(both, both);
    *first = lanes_of(both[0]);
    *second = lanes_of(both[1]);
}

// Zeros from `width` on.
FORMULA lanes within_width(lanes value, word at, word width) {
    return lanes_select(lane_numbers() + at < width, value, lanes_of(0.0f));
}

FORMULA lanes norm_parameters(const lope_block *block, lope_address vector, word at, float absent) {
    return vector == LOPE_NONE ? lanes_of(absent) : lanes_load(floats_at(block, vector + at));
}

// Two rows at a time, so that one's sums are added while the other's wait.
FORMULA void measure_rows(const lope_block *block, const lope_norm_op *op, word first,
                          word second) {
    const float *x = column_at(block, op->x) + (size_t)first * op->stride;
    const float *other = column_at(block, op->x) + (size_t)second * op->stride;
    lanes means[2] = {lanes_of(0.0f), lanes_of(0.0f)}, squares[2] = {means[0], means[0]};
    float share = 1.0f / (float)op->width;
    for (word at = 0; at < op->width; at += LANES) {
        means[0] += within_width(lanes_load(x + at), at, op->width);
        means[1] += within_width(lanes_load(other + at), at, op->width);
    }
    sum_pair(&means[0], &means[1]);
    means[0] *= share;
    means[1] *= share;
    for (word at = 0; at < op->width; at += LANES) {
        lanes one = within_width(lanes_load(x + at) - means[0], at, op->width);
        lanes two = within_width(lanes_load(other + at) - means[1], at, op->width);
        squares[0] += one * one;
        squares[1] += two * two;
    }
    sum_pair(&squares[0], &squares[1]);
    for (int i = 0; i < 2; i++) {
        float *mean = column_at(block, op->statistics) + (i ? second : first);
        mean[0] = means[i][0];
        mean[block->pitch] = 1.0f / sqrtf(squares[i][0] * share + op->epsilon);
    }
}

static void run_norm(const lope_cpu_block *shared, const lope_op *any) {
    const lope_block block = shared->block;
    const lope_norm_op op = any->as.norm;
    for (word row = 0; row < block.rows; row += 2)
        measure_rows(&block, &op, row, row + 1 < block.rows ? row + 1 : row);
    for (size_t row = 0; row < block.rows; row++) {
        float mean = column_at(&block, op.statistics)[row];
        float scale = column_at(&block, op.statistics + 1)[row];
        for (word at = 0; at < op.span; at += LANES) {
            size_t index = row * op.stride + at;
            lanes value = (lanes_load(column_at(&block, op.x) + index) - mean) * scale, kept;
            value = value * norm_parameters(&block, op.weight, at, 1) +
                    norm_parameters(&block, op.bias, at, 0);
            value = lanes_activate(op.activation, within_width(value, at, op.width), &kept);
            lanes_store(column_at(&block, op.y) + index, value);
            if (op.kept != LOPE_NONE && op.kept != op.y)
                lanes_store(column_at(&block, op.kept) + index, kept);
        }
    }
}

FORMULA void deposit_norm_sum(const lope_cpu_block *block, lope_address vector, word at, word width,
                              lanes sum) {
    if (vector == LOPE_NONE)
        return;
    float *gradient = lope_gradient_at(block, vector + at);
    sum = within_width(sum, at, width);
    lanes_store(gradient, block->accumulates ? lanes_load(gradient) + sum : sum);
}

static void run_norm_backward(const lope_cpu_block *shared, const lope_op *any) {
    const lope_block block = shared->block;
    const lope_norm_op op = any->as.norm;
    const float *means = column_at(&block, op.statistics), *scales = means + block.pitch;
    float *x = column_at(&block, op.x), *y = column_at(&block, op.y);
    for (word at = 0; op.weight != LOPE_NONE && at < op.width; at += LANES) {
        lanes weights = lanes_of(0.0f), biases = weights;
        for (size_t row = 0, index = at; row < block.rows; row++, index += op.stride) {
            lanes slope = lanes_load(y + index);
            weights += slope * ((lanes_load(x + index) - means[row]) * scales[row]);
            biases += slope;
        }
        deposit_norm_sum(shared, op.weight_gradient, at, op.width, weights);
        deposit_norm_sum(shared, op.bias_gradient, at, op.width, biases);
    }
    float share = 1.0f / (float)op.width;
    for (size_t row = 0; op.kept != LOPE_NONE && row < block.rows; row++) {
        const float *kept = column_at(&block, op.kept) + row * op.stride;
        float mean = means[row], scale = scales[row];
        lanes level = lanes_of(0.0f), tilt = level;
        for (word at = 0; at < op.width; at += LANES) {
            lanes slope = lanes_load(y + at) * norm_parameters(&block, op.weight, at, 1);
            level += within_width(slope, at, op.width);
            tilt += within_width(slope * (lanes_load(x + at) - mean), at, op.width);
        }
        sum_pair(&level, &tilt);
        level *= share;
        tilt *= share * scale * scale;
        for (word at = 0; at < op.span; at += LANES) {
            lanes slope = lanes_load(y + at) * norm_parameters(&block, op.weight, at, 1);
            slope = (slope - level - (lanes_load(x + at) - mean) * tilt) * scale;
            slope = lanes_activation_gradient(op.activation, slope, lanes_load(kept + at));
            lanes_store(x + at, within_width(slope, at, op.width));
        }
        x += op.stride;
        y += op.stride;
    }
}

#endif
