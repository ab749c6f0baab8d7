// Products with one short side: heads, and the weights of a first layer with few inputs. They are
// bound by memory, so each reads its wide matrix once, in whole lines.
#ifndef LOPE_COMPUTE_KERNELS_NARROW_KERNELS_H
#define LOPE_COMPUTE_KERNELS_NARROW_KERNELS_H

#include "compute/kernels/products.h"

// Groups: (rows / HEAD_ROWS) x (outputs / HEAD_OUTPUTS), in one line. Eight threads share a row.
KERNEL(head_forward) {
    enum {
        PARTS = GROUP_SIZE / HEAD_ROWS
    };
    SHARED float parts[HEAD_OUTPUTS][HEAD_ROWS][PARTS + 1];
    lope_block block = block_of(memory, scratch, &launch);
    const lope_linear_op *op = &launch.as.linear;
    word across = (op->outputs + HEAD_OUTPUTS - 1) / HEAD_OUTPUTS;
    word first_row = GROUP_X / across * HEAD_ROWS, first_output = GROUP_X % across * HEAD_OUTPUTS;
    word outputs = least(op->outputs - first_output, HEAD_OUTPUTS);

    word row = first_row + THREAD / PARTS, inputs = row < block.rows ? op->inputs : 0;
    float sums[HEAD_OUTPUTS] = {0.0f};
    for (word input = 4 * (THREAD % PARTS); input < inputs; input += 4 * PARTS) {
        quartet x =
            load_quartet_within(column_at(&block, op->x) + row * op->x_stride, input, inputs);
        UNROLLED for (word i = 0; i < HEAD_OUTPUTS; i++) {
            if (i < outputs) {
                quartet w =
                    load_quartet(memory + op->weights + (first_output + i) * op->x_stride + input);
                UNROLLED for (word j = 0; j < 4; j++) {
                    sums[i] += x.at[j] * w.at[j];
                }
            }
        }
    }
    UNROLLED for (word i = 0; i < HEAD_OUTPUTS; i++) {
        parts[i][THREAD / PARTS][THREAD % PARTS] = sums[i];
    }
    SYNCHRONISE();

    word output = THREAD / HEAD_ROWS;
    row = THREAD % HEAD_ROWS;
    if (output < outputs && first_row + row < block.rows) {
        float sum = memory[op->bias + first_output + output];
        for (word part = 0; part < PARTS; part++)
            sum += parts[output][row][part];
        column_at(&block, op->y + first_output + output)[first_row + row] = sum;
    }
}

// A thread for every four inputs of every row.
KERNEL(head_propagate) {
    lope_block block = block_of(memory, scratch, &launch);
    const lope_linear_op *op = &launch.as.linear;
    word quartets = (op->inputs + 3) / 4, number = GROUP_X * GROUP_SIZE + THREAD;
    word row = number / quartets, input = number % quartets * 4;
    if (row >= block.rows)
        return;
    quartet sums = zero_quartet();
    for (word output = 0; output < op->outputs; output++) {
        float y = column_at(&block, op->y + output)[row];
        quartet w = load_quartet(memory + op->weights + output * op->x_stride + input);
        UNROLLED for (word j = 0; j < 4; j++) {
            sums.at[j] += y * w.at[j];
        }
    }
    destination to = {true, input, row * op->x_stride + input};
    finish_sums(&block, scratch, &launch, PROPAGATE, to, sums);
}

enum {
    NARROW_QUARTETS = NARROW_COLUMNS / 4,
    NARROW_WAYS = GROUP_SIZE / NARROW_QUARTETS, // rows that a group reads at once
    NARROW_SUMS = NARROW_SIDE + 1,              // the last is the bias's
    SUMS_A_ROUND = 3                            // that are joined across the ways at once
};

