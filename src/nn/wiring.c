// The layers that only pass values on: activation, slice, concat and add.
#include "nn/layer.h"

enum {
    MOST_INPUTS = 4096,
    WIDEST = 1 << 26
};

static lope_location place_of(const lope_edge *input, word offset) {
    return lope_location_in(input->matrix.values, input->from->width, offset);
}

static lope_status define_sum(lope_graph *graph, lope_node *node, lope_error *error) {
    (void)graph;
    node->width = node->inputs->from->width;
    for (const lope_edge *input = node->inputs; input < node->inputs + node->input_count; input++)
        if (input->from->width != node->width)
            return lope_refuse_layer(node, error, "adds %u values to %u", input->from->width,
                                     node->width);
    return lope_read_activation(node, error);
}

static void sum_forward(lope_walk *walk, const lope_node *node) {
    for (size_t i = 0; i < node->input_count; i++) {
        lope_move_op op = lope_move_into(node->matrix.values, node->width, 0, node->width);
        op.from = place_of(&node->inputs[i], 0);
        op.adds = i > 0;
        if (i + 1 == node->input_count) {
            op.activation = node->activation;
            op.kept = node->matrix.kept;
        }
        LOPE_ADD_OP(walk->program, LOPE_OP_MOVE, move, op);
    }
}

static void sum_backward(lope_walk *walk, const lope_node *node) {
    for (size_t i = 0; i < node->input_count; i++)
        lope_pass_back(walk, &node->inputs[i],
                       lope_location_in(node->matrix.values, node->width, 0));
}

static lope_status define_concat(lope_graph *graph, lope_node *node, lope_error *error) {
    (void)graph;
    for (size_t i = 0; i < node->input_count; i++)
        if ((node->width += node->inputs[i].from->width) > WIDEST)
            return lope_refuse_layer(node, error, "is more than %d wide", WIDEST);
    return LOPE_OK;
}

static void concat_forward(lope_walk *walk, const lope_node *node) {
    word offset = 0;
    for (const lope_edge *input = node->inputs; input < node->inputs + node->input_count; input++) {
        lope_move_op op =
            lope_move_into(node->matrix.values, node->width, offset, input->from->width);
        op.from = place_of(input, 0);
        LOPE_ADD_OP(walk->program, LOPE_OP_MOVE, move, op);
        offset += op.width;
    }
}

static void concat_backward(lope_walk *walk, const lope_node *node) {
    word offset = 0;
    for (const lope_edge *input = node->inputs; input < node->inputs + node->input_count; input++) {
        lope_pass_back(walk, input, lope_location_in(node->matrix.values, node->width, offset));
        offset += input->from->width;
    }
}

static lope_status define_slice(lope_graph *graph, lope_node *node, lope_error *error) {
    (void)graph;
    word whole = node->inputs->from->width;
    LOPE_TRY(lope_read_size(node, "first", 0, whole - 1, &node->first, error));
    return lope_read_size(node, "size", 1, whole - node->first, &node->width, error);
}

static void slice_forward(lope_walk *walk, const lope_node *node) {
    lope_move_op op = lope_move_into(node->matrix.values, node->width, 0, node->width);
    op.from = place_of(node->inputs, node->first);
    LOPE_ADD_OP(walk->program, LOPE_OP_MOVE, move, op);
}

static void slice_backward(lope_walk *walk, const lope_node *node) {
    const lope_edge *input = node->inputs;
    word whole = input->from->width;
    lope_move_op part = lope_move_into(input->matrix.values, whole, node->first, node->width);
    part.span = (whole + 15) / 16 * 16 - node->first; // zeros after it
    part.from = lope_location_in(node->matrix.values, node->width, 0);
    part.backward = true;
    part.activation = input->from->activation;
    part.kept = input->matrix.kept;
    LOPE_ADD_OP(walk->program, LOPE_OP_MOVE, move, part);
    if (node->first > 0) // and before it
        LOPE_ADD_OP(walk->program, LOPE_OP_MOVE, move,
                    lope_move_into(input->matrix.values, whole, 0, node->first));
}

const lope_layer_type lope_activation_layer = {"activation", 1,    1,           false,
                                               define_sum,   NULL, sum_forward, sum_backward};
const lope_layer_type lope_add_layer = {"add",      2,    MOST_INPUTS, false,
                                        define_sum, NULL, sum_forward, sum_backward};
const lope_layer_type lope_concat_layer = {"concat",      2,    MOST_INPUTS,    false,
                                           define_concat, NULL, concat_forward, concat_backward};
const lope_layer_type lope_slice_layer = {
    "slice", 1, 1, false, define_slice, NULL, slice_forward, slice_backward};
