// One step of an LSTM or a GRU, in either direction, but for the product with the hidden weights,
// which each back end makes in its own way. The lanes run along one row's units, from `at`.
#ifndef LOPE_FORMULA_CELLS_H
#define LOPE_FORMULA_CELLS_H

#include "formula/elementary.h"
#include "formula/elements.h"

// Some units of one row.
typedef struct cell_units {
    word row, at, live;
    bool is_last; // of its sequence
} cell_units;

FORMULA cell_units units_at(const lope_recurrent_op *op, word first_row, word time, word at) {
    cell_units units = {first_row + time, at, live_elements(at, op->hidden.inputs),
                        time + 1 == op->sequence};
    return units;
}

// A row's output goes on in zeros up to here.
FORMULA word padded_units(const lope_recurrent_op *op) {
    return (op->hidden.inputs + 15u) / 16u * 16u;
}

FORMULA GLOBAL float *unit_at(const lope_block *block, const lope_recurrent_op *op,
                              lope_column matrix, word row, word at) {
    return column_at(block, matrix) + (long_word)row * op->hidden.x_stride + at;
}

FORMULA GLOBAL float *gate_at(const lope_block *block, const lope_recurrent_op *op,
                              lope_column matrix, cell_units units, word gate) {
    word offset = gate * op->hidden.inputs + units.at;
    return column_at(block, matrix) + (long_word)units.row * op->hidden.y_stride + offset;
}

FORMULA lanes load_gate(const lope_block *block, const lope_recurrent_op *op, lope_column matrix,
                        cell_units units, word gate) {
    return lanes_load_first(gate_at(block, op, matrix, units, gate), units.live);
}

FORMULA void store_gate(const lope_block *block, const lope_recurrent_op *op, lope_column matrix,
                        cell_units units, word gate, lanes value) {
    lanes_scatter(gate_at(block, op, matrix, units, gate), 1, value, units.live);
}

FORMULA lanes lanes_sigmoid(lanes x) {
    return 0.5f * lanes_tanh(0.5f * x) + 0.5f;
}

// Whether the next row starts from this one's new state.
FORMULA bool leads_on(const lope_block *block, const lope_recurrent_op *op, cell_units units) {
    return !units.is_last &&
           words_at(block, op->next)[sample_of_row(block, op->samples, units.row)] ==
               LOPE_NEXT_SAMPLE;
}

FORMULA void set_start(const lope_block *block, const lope_recurrent_op *op, word row, word at,
                       lanes hidden, lanes cell) {
    lanes_store(unit_at(block, op, op->hidden.x, row, at), hidden);
    if (op->gate_count == LOPE_LSTM_GATES)
        lanes_store(unit_at(block, op, op->cells, row, at), cell);
}

// Starts a row from its stored state.
FORMULA void recall_cell(const lope_block *block, const lope_recurrent_op *op, cell_units units) {
    if (units.live == 0)
        return;
    word sample = sample_of_row(block, op->samples, units.row);
    const GLOBAL float *state = floats_at(block, op->states + sample * op->state_words + units.at);
    word to_cell = op->gate_count == LOPE_LSTM_GATES ? op->hidden.inputs : 0;
    set_start(block, op, units.row, units.at, lanes_load_first(state, units.live),
              lanes_load_first(state + to_cell, units.live));
}

// Gives the new hidden state.
FORMULA lanes advance_lstm(const lope_block *block, const lope_recurrent_op *op, cell_units units,
                           const lanes *echoes, lanes *cell) {
    lanes input = lanes_sigmoid(load_gate(block, op, op->gates, units, 0) + echoes[0]);
    lanes forget = lanes_sigmoid(load_gate(block, op, op->gates, units, 1) + echoes[1]);
    lanes fresh = lanes_tanh(load_gate(block, op, op->gates, units, 2) + echoes[2]);
    lanes output = lanes_sigmoid(load_gate(block, op, op->gates, units, 3) + echoes[3]);
    *cell = forget * lanes_load(unit_at(block, op, op->cells, units.row, units.at)) + input * fresh;
    lanes squashed = lanes_tanh(*cell);
    store_gate(block, op, op->gates, units, 0, input);
    store_gate(block, op, op->gates, units, 1, forget);
    store_gate(block, op, op->gates, units, 2, fresh);
    store_gate(block, op, op->gates, units, 3, output);
    lanes_store(unit_at(block, op, op->kept, units.row, units.at), squashed);
    return output * squashed;
}

FORMULA lanes advance_gru(const lope_block *block, const lope_recurrent_op *op, cell_units units,
                          const lanes *echoes) {
    lanes reset = lanes_sigmoid(load_gate(block, op, op->gates, units, 0) + echoes[0]);
    lanes update = lanes_sigmoid(load_gate(block, op, op->gates, units, 1) + echoes[1]);
    lanes fresh = lanes_tanh(load_gate(block, op, op->gates, units, 2) + reset * echoes[2]);
    lanes before = lanes_load(unit_at(block, op, op->hidden.x, units.row, units.at));
    store_gate(block, op, op->gates, units, 0, reset);
    store_gate(block, op, op->gates, units, 1, update);
    store_gate(block, op, op->gates, units, 2, fresh);
    lanes_store(unit_at(block, op, op->kept, units.row, units.at), echoes[2]);
    return fresh + update * (before - fresh);
}

