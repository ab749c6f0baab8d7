// Recording a graph's passes, forward and backward.
#include "nn/image.h"

static lope_edge *outputs_of(const lope_graph *graph) {
    return graph->edges + graph->edge_count - graph->output_count;
}

static void take(lope_walk *walk, lope_edge *edge) {
    lope_node *from = edge->from;
    edge->matrix = from->matrix;
    if (from->is_taken && from->matrix.kept != LOPE_NONE) {
        edge->matrix.values = lope_program_scratch(walk->program, lope_row_stride(from->width));
        if (from->matrix.kept == from->matrix.values)
            edge->matrix.kept = edge->matrix.values;
        lope_move_op copy = lope_move_into(edge->matrix.values, from->width, 0, from->width);
        copy.from = lope_location_in(from->matrix.values, from->width, 0);
        LOPE_ADD_OP(walk->program, LOPE_OP_MOVE, move, copy);
    }
    from->is_taken = true;
}

static bool has_gradient(const lope_walk *walk, const lope_node *node) {
    return walk->learns && (walk->source.is_frozen ? node->takes_action : node->learns);
}

static void compute(lope_walk *walk, lope_node *node) {
    for (size_t i = 0; i < node->input_count; i++) {
        if (node->follows_head && walk->learns) // the head before it stands for it
            node->inputs[i].matrix = node->inputs[i].from->matrix;
        else
            take(walk, &node->inputs[i]);
    }
    node->is_taken = false;
    node->source = walk->source;
    node->matrix = (lope_matrix){LOPE_NONE, LOPE_NONE};
    if (lope_leave_as_bytes(walk, node))
        return;
    if (!node->head_of) {
        word stride = lope_row_stride(node->width);
        node->matrix.values = lope_program_scratch(walk->program, stride);
        if (has_gradient(walk, node))
            node->matrix.kept = node->activation == LOPE_GELU
                                    ? lope_program_scratch(walk->program, stride)
                                    : node->matrix.values;
    }
    node->type->forward(walk, node);
}

// Gives each output that is wanted its columns, or those of its gradient.
static lope_outputs place_outputs(const lope_walk *walk, bool of_gradients) {
    const lope_graph *graph = walk->graph;
    lope_outputs placed = {LOPE_NONE, LOPE_NONE, LOPE_NONE};
    for (lope_edge *edge = outputs_of(graph); edge < graph->edges + graph->edge_count; edge++) {
        if (!(edge->roles & walk->roles))
            continue;
        lope_column first = lope_program_scratch(walk->program, edge->from->width);
        *(of_gradients ? &edge->output_gradient : &edge->output) = first;
        if (edge->roles == LOPE_CRITIC)
            placed.value = first;
        else if (edge == outputs_of(graph))
            placed.policy = first;
        else if (graph->log_std_width && edge + 1 == graph->edges + graph->edge_count)
            placed.log_std = first;
    }
    return placed;
}

static bool needs_moving(const lope_walk *walk, const lope_edge *output) {
    return (output->roles & walk->roles) && !output->from->head_of;
}

static void archive(const lope_walk *walk, lope_address from, lope_address to, word words) {
    if (to != LOPE_NONE && words > 0)
        LOPE_ADD_OP(walk->program, LOPE_OP_MOVE, move,
                    {.span = words,
                     .width = words,
                     .from = {LOPE_IN_MEMORY, from, 0, words, 0},
                     .to = {LOPE_IN_MEMORY, to, 0, words, walk->source.copies},
                     .activation = LOPE_LINEAR,
                     .kept = LOPE_NONE});
}

lope_outputs lope_graph_record(const lope_graph *graph, lope_program *program, int roles,
                               lope_source source, lope_outputs *gradients) {
    lope_walk walk = {graph, program, roles, source, .learns = gradients != NULL};
    lope_outputs outputs = place_outputs(&walk, false);
    if (gradients)
        *gradients = place_outputs(&walk, true);
    for (lope_node *node = graph->nodes; node < graph->nodes + graph->node_count; node++)
        if (node->roles & roles)
            compute(&walk, node);
    for (lope_edge *edge = outputs_of(graph); edge < graph->edges + graph->edge_count; edge++) {
        if (!needs_moving(&walk, edge))
            continue;
        take(&walk, edge);
        word width = edge->from->width;
        LOPE_ADD_OP(program, LOPE_OP_MOVE, move,
                    {.span = width,
                     .width = width,
                     .from = lope_location_in(edge->matrix.values, width, 0),
                     .to = {.storage = LOPE_IN_COLUMNS, .start = edge->output},
                     .activation = LOPE_LINEAR,
                     .kept = LOPE_NONE});
    }
    archive(&walk, source.observations, walk.has_archived ? LOPE_NONE : source.archive,
            graph->observation->words);
    archive(&walk, source.states, source.state_archive, graph->state_words);
    lope_shift_frames(&walk);
    return outputs;
}

// Adds the gradients that its other uses left in their copies.
static void gather_gradient(lope_walk *walk, const lope_node *node) {
    const lope_graph *graph = walk->graph;
    for (const lope_edge *edge = graph->edges; edge < graph->edges + graph->edge_count; edge++) {
        if (edge->from != node || !(edge->roles & walk->roles) ||
            edge->matrix.values == node->matrix.values)
            continue;
        lope_move_op sum = lope_move_into(node->matrix.values, node->width, 0, node->width);
        sum.from = lope_location_in(edge->matrix.values, node->width, 0);
        sum.adds = true;
        LOPE_ADD_OP(walk->program, LOPE_OP_MOVE, move, sum);
    }
}

static void go_back(lope_walk *walk) {
    const lope_graph *graph = walk->graph;
    for (lope_edge *edge = outputs_of(graph); edge < graph->edges + graph->edge_count; edge++)
        if (needs_moving(walk, edge))
            lope_pass_back(
                walk, edge,
                (lope_location){.storage = LOPE_IN_COLUMNS, .start = edge->output_gradient});
    for (const lope_node *node = graph->nodes + graph->node_count; node-- > graph->nodes;) {
        if (!has_gradient(walk, node) || !(node->roles & walk->roles))
            continue;
        if (!node->head_of)
            gather_gradient(walk, node);
        node->type->backward(walk, node);
    }
}

void lope_graph_record_backward(const lope_graph *graph, lope_program *program, int roles,
                                lope_address gradient) {
    go_back(&(lope_walk){graph, program, roles, lope_plain_source(LOPE_NONE, LOPE_NONE),
                         .learns = true, .gradient = gradient});
}

lope_column lope_graph_record_action_gradient(const lope_graph *graph, lope_program *program,
                                              int roles, word numbers) {
    lope_walk walk = {graph,          program,
                      roles,          lope_plain_source(LOPE_NONE, LOPE_NONE),
                      .learns = true, .action_gradient = lope_program_scratch(program, numbers)};
    walk.source.is_frozen = true;
    go_back(&walk);
    return walk.action_gradient;
}
