// Linear layers, their gradients, and Adam.
#include "cases.h"

enum {
    ACTIVATIONS = LOPE_LINEAR + 1,
    MAX_NETWORKS = 3
};

static network draw_shape(rig *self, word activation, word depth, word widest) {
    network net = {.activation = activation, .depth = depth};
    for (word i = 0; i <= depth; i++)
        net.widths[i] = draw_width(self, i == 0 ? "inputs" : "hidden", widest);
    net.widths[depth + 1] = draw_width(self, "outputs", 17);
    if (draw_below(self, 2))
        net.learned_constants = draw_width(self, "constants", 17);
    return net;
}

static void record_outputs(rig *self, const network *net) {
    record_output(self, "outputs", net->outputs, net->widths[net->depth + 1], SUMMING);
    record_output(self, "constants", net->constants, net->learned_constants, SUMMING);
}

void going_forward(rig *self) {
    word activation = option(self, "activation", ACTIVATIONS);
    network net = draw_shape(self, activation, option(self, "depth", MAX_DEPTH + 1), 257);
    draw_network(self, &net, exact_array(self, "parameters", network_size(&net)), LOPE_NONE);
    lope_address inputs = draw_inputs(self, &net, self->rows);
    lope_program_pass(&self->program, self->rows);
    record_forward(self, &net, observation_of(self, inputs, net.widths[0], LOPE_NONE), false);
    record_outputs(self, &net);
    run_steps(self, 0, 1);
}

// Adam's step is the gradient's sign while its second moment is tiny, so this one has a past.
lope_adam_op reserve_adam(rig *self, word size, float learning_rate) {
    lope_adam_op adam = {.parameters = float_array(self, "parameters", size, ROUNDING),
                         .gradient = float_array(self, "gradient", size, SUMMING),
                         .first_moment = float_array(self, "first moment", size, SUMMING / 4),
                         .second_moment = float_array(self, "second moment", size, ROUNDING),
                         .size = size,
                         .learning_rate = one_float(self, "learning rate", learning_rate),
                         .steps_before = one_float(self, "steps before", 1000),
                         .norm = float_array(self, "norm", 1, SUMMING),
                         .max_norm = INFINITY,
                         .epsilon = 1e-8f};
    self->image[adam.norm].real = 0;
    return adam;
}

// Call it while the gradient still tells parameters from padding.
void draw_moments(rig *self, const lope_adam_op *adam) {
    for (word i = 0; i < adam->size; i++) {
        bool is_padding = self->image[adam->gradient + i].bits != GUARD;
        self->image[adam->first_moment + i].real = is_padding ? 0 : draw_between(self, -0.2, 0.2);
        self->image[adam->second_moment + i].real = is_padding ? 0 : draw_between(self, 0.05, 0.2);
    }
}

// One pass, which takes the gradient of the outputs from a table. Returns the inputs' address.
static lope_address record_learning(rig *self, network *net, word samples) {
    word rows = self->rows, outputs = net->widths[net->depth + 1] + net->learned_constants;
    double size = 1 / sqrt(rows); // so that sums over the rows stay near 1
    lope_address inputs = draw_inputs(self, net, samples);
    lope_address slopes = random_floats(self, "slopes", samples * outputs, -size, size);
    lope_program_pass(&self->program, rows);
    lope_column picked = record_pick(self, (lope_selection){LOPE_NONE, samples}, rows, true);
    record_forward(self, net, observation_of(self, inputs, net->widths[0], picked), true);
    record_outputs(self, net);
    record_backward(self, net, record_columns(self, slopes, outputs, picked));
    return inputs;
}

// Records a whole program. Returns the address of the last network's inputs.
static lope_address record_networks(rig *self, network *nets, word count, word samples,
                                    lope_adam_op *adam) {
    word size = 0;
    for (word i = 0; i < count; i++)
        size += network_size(&nets[i]);
    *adam = reserve_adam(self, size, 0.01f);
    lope_address inputs = LOPE_NONE;
    for (word i = 0, offset = 0; i < count; offset += network_size(&nets[i++])) {
        draw_network(self, &nets[i], adam->parameters + offset, adam->gradient + offset);
        inputs = record_learning(self, &nets[i], samples);
    }
    draw_moments(self, adam);
    return inputs;
}

void going_backward(rig *self) {
    word activation = option(self, "activation", ACTIVATIONS);
    network net = draw_shape(self, activation, option(self, "depth", MAX_DEPTH + 1), 257);
    lope_adam_op adam;
    record_networks(self, &net, 1, self->rows + 3, &adam);
    lope_program_optimise(&self->program, &adam);
    // A second step must see the new weights, but they are off ReLU's grid.
    run_steps(self, 0, activation == LOPE_RELU ? 1 : 2);
}

