// The layer that brings an action's numbers into a critic.
#include "nn/layer.h"

static lope_status define(lope_graph *graph, lope_node *node, lope_error *error) {
    (void)graph;
    node->takes_action = true;
    return lope_read_size(node, "size", 1, 1 << 24, &node->width, error);
}

static void forward(lope_walk *walk, const lope_node *node) {
    lope_move_op op = lope_move_into(node->matrix.values, node->width, 0, node->width);
    op.from = walk->source.actions;
    LOPE_ADD_OP(walk->program, LOPE_OP_MOVE, move, op);
}

static void backward(lope_walk *walk, const lope_node *node) {
    LOPE_ADD_OP(walk->program, LOPE_OP_MOVE, move,
                {.span = node->width,
                 .width = node->width,
                 .from = lope_location_in(node->matrix.values, node->width, 0),
                 .to = {.storage = LOPE_IN_COLUMNS, .start = walk->action_gradient},
                 .activation = LOPE_LINEAR,
                 .kept = LOPE_NONE});
}

const lope_layer_type lope_action_layer = {"action", 0, 0, false, define, NULL, forward, backward};