// The gradient of the weights, [narrow side][wide side], and of the bias. A head's narrow side is
// y, and a dense layer's is x. Groups: (narrow / NARROW_SIDE) x (wide / NARROW_COLUMNS), by splits.
FORMULA void sum_narrow_weights(GLOBAL float *memory, GLOBAL float *scratch,
                                const lope_launch *launch, LOCAL float4 *ways, bool is_head) {
    lope_block block = block_of(memory, scratch, launch);
    const lope_linear_op *op = &launch->as.linear;
    word columns = is_head ? op->inputs : op->outputs;
    word stride = is_head ? op->x_stride : op->y_stride;
    word across = columns == 0 ? 1 : (columns + NARROW_COLUMNS - 1) / NARROW_COLUMNS;
    word first_column = GROUP_X % across * NARROW_COLUMNS, first = GROUP_X / across * NARROW_SIDE;
    word count = least((is_head ? op->outputs : op->inputs) - first, NARROW_SIDE);
    const GLOBAL float *wide = column_at(&block, is_head ? op->x : op->y);
    const GLOBAL float *narrow =
        is_head ? column_at(&block, op->y + first) : column_at(&block, op->x) + first;
    word narrow_row = is_head ? 1 : op->x_stride, narrow_step = is_head ? block.pitch : 1;

    quartet sums[NARROW_SUMS];
    UNROLLED for (word i = 0; i < NARROW_SUMS; i++) {
        sums[i] = zero_quartet();
    }
    word part = THREAD % NARROW_QUARTETS, begin = GROUP_Y * launch->partials.split_rows;
    word end = least(begin + launch->partials.split_rows, block.rows);
    _Pragma("unroll 2") for (word row = begin + THREAD / NARROW_QUARTETS; row < end;
                             row += NARROW_WAYS) {
        quartet values = load_quartet_within(wide + row * stride, first_column + 4 * part, columns);
        UNROLLED for (word i = 0; i < NARROW_SIDE; i++) {
            float factor = i < count ? narrow[row * narrow_row + i * narrow_step] : 0.0f;
            UNROLLED for (word j = 0; j < 4; j++) {
                sums[i].at[j] += factor * values.at[j];
            }
            if (is_head && i / 4 == part) // so that column i of the bias's sum is output i's
                sums[NARROW_SIDE].at[i % 4] += factor;
        }
        UNROLLED for (word j = 0; j < 4; j++) {
            sums[NARROW_SIDE].at[j] += is_head ? 0.0f : values.at[j];
        }
    }

    // No barrier is under a condition: PoCL's compiler takes exponential time over those.
    word place = THREAD % NARROW_COLUMNS, column = first_column + place;
    bool has_bias = op->bias_gradient != LOPE_NONE &&
                    (is_head ? first_column == 0 && place < count : first == 0 && column < columns);
    UNROLLED for (word round = 0; round < NARROW_SUMS; round += SUMS_A_ROUND) {
        SYNCHRONISE();
        UNROLLED for (word i = 0; i < SUMS_A_ROUND; i++) {
            ways[i * GROUP_SIZE + THREAD] = vector_of(sums[round + i]);
        }
        SYNCHRONISE();
        word line = THREAD / NARROW_COLUMNS, i = round + line;
        if (line < SUMS_A_ROUND && (i == NARROW_SIDE ? has_bias : i < count && column < columns)) {
            float sum = 0.0f;
            for (word way = 0; way < NARROW_WAYS; way++)
                sum += ((LOCAL float *)(ways + line * GROUP_SIZE))[way * NARROW_COLUMNS + place];
            lope_address address = i == NARROW_SIDE
                                       ? op->bias_gradient + (is_head ? first + place : column)
                                       : op->weight_gradient + (first + i) * stride + column;
            deposit(partial_at(scratch, launch, GROUP_Y, address), sum, launch);
        }
    }
}

KERNEL(head_weights) {
    SHARED float4 ways[SUMS_A_ROUND * GROUP_SIZE];
    sum_narrow_weights(memory, scratch, &launch, ways, true);
}

KERNEL(narrow_weights) {
    SHARED float4 ways[SUMS_A_ROUND * GROUP_SIZE];
    sum_narrow_weights(memory, scratch, &launch, ways, false);
}

#endif