// Only the first layer learns, and the gradient of the others must stay unwritten.
void going_back_frozen(rig *self) {
    word activation = option(self, "activation", ACTIVATIONS);
    network net = draw_shape(self, activation, 1 + option(self, "depth", MAX_DEPTH), 257);
    net.learned_constants = 0;
    lope_adam_op adam = reserve_adam(self, network_size(&net), 0.01f);
    draw_network(self, &net, adam.parameters, adam.gradient);
    adam.size = net.layers[1].weights - adam.parameters;
    draw_moments(self, &adam);
    for (word i = 1; i <= net.depth; i++)
        net.layers[i].weight_gradient = net.layers[i].bias_gradient = LOPE_NONE;
    record_learning(self, &net, self->rows + 3);
    lope_program_optimise(&self->program, &adam);
    run_steps(self, 0, 1);
}

void move_table(rig *self, lope_address table, lope_column matrix, word stride, word width,
                bool to_matrix) {
    lope_location ends[2] = {{LOPE_IN_MEMORY, table, 0, width, 0},
                             {LOPE_IN_MATRIX, matrix, 0, stride, 0}};
    LOPE_ADD_OP(&self->program, LOPE_OP_MOVE, move,
                {width, width, ends[!to_matrix], ends[to_matrix], .activation = LOPE_LINEAR,
                 .kept = LOPE_NONE});
}

// Shows a matrix with its padding, and puts a gradient in its place.
static void turn_back(rig *self, lope_column y, word stride, word width, word span) {
    double size = 1 / sqrt(self->rows);
    move_table(self, float_array(self, "outputs", self->rows * span, SUMMING), y, stride, span,
               false);
    move_table(self, random_floats(self, "slopes", self->rows * width, -size, size), y, stride,
               width, true);
}

// `vectors` of `width` parameters, each padded to `span`, out of `size` words.
static lope_adam_op draw_vectors(rig *self, word size, word vectors, word width, word span) {
    lope_adam_op adam = reserve_adam(self, size, 0.01f);
    for (word i = 0; i < size; i++) {
        bool is_used = i / span < vectors && i % span < width;
        self->image[adam.parameters + i].real = is_used ? draw_between(self, -1, 1) : 0;
        self->image[adam.gradient + i].bits = is_used ? GUARD : 0;
    }
    draw_moments(self, &adam);
    return adam;
}

static void finish_learning(rig *self, const lope_adam_op *adam) {
    lope_program_differentiates(&self->program, adam->gradient, adam->size);
    lope_program_optimise(&self->program, adam);
    run_steps(self, 0, 2);
}

void normalising(rig *self) {
    word activation = option(self, "activation", ACTIVATIONS);
    word manner = option(self, "manner", 4), vectors = manner % 3; // the last has two, frozen
    word width = draw_width(self, "width", 130), span = (width + 15) / 16 * 16, rows = self->rows;
    lope_adam_op adam = draw_vectors(self, 2 * span, vectors, width, span);
    lope_program *program = &self->program;
    lope_program_pass(program, rows);
    word stride = stride_of(width);
    lope_norm_op op = {.span = span,
                       .width = width,
                       .stride = stride,
                       .weight = vectors > 0 ? adam.parameters : LOPE_NONE,
                       .bias = vectors > 1 ? adam.parameters + span : LOPE_NONE,
                       .weight_gradient = vectors > 0 ? adam.gradient : LOPE_NONE,
                       .bias_gradient = vectors > 1 ? adam.gradient + span : LOPE_NONE,
                       .epsilon = 0.05f,
                       .activation = activation};
    if (manner == 3) {
        op.weight = draw_vectors(self, 2 * span, 2, width, span).parameters;
        op.bias = op.weight + span;
    }
    op.x = lope_program_scratch(program, stride);
    op.y = lope_program_scratch(program, stride);
    op.kept = activation == LOPE_GELU ? lope_program_scratch(program, stride) : op.y;
    op.statistics = lope_program_scratch(program, 2);
    move_table(self, random_floats(self, "inputs", rows * width, -0.5, 1), op.x, stride, width,
               true);
    LOPE_ADD_OP(program, LOPE_OP_NORM, norm, op);
    turn_back(self, op.y, stride, width, span);
    op.kept = activation == LOPE_GELU ? op.kept : op.x;
    LOPE_ADD_OP(program, LOPE_OP_NORM_BACKWARD, norm, op);
    move_table(self, float_array(self, "input slopes", rows * span, SUMMING), op.x, stride, span,
               false);
    finish_learning(self, &adam);
}

