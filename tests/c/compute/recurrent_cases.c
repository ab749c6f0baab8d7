// Sequences, and the layers that go through them.
#include "cases.h"

void picking_sequences(rig *self) {
    word sequence = 2 + 5 * option(self, "length", 2), rows = self->rows * sequence;
    word count = option(self, "few samples", 2) ? 1 + draw_below(self, 9) : rows + 11;
    lope_program_pass(&self->program, rows);
    lope_program_group(&self->program, sequence);
    lope_pick_op op = {.from = random_selection(self, count, true),
                       .key = random_words(self, "shuffle key", 1, UINT32_MAX),
                       .minibatch = rows,
                       .samples = lope_program_scratch(&self->program, 1),
                       .sequence = sequence};
    while (sequence << op.bits < count)
        op.bits++;
    LOPE_ADD_OP(&self->program, LOPE_OP_PICK, pick, op);
    LOPE_ADD_OP(&self->program, LOPE_OP_KEEP, keep,
                {op.samples, LOPE_NONE, exact_array(self, "samples", rows)});
    run_steps(self, draw_below(self, 5), 1);
}

static lope_location matrix_at(lope_column start, word stride) {
    return (lope_location){LOPE_IN_MATRIX, start, 0, stride, 0};
}

// With zeros in its padding.
static void draw_matrix(rig *self, word rows, lope_location to, word width) {
    lope_address table = random_floats(self, "matrix", rows * width, -2, 2);
    LOPE_ADD_OP(&self->program, LOPE_OP_MOVE, move,
                {to.stride, width, .from = {LOPE_IN_MEMORY, table, 0, width, 0}, .to = to,
                 .activation = LOPE_LINEAR, .kept = LOPE_NONE});
}

static void show_matrix(rig *self, const char *name, word rows, lope_location from, word width) {
    lope_address table = float_array(self, name, rows * width, SUMMING);
    LOPE_ADD_OP(&self->program, LOPE_OP_MOVE, move,
                {width, width, from, .to = {LOPE_IN_MEMORY, table, 0, width, 0},
                 .activation = LOPE_LINEAR, .kept = LOPE_NONE});
}

static lope_recurrent_op draw_recurrence(rig *self, word gate_count, word units, word rows) {
    lope_program *program = &self->program;
    network net = {.activation = LOPE_LINEAR, .depth = 1, .widths = {units, gate_count * units, 1}};
    draw_network(self, &net, exact_array(self, "parameters", network_size(&net)), LOPE_NONE);
    lope_recurrent_op op = {
        .hidden = net.layers[0], .gate_count = gate_count, .state_words = 2 * units + 3};
    lope_column *narrow[] = {&op.hidden.x, &op.y, &op.cells, &op.kept};
    for (size_t i = 0; i < LOPE_COUNT(narrow); i++)
        *narrow[i] = lope_program_scratch(program, op.hidden.x_stride);
    op.hidden.y = op.gates = lope_program_scratch(program, op.hidden.y_stride);
    if (gate_count == LOPE_GRU_GATES)
        op.hidden.y = lope_program_scratch(program, op.hidden.y_stride);
    op.samples = record_pick(self, random_selection(self, rows, true), 0, false);
    op.next = random_words(self, "next", 2 * rows, 12);
    for (word i = 0; i < 2 * rows; i++)
        if (self->image[op.next + i].bits > LOPE_NEXT_CUT)
            self->image[op.next + i].bits = LOPE_NEXT_SAMPLE;
    op.states = random_floats(self, "states", 2 * rows * op.state_words, -1, 1);
    op.new_states = float_array(self, "new states", rows * op.state_words, SUMMING);
    return op;
}

void recurring(rig *self) {
    static const word lengths[] = {1, 3, 20};
    word gate_count = LOPE_GRU_GATES + option(self, "LSTM", 2);
    word sequence = lengths[option(self, "length", LOPE_COUNT(lengths))];
    word rows = (self->rows + sequence - 1) / sequence * sequence;
    word units = draw_width(self, "units", rows < 8 ? 257 : 50);
    lope_program_pass(&self->program, rows);
    lope_program_group(&self->program, sequence);
    lope_recurrent_op op = draw_recurrence(self, gate_count, units, rows);
    op.sequence = sequence;
    lope_location gates = matrix_at(op.gates, op.hidden.y_stride);
    lope_location y = matrix_at(op.y, op.hidden.x_stride);

    draw_matrix(self, rows, gates, op.hidden.outputs);
    LOPE_ADD_OP(&self->program, LOPE_OP_RECUR, recurrent, op);
    show_matrix(self, "outputs", rows, y, (units + 15) / 16 * 16);
    show_matrix(self, "before", rows, matrix_at(op.hidden.x, y.stride), units);
    draw_matrix(self, rows, y, units);
    LOPE_ADD_OP(&self->program, LOPE_OP_RECUR_BACKWARD, recurrent, op);
    show_matrix(self, "input's gradient", rows, gates, op.hidden.outputs);
    show_matrix(self, "hidden gradient", rows, matrix_at(op.hidden.y, gates.stride),
                op.hidden.outputs);
    run_steps(self, 0, 1);
}
