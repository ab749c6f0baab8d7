// The recurrent layers on any vector instruction set. All of a block's sequences take each step
// together, so that the hidden weights are read once for several rows.
#ifndef LOPE_COMPUTE_CPU_VECTOR_RECURRENCE_H
#define LOPE_COMPUTE_CPU_VECTOR_RECURRENCE_H

#include "compute/cpu/kernels.h"
#include "compute/cpu/product.h"
#include "formula/cells.h"

// An LSTM's product goes straight onto its gates, which then lack only the bias.
static void multiply_hidden(const lope_block *block, const lope_recurrent_op *op, word time) {
    const lope_linear_op *hidden = &op->hidden;
    float *sums = gate_at(block, op, hidden->y, units_at(op, 0, time, 0), 0);
    size_t stride = (size_t)op->sequence * hidden->y_stride;
    bool is_lstm = op->gate_count == LOPE_LSTM_GATES;
    multiply(&(product){.a = unit_at(block, op, hidden->x, time, 0),
                        .a_row = (size_t)op->sequence * hidden->x_stride,
                        .a_step = 1,
                        .b = floats_at(block, hidden->weights),
                        .b_stride = hidden->y_stride,
                        .c = sums,
                        .c_stride = stride,
                        .rows = block->rows / op->sequence,
                        .columns = hidden->outputs,
                        .depth = hidden->inputs,
                        .start = is_lstm ? sums : floats_at(block, hidden->bias),
                        .start_stride = is_lstm ? stride : 0});
}

FORMULA void advance_units(const lope_block *block, const lope_recurrent_op *op, cell_units units) {
    const float *lacking = op->gate_count == LOPE_LSTM_GATES
                               ? floats_at(block, op->hidden.bias + units.at)
                               : gate_at(block, op, op->hidden.y, units, 0);
    lanes echoes[LOPE_LSTM_GATES];
    UNROLLED for (size_t gate = 0; gate < LOPE_LSTM_GATES; gate++) {
        echoes[gate] = gate < op->gate_count && units.live > 0
                           ? lanes_load_first(lacking + gate * op->hidden.inputs, units.live)
                           : lanes_of(0.0f);
    }
    advance_cell(block, op, units, echoes);
}

static void run_recur(const lope_cpu_block *shared, const lope_op *any) {
    const lope_block block = shared->block;
    const lope_recurrent_op op = any->as.recurrent;
    for (word first = 0; first < block.rows; first += op.sequence)
        for (word at = 0; at < op.hidden.inputs; at += LANES)
            recall_cell(&block, &op, units_at(&op, first, 0, at));
    for (word time = 0; time < op.sequence; time++) {
        multiply_hidden(&shared->block, &any->as.recurrent, time);
        for (word first = 0; first < block.rows; first += op.sequence)
            for (word at = 0; at < padded_units(&op); at += LANES)
                advance_units(&block, &op, units_at(&op, first, time, at));
    }
}

// Into the rows of y at `time`, whose own gradient has been used.
static void multiply_back(const lope_cpu_block *shared, const lope_recurrent_op *op, word time) {
    const lope_block *block = &shared->block;
    const lope_linear_op *hidden = &op->hidden;
    multiply(&(product){.a = gate_at(block, op, hidden->y, units_at(op, 0, time, 0), 0),
                        .a_row = (size_t)op->sequence * hidden->y_stride,
                        .a_step = 1,
                        .b = shared->weights,
                        .b_stride = hidden->x_stride,
                        .c = unit_at(block, op, op->y, time, 0),
                        .c_stride = (size_t)op->sequence * hidden->x_stride,
                        .rows = block->rows / op->sequence,
                        .columns = hidden->inputs,
                        .depth = hidden->outputs});
}

static void run_recur_backward(const lope_cpu_block *shared, const lope_op *any) {
    const lope_block block = shared->block;
    const lope_recurrent_op op = any->as.recurrent;
    for (word time = op.sequence; time-- > 0;) {
        for (word first = 0; first < block.rows; first += op.sequence) {
            for (word at = 0; at < op.hidden.inputs; at += LANES) {
                cell_units units = units_at(&op, first, time, at);
                retreat_cell(&block, &op, units,
                             units.is_last
                                 ? lanes_of(0.0f)
                                 : lanes_load(unit_at(&block, &op, op.y, units.row + 1, at)));
            }
        }
        if (time > 0)
            multiply_back(shared, &any->as.recurrent, time);
    }
}

#endif
