// Linear layers, hidden or as heads, and the constant, which is a head of no inputs.
#include "nn/layer.h"

enum {
    MOST_UNITS = 1 << 24
};

static word inputs_of(const lope_node *node) {
    return node->input_count ? node->inputs->from->width : 0;
}

static lope_status define_dense(lope_graph *graph, lope_node *node, lope_error *error) {
    LOPE_TRY(lope_read_size(node, "units", 1, MOST_UNITS, &node->width, error));
    graph->products += ((double)inputs_of(node) + 1) * node->width;
    return lope_read_activation(node, error);
}

static lope_status define_constant(lope_graph *graph, lope_node *node, lope_error *error) {
    (void)graph;
    return lope_read_size(node, "size", 1, MOST_UNITS, &node->width, error);
}

// Of it and the heads that are joined after it.
static word joint_width(const lope_node *node) {
    return node->width + (node->next_head ? joint_width(node->next_head) : 0);
}

static void name_parameters(lope_parameters *parameters, const lope_node *node) {
    size_t stride = lope_row_stride(node->head_of ? inputs_of(node) : node->width);
    float initial = (float)lope_read_number(node, "initial", 0);
    if (node->input_count == 0 && json_is_true(json_object_get(node->fields, "row"))) {
        lope_parameters_name_tensor(parameters, node->name, node->bias,
                                    (lope_shape){2, {1, node->width}});
        return;
    }
    if (node->input_count == 0) {
        lope_parameters_name_vector(parameters, node->name, "", node->bias, node->width, initial,
                                    node->width);
        return;
    }
    lope_parameters_name_matrix(parameters, node->name, node->weights, node->width, inputs_of(node),
                                node->head_of ? (size_t[]){stride, 1} : (size_t[]){1, stride},
                                (float)lope_read_number(node, "gain", 1));
    if (lope_has_bias(node))
        lope_parameters_name_vector(
            parameters, node->name, ".bias", node->bias, node->width, initial,
            (word)fmin(fmax(lope_read_number(node, "initial_size", 0), 0), node->width));
}

static void lay_out(const lope_graph *graph, lope_node *node) {
    if (node->follows_head)
        return;
    word inputs = inputs_of(node), outputs = joint_width(node);
    size_t weights = node->head_of ? (size_t)outputs * lope_row_stride(inputs)
                                   : (size_t)inputs * lope_row_stride(outputs);
    node->weights = lope_parameters_extend(graph->parameters, weights);
    node->bias = lope_parameters_extend(graph->parameters, outputs);
    for (; node; node = node->next_head) {
        name_parameters(graph->parameters, node);
        if (node->next_head) {
            node->next_head->weights = node->weights + node->width * lope_row_stride(inputs);
            node->next_head->bias = node->bias + node->width;
        }
    }
}

static lope_linear_op linear_op(const lope_walk *walk, const lope_node *node, word outputs) {
    lope_address values = lope_parameters_of(walk);
    return (lope_linear_op){.x = node->input_count ? node->inputs->matrix.values : 0,
                            .y = node->matrix.values,
                            .x_stride = lope_row_stride(inputs_of(node)),
                            .y_stride = lope_row_stride(outputs),
                            .inputs = inputs_of(node),
                            .outputs = outputs,
                            .weights = values + node->weights,
                            .bias = values + node->bias,
                            .activation = LOPE_LINEAR,
                            .kept = LOPE_NONE};
}

static lope_location columns_from(lope_column first) {
    return (lope_location){.storage = LOPE_IN_COLUMNS, .start = first};
}

static void forward(lope_walk *walk, const lope_node *node) {
    if (node->follows_head && walk->learns)
        return;
    lope_linear_op op = linear_op(walk, node, walk->learns ? joint_width(node) : node->width);
    if (node->head_of) {
        op.y = node->head_of->output;
        LOPE_ADD_OP(walk->program, LOPE_OP_HEAD, linear, op);
    } else if (node->input_count == 0) {
        lope_move_op into = lope_move_into(op.y, node->width, 0, node->width);
        into.from = (lope_location){.storage = LOPE_IN_MEMORY, .start = op.bias};
        LOPE_ADD_OP(walk->program, LOPE_OP_MOVE, move, into);
    } else {
        op.activation = node->activation;
        op.kept = node->matrix.kept;
        LOPE_ADD_OP(walk->program, LOPE_OP_DENSE, linear, op);
    }
}

static void backward(lope_walk *walk, const lope_node *node) {
    if (node->follows_head)
        return;
    lope_linear_op op = linear_op(walk, node, joint_width(node));
    op.weight_gradient = lope_gradient_of(walk, node->weights);
    op.bias_gradient = lope_has_bias(node) ? lope_gradient_of(walk, node->bias) : LOPE_NONE;
    if (node->input_count) {
        op.activation = node->inputs->from->activation;
        op.kept = node->inputs->matrix.kept;
    }
    if (node->head_of) {
        op.y = node->head_of->output_gradient;
    } else if (node->input_count == 0) {
        op.y = lope_program_scratch(walk->program, node->width);
        LOPE_ADD_OP(walk->program, LOPE_OP_MOVE, move,
                    {.span = node->width,
                     .width = node->width,
                     .from = lope_location_in(node->matrix.values, node->width, 0),
                     .to = columns_from(op.y),
                     .activation = LOPE_LINEAR,
                     .kept = LOPE_NONE});
    }
    bool is_hidden = !node->head_of && node->input_count;
    LOPE_ADD_OP(walk->program, is_hidden ? LOPE_OP_DENSE_BACKWARD : LOPE_OP_HEAD_BACKWARD, linear,
                op);
}

const lope_layer_type lope_dense_layer = {"dense",      1,       1,       true,
                                          define_dense, lay_out, forward, backward};
const lope_layer_type lope_constant_layer = {"constant",      0,       0,       true,
                                             define_constant, lay_out, forward, backward};