void embedding(rig *self) {
    bool listed = option(self, "listed", 2), is_large = option(self, "large", 2);
    lope_embed_op op = {.rows = is_large ? 8500 : 1 + draw_below(self, 40)};
    op.size = draw_width(self, "size", is_large ? 3 : 40);
    op.elements = draw_width(self, "elements", 4);
    op.row_words = op.elements + 2;
    word width = op.size * op.elements, words = op.rows * op.size, size = (words + 15) / 16 * 16;
    op.span = (width + 15) / 16 * 16;
    op.y_stride = stride_of(width);
    lope_adam_op adam = draw_vectors(self, size, 1, words, size);
    op.table = adam.parameters;
    op.table_gradient = adam.gradient;
    op.choices = exact_array(self, "choices", 2 * self->rows * op.row_words);
    for (word i = 0; i < 2 * self->rows * op.row_words; i++) // some are out of range
        self->image[op.choices + i].real = (float)draw_below(self, op.rows + 2) - 1;
    lope_program_pass(&self->program, self->rows);
    op.samples =
        listed ? record_pick(self, random_selection(self, self->rows, true), 0, false) : LOPE_NONE;
    op.y = lope_program_scratch(&self->program, op.y_stride);
    LOPE_ADD_OP(&self->program, LOPE_OP_EMBED, embed, op);
    turn_back(self, op.y, op.y_stride, width, op.span);
    LOPE_ADD_OP(&self->program, LOPE_OP_EMBED_BACKWARD, embed, op);
    finish_learning(self, &adam);
}

static void learn_once(rig *self, network net) {
    lope_adam_op adam;
    record_networks(self, &net, 1, self->rows, &adam);
    lope_program_optimise(&self->program, &adam);
    run_steps(self, 0, 1);
}

void wide_layers(rig *self) {
    static const network shapes[] = {
        {.activation = LOPE_TANH, .depth = 2, .widths = {3, 128, 101, 2}},
        {.activation = LOPE_GELU, .depth = 2, .widths = {19, 50, 33, 3}},
        {.activation = LOPE_LINEAR, .depth = 2, .widths = {70, 250, 127, 9}},
        {.activation = LOPE_TANH, .depth = 2, .widths = {3, 67, 65, 2}}};
    learn_once(self, shapes[option(self, "shape", LOPE_COUNT(shapes))]);
}

void many_rows(rig *self) {
    learn_once(self, (network){.activation = LOPE_TANH, .depth = 2, .widths = {2, 17, 5, 1}});
}

void optimising(rig *self) {
    static const float max_norms[] = {INFINITY, 1000, 0.05f};
    word count = 1 + option(self, "further networks", MAX_NETWORKS);
    float max_norm = max_norms[option(self, "clipping", LOPE_COUNT(max_norms))];
    network nets[MAX_NETWORKS];
    for (word i = 0; i < count; i++)
        nets[i] = draw_shape(self, LOPE_TANH, draw_below(self, MAX_DEPTH + 1), 33);
    lope_adam_op adam;
    record_networks(self, nets, count, 2 * self->rows + 1, &adam);
    adam.max_norm = max_norm;
    adam.epsilon = 0.05f * (float)draw_below(self, 3);
    self->image[adam.steps_before].real = (float)draw_below(self, 3) * 40;
    lope_program_optimise(&self->program, &adam);
    run_steps(self, draw_below(self, 2), 4);
}

// The NaN reaches its own row's outputs and the norm, and no weight moves, then or later.
void meeting_a_nan(rig *self) {
    word activation = option(self, "activation", ACTIVATIONS), count = 1 + draw_below(self, 2);
    bool passes = option(self, "passes", 2);
    network nets[2] = {0};
    for (word i = 0; i < count; i++)
        nets[i] = draw_shape(self, activation, 1 + draw_below(self, MAX_DEPTH), 33);
    lope_adam_op adam;
    lope_address inputs = record_networks(self, nets, count, self->rows, &adam);
    lope_program_optimise(&self->program, &adam);
    leave_unspecified(self, adam.gradient);
    self->expects_nan = true;

    cell *input = &self->image[inputs + draw_below(self, self->rows * nets[count - 1].widths[0])];
    input->real = NAN;
    run_steps(self, 0, 1);
    if (passes) {
        input->real = 0;
        run_steps(self, 1, 2);
    }
}
