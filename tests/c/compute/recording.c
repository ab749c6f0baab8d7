#include "recording.h"

#include "base/memory.h"

// Rounding could put a ReLU on one side of its kink here and on the other there. So with ReLU,
// inputs and weights lie on coarse grids, on which every sum is exact, and each bias lies halfway
// between two points of its sums' grid.
static const float input_grid = 0.25f;
enum {
    WEIGHT_STEPS = 4 // each side of zero
};

static word padded(word width) {
    return (word)lope_round_up(width, 16);
}

// Some strides have room to spare.
word stride_of(word width) {
    return padded(width) + (width % 3 == 2 ? 16 : 0);
}

lope_column record_pick(rig *self, lope_selection from, word minibatch, bool shuffles) {
    lope_pick_op op = {.from = from, .key = LOPE_NONE, .minibatch = minibatch};
    op.samples = lope_program_scratch(&self->program, 1);
    if (shuffles)
        op.key = random_words(self, "shuffle key", 1, UINT32_MAX);
    while (1u << op.bits < from.count)
        op.bits++;
    LOPE_ADD_OP(&self->program, LOPE_OP_PICK, pick, op);
    return op.samples;
}

lope_observe_op observation_of(rig *self, lope_address table, word size, lope_column samples) {
    return (lope_observe_op){.observations = table,
                             .size = size,
                             .samples = samples,
                             .moments = LOPE_NONE,
                             .archive = LOPE_NONE,
                             .x = lope_program_scratch(&self->program, stride_of(size)),
                             .x_stride = stride_of(size),
                             .padded_size = size};
}

lope_column record_columns(rig *self, lope_address table, word width, lope_column samples) {
    network identity = {.widths = {width, width}};
    word size = network_size(&identity);
    draw_network(self, &identity, exact_array(self, "identity", size), LOPE_NONE);
    const lope_linear_op *head = &identity.layers[0];
    for (word output = 0; output < width; output++) {
        self->image[head->bias + output].real = 0;
        for (word input = 0; input < width; input++)
            self->image[head->weights + output * head->x_stride + input].real = input == output;
    }
    record_forward(self, &identity, observation_of(self, table, width, samples), false);
    return identity.outputs;
}

void record_output(rig *self, const char *name, lope_column first, word count, double tolerance) {
    lope_address to = float_array(self, name, count * self->rows, tolerance);
    for (word i = 0; i < count; i++)
        LOPE_ADD_OP(&self->program, LOPE_OP_KEEP, keep,
                    {first + i, LOPE_NONE, to + i * self->rows});
}

static word layer_count(const network *net) {
    return net->depth + 1 + (net->learned_constants > 0);
}

// With `weights` at 0, and `bias` after them.
static lope_linear_op layer_of(const network *net, word index) {
    bool is_constant = index > net->depth;
    lope_linear_op op = {.inputs = is_constant ? 0 : net->widths[index],
                         .outputs = is_constant ? net->learned_constants : net->widths[index + 1],
                         .activation = index < net->depth ? net->activation : LOPE_LINEAR,
                         .kept = LOPE_NONE};
    op.x_stride = stride_of(op.inputs);
    op.y_stride = stride_of(op.outputs);
    op.bias = index < net->depth ? op.inputs * op.y_stride : op.outputs * op.x_stride;
    return op;
}

word network_size(const network *net) {
    word size = 0;
    for (word index = 0; index < layer_count(net); index++) {
        lope_linear_op op = layer_of(net, index);
        size += op.bias + padded(op.outputs);
    }
    return size;
}

static float draw_on_grid(rig *self, float grid, word steps) {
    return grid * ((float)draw_below(self, 2 * steps + 1) - (float)steps);
}

