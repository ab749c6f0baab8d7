// LSTM and GRU layers. The product with the input, and the gradients of all weights, are those of
// dense layers over all the rows. Only the recurrence goes step by step.
#include "nn/layer.h"

enum {
    MOST_UNITS = 1 << 13
};

static word gate_count(const lope_node *node) {
    return node->type == &lope_lstm_layer ? LOPE_LSTM_GATES : LOPE_GRU_GATES;
}

static word gate_width(const lope_node *node) {
    return gate_count(node) * node->width;
}

static lope_status define(lope_graph *graph, lope_node *node, lope_error *error) {
    LOPE_TRY(lope_read_size(node, "units", 1, MOST_UNITS, &node->width, error));
    lope_reserve_state(graph, node, node->type == &lope_lstm_layer ? 2 * node->width : node->width);
    graph->products += ((double)node->inputs->from->width + node->width + 2) * gate_width(node);
    graph->unrolls = true;
    return LOPE_OK;
}

// The input's weights and then the hidden state's lie at `weights`, and their biases at `bias`.
typedef struct side {
    const char *name;
    word inputs, weights, bias;
} side;

static side input_side(const lope_node *node) {
    return (side){"ih", node->inputs->from->width, node->weights, node->bias};
}

static side hidden_side(const lope_node *node) {
    word stride = lope_row_stride(gate_width(node));
    return (side){"hh", node->width, node->weights + node->inputs->from->width * stride,
                  node->bias + stride};
}

static void lay_out(const lope_graph *graph, lope_node *node) {
    lope_parameters *parameters = graph->parameters;
    size_t stride = lope_row_stride(gate_width(node));
    node->weights = lope_parameters_extend(
        parameters, ((size_t)node->inputs->from->width + node->width) * stride);
    node->bias = lope_parameters_extend(parameters, 2 * stride);
    const char *module = json_string_value(json_object_get(node->fields, "module"));
    const char *suffix = json_string_value(json_object_get(node->fields, "suffix"));
    module = module ? module : node->name;
    suffix = suffix ? suffix : "_l0";
    const side sides[] = {input_side(node), hidden_side(node)};
    char ending[32];
    for (const side *one = sides; one < sides + LOPE_COUNT(sides); one++) {
        lope_format(ending, sizeof ending, ".weight_%s%s", one->name, suffix);
        lope_parameters_name_weights(parameters, module, ending, one->weights,
                                     (lope_shape){2, {gate_width(node), one->inputs}},
                                     (size_t[]){1, stride},
                                     (float)lope_read_number(node, "gain", 1));
        lope_format(ending, sizeof ending, ".bias_%s%s", one->name, suffix);
        if (lope_has_bias(node))
            lope_parameters_name_vector(parameters, module, ending, one->bias, gate_width(node), 0,
                                        0);
    }
}

static lope_linear_op linear_op(const lope_walk *walk, const lope_node *node, side of,
                                lope_column x, lope_column y) {
    lope_address values = lope_parameters_of(walk);
    return (lope_linear_op){.x = x,
                            .y = y,
                            .x_stride = lope_row_stride(of.inputs),
                            .y_stride = lope_row_stride(gate_width(node)),
                            .inputs = of.inputs,
                            .outputs = gate_width(node),
                            .weights = values + of.weights,
                            .bias = values + of.bias,
                            .weight_gradient = walk->gradient + of.weights,
                            .bias_gradient =
                                lope_has_bias(node) ? walk->gradient + of.bias : LOPE_NONE,
                            .activation = LOPE_LINEAR,
                            .kept = LOPE_NONE};
}

// Its scratch follows the layer's own matrix: three more of that width, the gates, and for a GRU
// the hidden layer's output.
static lope_recurrent_op recurrent_op(const lope_walk *walk, const lope_node *node) {
    word stride = lope_row_stride(node->width);
    lope_column y = node->matrix.values, gates = y + 4 * stride;
    lope_column echoes =
        node->type == &lope_lstm_layer ? gates : gates + lope_row_stride(gate_width(node));
    lope_source source = node->source;
    return (lope_recurrent_op){
        .hidden = linear_op(walk, node, hidden_side(node), y + stride, echoes),
        .gate_count = gate_count(node),
        .gates = gates,
        .y = y,
        .cells = y + 2 * stride,
        .kept = y + 3 * stride,
        .sequence = source.sequence,
        .samples = source.samples,
        .next = source.next,
        .states = source.states + node->state,
        .new_states = source.new_states == LOPE_NONE ? LOPE_NONE : source.new_states + node->state,
        .state_words = walk->graph->state_words};
}

static void forward(lope_walk *walk, const lope_node *node) {
    lope_recurrent_op op = recurrent_op(walk, node);
    lope_program_scratch(walk->program, op.hidden.y + op.hidden.y_stride - op.hidden.x);
    lope_program_group(walk->program, op.sequence);
    LOPE_ADD_OP(walk->program, LOPE_OP_DENSE, linear,
                linear_op(walk, node, input_side(node), node->inputs->matrix.values, op.gates));
    LOPE_ADD_OP(walk->program, LOPE_OP_RECUR, recurrent, op);
}

static void backward(lope_walk *walk, const lope_node *node) {
    lope_recurrent_op op = recurrent_op(walk, node);
    LOPE_ADD_OP(walk->program, LOPE_OP_RECUR_BACKWARD, recurrent, op);
    LOPE_ADD_OP(walk->program, LOPE_OP_DENSE_BACKWARD, linear, op.hidden);
    lope_linear_op input =
        linear_op(walk, node, input_side(node), node->inputs->matrix.values, op.gates);
    input.activation = node->inputs->from->activation;
    input.kept = node->inputs->matrix.kept;
    LOPE_ADD_OP(walk->program, LOPE_OP_DENSE_BACKWARD, linear, input);
}

const lope_layer_type lope_lstm_layer = {"lstm", 1, 1, true, define, lay_out, forward, backward};
const lope_layer_type lope_gru_layer = {"gru", 1, 1, true, define, lay_out, forward, backward};
