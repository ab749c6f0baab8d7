// Layer normalisation. NORM_WAYS neighbouring threads share a row.
#ifndef LOPE_COMPUTE_KERNELS_NORM_KERNELS_H
#define LOPE_COMPUTE_KERNELS_NORM_KERNELS_H

#include "compute/kernels/dialect.h"
#include "formula/elementary.h"

// The sum over the threads that share a row, given to each. `parts` serves only once.
FORMULA float sum_over_row(LOCAL float *parts, float value) {
    parts[THREAD] = value;
    SYNCHRONISE();
    float sum = 0.0f;
    for (word way = 0; way < NORM_WAYS; way++)
        sum += parts[THREAD / NORM_WAYS * NORM_WAYS + way];
    return sum;
}

FORMULA float norm_parameter(GLOBAL float *memory, lope_address vector, word i, float absent) {
    return vector == LOPE_NONE ? absent : memory[vector + i];
}

// Groups: the rows, NORM_ROWS to each.
KERNEL(norm_forward) {
    SHARED float parts[2 * GROUP_SIZE];
    lope_block block = block_of(memory, scratch, &launch);
    const lope_norm_op *op = &launch.as.norm;
    word row = GROUP_X * NORM_ROWS + THREAD / NORM_WAYS, first = THREAD % NORM_WAYS;
    word width = row < block.rows ? op->width : 0, span = row < block.rows ? op->span : 0;
    long_word start = (long_word)row * op->stride;
    const GLOBAL float *x = column_at(&block, op->x) + start;
    float sum = 0.0f;
    for (word i = first; i < width; i += NORM_WAYS)
        sum += x[i];
    float mean = sum_over_row(parts, sum) / (float)op->width;
    sum = 0.0f;
    for (word i = first; i < width; i += NORM_WAYS)
        sum += (x[i] - mean) * (x[i] - mean);
    float scale =
        1.0f / sqrtf(sum_over_row(parts + GROUP_SIZE, sum) / (float)op->width + op->epsilon);
    if (first == 0 && width > 0) {
        column_at(&block, op->statistics)[row] = mean;
        column_at(&block, op->statistics + 1)[row] = scale;
    }
    for (word i = first; i < span; i += NORM_WAYS) {
        float value = 0.0f, kept = 0.0f;
        if (i < width)
            value = (x[i] - mean) * scale * norm_parameter(memory, op->weight, i, 1.0f) +
                    norm_parameter(memory, op->bias, i, 0.0f);
        column_at(&block, op->y)[start + i] = lanes_activate(op->activation, value, &kept);
        if (op->kept != LOPE_NONE && op->kept != op->y)
            column_at(&block, op->kept)[start + i] = kept;
    }
}

// Groups: the columns, NORM_WAYS to each, by splits. A group reads NORM_ROWS rows at once.
KERNEL(norm_weights) {
    SHARED float weights[GROUP_SIZE], biases[GROUP_SIZE];
    lope_block block = block_of(memory, scratch, &launch);
    const lope_norm_op *op = &launch.as.norm;
    word column = GROUP_X * NORM_WAYS + THREAD % NORM_WAYS;
    word begin = GROUP_Y * launch.partials.split_rows;
    word end = column < op->width ? least(begin + launch.partials.split_rows, block.rows) : 0;
    float weight = 0.0f, bias = 0.0f;
    for (word row = begin + THREAD / NORM_WAYS; row < end; row += NORM_ROWS) {
        long_word at = (long_word)row * op->stride + column;
        float slope = column_at(&block, op->y)[at];
        weight += slope * (column_at(&block, op->x)[at] - column_at(&block, op->statistics)[row]) *
                  column_at(&block, op->statistics + 1)[row];
        bias += slope;
    }
    weights[THREAD] = weight;
    biases[THREAD] = bias;
    SYNCHRONISE();
    if (THREAD >= NORM_WAYS || column >= op->width)
        return;
    for (word other = THREAD + NORM_WAYS; other < GROUP_SIZE; other += NORM_WAYS) {
        weight += weights[other];
        bias += biases[other];
    }
    deposit(partial_at(scratch, &launch, GROUP_Y, op->weight_gradient + column), weight, &launch);
    if (op->bias_gradient != LOPE_NONE)
        deposit(partial_at(scratch, &launch, GROUP_Y, op->bias_gradient + column), bias, &launch);
}

// Groups: as for norm_forward.
KERNEL(norm_propagate) {
    SHARED float parts[2 * GROUP_SIZE];
    lope_block block = block_of(memory, scratch, &launch);
    const lope_norm_op *op = &launch.as.norm;
    word row = GROUP_X * NORM_ROWS + THREAD / NORM_WAYS, first = THREAD % NORM_WAYS;
    word width = row < block.rows ? op->width : 0, span = row < block.rows ? op->span : 0;
    row = least(row, block.rows - 1);
    long_word start = (long_word)row * op->stride;
    GLOBAL float *x = column_at(&block, op->x) + start;
    const GLOBAL float *y = column_at(&block, op->y) + start;
    float mean = column_at(&block, op->statistics)[row];
    float scale = column_at(&block, op->statistics + 1)[row], level = 0.0f, tilt = 0.0f;
    for (word i = first; i < width; i += NORM_WAYS) {
        float slope = y[i] * norm_parameter(memory, op->weight, i, 1.0f);
        level += slope;
        tilt += slope * (x[i] - mean);
    }
    level = sum_over_row(parts, level) / (float)op->width;
    tilt = sum_over_row(parts + GROUP_SIZE, tilt) * scale * scale / (float)op->width;
    for (word i = first; i < span; i += NORM_WAYS) {
        float slope = 0.0f;
        if (i < width) {
            slope = y[i] * norm_parameter(memory, op->weight, i, 1.0f);
            slope = lanes_activation_gradient(op->activation,
                                              (slope - level - (x[i] - mean) * tilt) * scale,
                                              column_at(&block, op->kept)[start + i]);
        }
        x[i] = slope;
    }
}

#endif