// `echoes` is what each gate still lacks of the hidden layer's output. Also starts the next row.
FORMULA void advance_cell(const lope_block *block, const lope_recurrent_op *op, cell_units units,
                          const lanes *echoes) {
    lanes hidden = lanes_of(0.0f), cell = hidden;
    bool is_lstm = op->gate_count == LOPE_LSTM_GATES;
    if (units.live > 0)
        hidden = is_lstm ? advance_lstm(block, op, units, echoes, &cell)
                         : advance_gru(block, op, units, echoes);
    lanes_store(unit_at(block, op, op->y, units.row, units.at),
                lanes_select(lane_numbers() < units.live, hidden, lanes_of(0.0f)));
    if (units.live > 0 && op->new_states != LOPE_NONE) {
        word start = (block->first + units.row) * op->state_words + units.at;
        GLOBAL float *state = floats_at(block, op->new_states + start);
        lanes_scatter(state, 1, hidden, units.live);
        if (is_lstm)
            lanes_scatter(state + op->hidden.inputs, 1, cell, units.live);
    }
    if (leads_on(block, op, units)) {
        set_start(block, op, units.row + 1, units.at, hidden, cell);
    } else if (!units.is_last) {
        units.row++;
        recall_cell(block, op, units);
    }
}

// These two take the gradient of the new hidden state, and of the new cell, back to the gates. They
// give the part that reaches the state before without the hidden weights.
FORMULA lanes retreat_lstm(const lope_block *block, const lope_recurrent_op *op, cell_units units,
                           lanes hidden, lanes cell) {
    lanes input = load_gate(block, op, op->gates, units, 0);
    lanes forget = load_gate(block, op, op->gates, units, 1);
    lanes fresh = load_gate(block, op, op->gates, units, 2);
    lanes output = load_gate(block, op, op->gates, units, 3);
    lanes squashed = lanes_load(unit_at(block, op, op->kept, units.row, units.at));
    lanes before = lanes_load(unit_at(block, op, op->cells, units.row, units.at));
    cell += hidden * output * (1.0f - squashed * squashed);
    store_gate(block, op, op->gates, units, 0, cell * fresh * input * (1.0f - input));
    store_gate(block, op, op->gates, units, 1, cell * before * forget * (1.0f - forget));
    store_gate(block, op, op->gates, units, 2, cell * input * (1.0f - fresh * fresh));
    store_gate(block, op, op->gates, units, 3, hidden * squashed * output * (1.0f - output));
    return cell * forget;
}

FORMULA lanes retreat_gru(const lope_block *block, const lope_recurrent_op *op, cell_units units,
                          lanes hidden) {
    lanes reset = load_gate(block, op, op->gates, units, 0);
    lanes update = load_gate(block, op, op->gates, units, 1);
    lanes fresh = load_gate(block, op, op->gates, units, 2);
    lanes echo = lanes_load(unit_at(block, op, op->kept, units.row, units.at));
    lanes before = lanes_load(unit_at(block, op, op->hidden.x, units.row, units.at));
    lanes of_fresh = hidden * (1.0f - update) * (1.0f - fresh * fresh);
    lanes of_reset = of_fresh * echo * reset * (1.0f - reset);
    lanes of_update = hidden * (before - fresh) * update * (1.0f - update);
    store_gate(block, op, op->gates, units, 0, of_reset);
    store_gate(block, op, op->gates, units, 1, of_update);
    store_gate(block, op, op->gates, units, 2, of_fresh);
    store_gate(block, op, op->hidden.y, units, 0, of_reset);
    store_gate(block, op, op->hidden.y, units, 1, of_update);
    store_gate(block, op, op->hidden.y, units, 2, of_fresh * reset);
    return hidden * update;
}

// `returned` is the next row's gradient, back through the hidden weights. It may be anything if
// that row does not follow from this one. At least one unit is live.
FORMULA void retreat_cell(const lope_block *block, const lope_recurrent_op *op, cell_units units,
                          lanes returned) {
    lanes hidden = lanes_load(unit_at(block, op, op->y, units.row, units.at));
    lanes direct = lanes_of(0.0f);
    if (leads_on(block, op, units)) {
        hidden += returned;
        direct = lanes_load(unit_at(block, op, op->cells, units.row + 1, units.at));
    }
    direct = op->gate_count == LOPE_LSTM_GATES ? retreat_lstm(block, op, units, hidden, direct)
                                               : retreat_gru(block, op, units, hidden + direct);
    lanes_store(unit_at(block, op, op->cells, units.row, units.at), direct);
}

#endif
