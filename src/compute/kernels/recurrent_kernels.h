// The recurrent layers. A group takes `launch.count` bundles of BUNDLE sequences through all their
// steps. A thread has one unit of a bundle at a time, so each weight that it reads serves them all.
#ifndef LOPE_COMPUTE_KERNELS_RECURRENT_KERNELS_H
#define LOPE_COMPUTE_KERNELS_RECURRENT_KERNELS_H

#include "compute/kernels/dialect.h"
#include "formula/cells.h"

// The first row of a sequence, which may lie past the block's end.
FORMULA word sequence_start(const lope_launch *launch, word item, word member) {
    const lope_recurrent_op *op = &launch->as.recurrent;
    return ((GROUP_X * launch->count + item / padded_units(op)) * BUNDLE + member) * op->sequence;
}

// A member that does not exist reads the rows of the bundle's first, which no thread is writing.
FORMULA word row_within(const lope_launch *launch, word item, word member, word time) {
    word first = sequence_start(launch, item, member);
    return (first < launch->rows ? first : sequence_start(launch, item, 0)) + time;
}

FORMULA void advance_bundle(const lope_block *block, const lope_launch *launch, word item,
                            word time) {
    const lope_recurrent_op *op = &launch->as.recurrent;
    word at = item % padded_units(op), units = op->hidden.inputs;
    if (sequence_start(launch, item, 0) >= block->rows)
        return;
    word outputs[LOPE_LSTM_GATES]; // a gate or a unit that does not exist repeats the last output
    float echoes[BUNDLE][LOPE_LSTM_GATES];
    const GLOBAL float *before[BUNDLE];
    UNROLLED for (word i = 0; i < BUNDLE; i++) {
        before[i] = unit_at(block, op, op->hidden.x, row_within(launch, item, i, time), 0);
        UNROLLED for (word gate = 0; gate < LOPE_LSTM_GATES; gate++) {
            outputs[gate] = least(gate * units + at, op->hidden.outputs - 1);
            echoes[i][gate] = floats_at(block, op->hidden.bias)[outputs[gate]];
        }
    }
    for (word input = 0; input < units; input++) {
        const GLOBAL float *weights =
            floats_at(block, op->hidden.weights + input * op->hidden.y_stride);
        UNROLLED for (word i = 0; i < BUNDLE; i++) {
            UNROLLED for (word gate = 0; gate < LOPE_LSTM_GATES; gate++) {
                echoes[i][gate] += before[i][input] * weights[outputs[gate]];
            }
        }
    }
    // One copy of the cell's code serves the bundle, as the others move up.
    NOT_UNROLLED for (word i = 0; i < BUNDLE; i++) {
        word first = sequence_start(launch, item, i);
        if (first < block->rows)
            advance_cell(block, op, units_at(op, first, time, at), echoes[0]);
        UNROLLED for (word j = 0; j < (BUNDLE - 1) * LOPE_LSTM_GATES; j++) {
            echoes[j / LOPE_LSTM_GATES][j % LOPE_LSTM_GATES] =
                echoes[j / LOPE_LSTM_GATES + 1][j % LOPE_LSTM_GATES];
        }
    }
}

KERNEL(recur_forward) {
    lope_block block = block_of(memory, scratch, &launch);
    const lope_recurrent_op *op = &launch.as.recurrent;
    word items = launch.count * padded_units(op);
    for (word number = THREAD; number < items * BUNDLE; number += GROUP_SIZE) {
        word first = sequence_start(&launch, number % items, number / items);
        if (first < block.rows)
            recall_cell(&block, op, units_at(op, first, 0, number % padded_units(op)));
    }
    for (word time = 0; time < op->sequence; time++) {
        SYNCHRONISE_SCRATCH();
        for (word item = THREAD; item < items; item += GROUP_SIZE)
            advance_bundle(&block, &launch, item, time);
    }
}

FORMULA void retreat_bundle(const lope_block *block, const lope_launch *launch, word item,
                            word time) {
    const lope_recurrent_op *op = &launch->as.recurrent;
    const lope_linear_op *hidden = &op->hidden;
    word at = item % padded_units(op), outputs = time + 1 < op->sequence ? hidden->outputs : 0;
    if (at >= hidden->inputs || sequence_start(launch, item, 0) >= block->rows)
        return;
    float returned[BUNDLE] = {0.0f};
    for (word output = 0; output < outputs; output += 4) {
        quartet weights =
            load_quartet(floats_at(block, hidden->weights + at * hidden->y_stride + output));
        UNROLLED for (word i = 0; i < BUNDLE; i++) {
            word row = row_within(launch, item, i, time + 1);
            quartet after = load_quartet_within(
                column_at(block, hidden->y) + row * hidden->y_stride, output, outputs);
            UNROLLED for (word j = 0; j < 4; j++) {
                returned[i] += after.at[j] * weights.at[j];
            }
        }
    }
    NOT_UNROLLED for (word i = 0; i < BUNDLE; i++) {
        word first = sequence_start(launch, item, i);
        if (first < block->rows)
            retreat_cell(block, op, units_at(op, first, time, at), returned[0]);
        UNROLLED for (word j = 0; j < BUNDLE - 1; j++) {
            returned[j] = returned[j + 1];
        }
    }
}

KERNEL(recur_backward) {
    lope_block block = block_of(memory, scratch, &launch);
    const lope_recurrent_op *op = &launch.as.recurrent;
    for (word done = 0; done < op->sequence; done++) {
        for (word item = THREAD; item < launch.count * padded_units(op); item += GROUP_SIZE)
            retreat_bundle(&block, &launch, item, op->sequence - 1 - done);
        SYNCHRONISE_SCRATCH();
    }
}

#endif
