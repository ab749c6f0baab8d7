// Layer normalisation.
#include "nn/layer.h"

#include "base/memory.h"

static bool has(const lope_node *node, const char *part) {
    return !json_is_false(json_object_get(node->fields, "affine")) &&
           !json_is_false(json_object_get(node->fields, part));
}

static lope_status define(lope_graph *graph, lope_node *node, lope_error *error) {
    node->width = node->inputs->from->width;
    graph->products += 4.0 * node->width;
    if (!((float)lope_read_number(node, "epsilon", 1) > 0))
        return lope_refuse_layer(node, error, "needs an epsilon above 0");
    return lope_read_activation(node, error);
}

static word lay_out_vector(const lope_graph *graph, const lope_node *node, const char *suffix,
                           float value) {
    word offset = lope_parameters_extend(graph->parameters, node->width);
    lope_parameters_name_vector(graph->parameters, node->name, suffix, offset, node->width, value,
                                node->width);
    return offset;
}

static void lay_out(const lope_graph *graph, lope_node *node) {
    node->weights = has(node, "affine") ? lay_out_vector(graph, node, ".weight", 1) : LOPE_NONE;
    node->bias = has(node, "bias") ? lay_out_vector(graph, node, ".bias", 0) : LOPE_NONE;
}

static lope_address within(lope_address block, word offset) {
    return offset == LOPE_NONE ? LOPE_NONE : block + offset;
}

static lope_norm_op norm_op(const lope_walk *walk, const lope_node *node) {
    lope_matrix own = node->matrix;
    lope_address values = lope_parameters_of(walk);
    word stride = lope_row_stride(node->width);
    return (lope_norm_op){.span = (word)lope_round_up(node->width, 16),
                          .width = node->width,
                          .stride = stride,
                          .x = node->inputs->matrix.values,
                          .y = own.values,
                          .statistics = (own.kept == LOPE_NONE ? own.values : own.kept) + stride,
                          .weight = within(values, node->weights),
                          .bias = within(values, node->bias),
                          .epsilon = (float)lope_read_number(node, "epsilon", 1e-5),
                          .activation = node->activation,
                          .kept = own.kept};
}

static void forward(lope_walk *walk, const lope_node *node) {
    lope_program_scratch(walk->program, 2); // the statistics, just after its own matrices
    LOPE_ADD_OP(walk->program, LOPE_OP_NORM, norm, norm_op(walk, node));
}

static void backward(lope_walk *walk, const lope_node *node) {
    lope_norm_op op = norm_op(walk, node);
    op.weight_gradient = lope_gradient_of(walk, node->weights);
    op.bias_gradient = lope_gradient_of(walk, node->bias);
    op.activation = node->inputs->from->activation;
    op.kept = node->inputs->matrix.kept;
    LOPE_ADD_OP(walk->program, LOPE_OP_NORM_BACKWARD, norm, op);
}

const lope_layer_type lope_norm_layer = {"layer_norm", 1,       1,       true,
                                         define,       lay_out, forward, backward};
