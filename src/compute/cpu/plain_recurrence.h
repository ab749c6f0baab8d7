// The reference for the recurrent layers: a sequence at a time, with sums in double precision.
#ifndef LOPE_COMPUTE_CPU_PLAIN_RECURRENCE_H
#define LOPE_COMPUTE_CPU_PLAIN_RECURRENCE_H

#include "compute/cpu/kernels.h"
#include "formula/cells.h"

static float hidden_output(const lope_block *block, const lope_recurrent_op *op, word row,
                           word output) {
    const lope_linear_op *hidden = &op->hidden;
    double sum = floats_at(block, hidden->bias)[output];
    for (word input = 0; input < hidden->inputs; input++)
        sum += (double)*unit_at(block, op, hidden->x, row, input) *
               floats_at(block, hidden->weights)[input * hidden->y_stride + output];
    return (float)sum;
}

static void run_recur(const lope_cpu_block *shared, const lope_op *any) {
    const lope_block *block = &shared->block;
    const lope_recurrent_op *op = &any->as.recurrent;
    for (word row = 0; row < block->rows; row++) {
        word time = row % op->sequence;
        for (word at = 0; time == 0 && at < op->hidden.inputs; at++)
            recall_cell(block, op, units_at(op, row, 0, at));
        for (word at = 0; at < padded_units(op); at++) {
            float echoes[LOPE_LSTM_GATES] = {0};
            for (word gate = 0; at < op->hidden.inputs && gate < op->gate_count; gate++)
                echoes[gate] = hidden_output(block, op, row, gate * op->hidden.inputs + at);
            advance_cell(block, op, units_at(op, row - time, time, at), echoes);
        }
    }
}

static void run_recur_backward(const lope_cpu_block *shared, const lope_op *any) {
    const lope_block *block = &shared->block;
    const lope_recurrent_op *op = &any->as.recurrent;
    const lope_linear_op *hidden = &op->hidden;
    for (word row = block->rows; row-- > 0;) {
        const float *after = column_at(block, hidden->y) + (size_t)(row + 1) * hidden->y_stride;
        for (word at = 0; at < hidden->inputs; at++) {
            cell_units units = units_at(op, row - row % op->sequence, row % op->sequence, at);
            double sum = 0;
            for (word output = 0; !units.is_last && output < hidden->outputs; output++)
                sum += (double)after[output] *
                       floats_at(block, hidden->weights)[at * hidden->y_stride + output];
            retreat_cell(block, op, units, (float)sum);
        }
    }
}

#endif