// `grid` is that of the layer's inputs, or 0 for none. Returns that of its outputs.
static float draw_layer(rig *self, const lope_linear_op *op, bool is_head, float grid) {
    float limit = 2; // a power of two that keeps the outputs about as large as the inputs
    for (word inputs = op->inputs; inputs > 1; inputs /= 4)
        limit /= 2;
    float weight_grid = limit / WEIGHT_STEPS, sum_grid = grid * weight_grid;
    for (word output = 0; output < op->outputs; output++) {
        for (word input = 0; input < op->inputs; input++) {
            word at = is_head ? output * op->x_stride + input : input * op->y_stride + output;
            self->image[op->weights + at].real = grid > 0
                                                     ? draw_on_grid(self, weight_grid, WEIGHT_STEPS)
                                                     : draw_between(self, -limit, limit);
            if (op->weight_gradient != LOPE_NONE)
                self->image[op->weight_gradient + at].bits = GUARD;
        }
        self->image[op->bias + output].real = grid > 0
                                                  ? draw_on_grid(self, sum_grid, 4) + sum_grid / 2
                                                  : draw_between(self, -0.5, 0.5);
        if (op->bias_gradient != LOPE_NONE)
            self->image[op->bias_gradient + output].bits = GUARD;
    }
    return sum_grid / 2;
}

void draw_network(rig *self, network *net, lope_address parameters, lope_address gradient) {
    memset(self->image + parameters, 0, network_size(net) * sizeof(cell));
    if (gradient != LOPE_NONE)
        memset(self->image + gradient, 0, network_size(net) * sizeof(cell));
    float grid = net->activation == LOPE_RELU ? input_grid : 0;
    for (word index = 0, offset = 0; index < layer_count(net); index++) {
        lope_linear_op op = layer_of(net, index);
        word bias = offset + op.bias;
        op.weights = parameters + offset;
        op.bias = parameters + bias;
        op.weight_gradient = gradient == LOPE_NONE ? LOPE_NONE : gradient + offset;
        op.bias_gradient = gradient == LOPE_NONE ? LOPE_NONE : gradient + bias;
        bool is_head = index >= net->depth;
        grid = draw_layer(self, &op, is_head, is_head ? 0 : grid);
        net->layers[index] = op;
        offset = bias + padded(op.outputs);
    }
}

lope_address draw_inputs(rig *self, const network *net, word samples) {
    word count = samples * net->widths[0];
    lope_address inputs = random_floats(self, "inputs", count, -2, 2);
    for (word i = 0; net->activation == LOPE_RELU && i < count; i++)
        self->image[inputs + i].real = draw_on_grid(self, input_grid, 6);
    return inputs;
}

void record_forward(rig *self, network *net, lope_observe_op input, bool for_backward) {
    lope_program *program = &self->program;
    if (net->depth == 0)
        input.padded_size = input.x_stride;
    LOPE_ADD_OP(program, LOPE_OP_OBSERVE, observe, input);
    for (word index = 0; index < layer_count(net); index++) {
        lope_linear_op *op = &net->layers[index];
        bool is_head = index >= net->depth;
        op->x = index == 0 ? input.x : op[-1].y;
        op->y = lope_program_scratch(program, is_head ? op->outputs : op->y_stride);
        if (for_backward && !is_head)
            op->kept =
                net->activation == LOPE_GELU ? lope_program_scratch(program, op->y_stride) : op->y;
        LOPE_ADD_OP(program, is_head ? LOPE_OP_HEAD : LOPE_OP_DENSE, linear, *op);
    }
    net->outputs = net->layers[net->depth].y;
    net->constants = net->layers[layer_count(net) - 1].y;
}

void record_backward(rig *self, const network *net, lope_column gradient) {
    for (word index = layer_count(net); index-- > 0;) {
        lope_linear_op op = net->layers[index];
        bool is_head = index >= net->depth, has_layer_below = index > 0 && index <= net->depth;
        if (is_head)
            op.y = gradient + (index > net->depth ? net->widths[index] : 0);
        op.activation = net->activation;
        op.kept = has_layer_below ? net->layers[index - 1].kept : LOPE_NONE;
        LOPE_ADD_OP(&self->program, is_head ? LOPE_OP_HEAD_BACKWARD : LOPE_OP_DENSE_BACKWARD,
                    linear, op);
    }
    const lope_linear_op *first = net->layers;
    bool is_frozen = first[1].weight_gradient == LOPE_NONE;
    lope_program_differentiates(&self->program, first->weight_gradient,
                                is_frozen ? first[1].weights - first->weights : network_size(net));
}
