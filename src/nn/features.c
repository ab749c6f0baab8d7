// The layer that brings observations into a pass.
#include "nn/layer.h"

static lope_status define(lope_graph *graph, lope_node *node, lope_error *error) {
    const lope_row_layout *layout = graph->observation;
    node->width = lope_row_features(layout);
    node->first = (word)graph->table_words;
    for (size_t i = 0; i < layout->leaf_count; i++) {
        const lope_leaf *leaf = &layout->leaves[i];
        for (word element = 0; leaf->kind == LOPE_CHOICES && element < leaf->elements; element++) {
            word options = lope_leaf_options(layout, leaf)[element];
            word *table = lope_extend_tables(graph, (size_t)2 * options);
            if (!table)
                return lope_out_of_memory(error);
            for (word option = 0; option < options; option++) {
                *table++ = element;
                *table++ = option;
            }
        }
    }
    return LOPE_OK;
}

// A head reads its input's padding.
static bool needs_padding(const lope_graph *graph, const lope_node *node) {
    for (const lope_node *user = node; user < graph->nodes + graph->node_count; user++)
        if (user->head_of && user->input_count > 0 && user->inputs->from == node)
            return true;
    return false;
}

// One operation, which a GPU fuses with its neighbours.
static void observe_numbers(lope_walk *walk, const lope_node *node, lope_address archive) {
    word stride = lope_row_stride(node->width);
    LOPE_ADD_OP(walk->program, LOPE_OP_OBSERVE, observe,
                {.observations = walk->source.observations,
                 .size = node->width,
                 .samples = walk->source.samples,
                 .moments = walk->graph->filter,
                 .archive = archive,
                 .copies = walk->source.copies,
                 .x = node->matrix.values,
                 .x_stride = stride,
                 .padded_size = needs_padding(walk->graph, node) ? stride : node->width});
}

static void forward(lope_walk *walk, const lope_node *node) {
    const lope_graph *graph = walk->graph;
    const lope_row_layout *layout = graph->observation;
    lope_source source = walk->source;
    lope_address archive = walk->has_archived ? LOPE_NONE : source.archive;
    walk->has_archived = true;
    if (layout->numbers == layout->words) {
        observe_numbers(walk, node, archive);
        return;
    }
    if (archive != LOPE_NONE)
        LOPE_ADD_OP(walk->program, LOPE_OP_MOVE, move,
                    {.span = layout->words,
                     .width = layout->words,
                     .from = {LOPE_IN_MEMORY, source.observations, 0, layout->words, 0},
                     .to = {LOPE_IN_MEMORY, archive, 0, layout->words, source.copies},
                     .activation = LOPE_LINEAR,
                     .kept = LOPE_NONE});
    word offset = 0;
    lope_address table = graph->table_address + node->first;
    for (size_t i = 0; i < layout->leaf_count; i++) {
        const lope_leaf *leaf = &layout->leaves[i];
        lope_move_op into = lope_move_into(node->matrix.values, node->width, offset,
                                           lope_leaf_features(layout, leaf));
        LOPE_ADD_OP(walk->program, LOPE_OP_ENCODE, encode,
                    {.span = into.span,
                     .width = into.width,
                     .to = into.to,
                     .kind = leaf->kind,
                     .observations = source.observations,
                     .row_words = layout->words,
                     .first_word = leaf->offset,
                     .samples = source.samples,
                     .moments = graph->filter,
                     .moment_columns = layout->numbers,
                     .table = table,
                     .byte_scale = (float)lope_read_number(node, "byte_scale", 1)});
        offset += into.width;
        table += leaf->kind == LOPE_CHOICES ? 2 * into.width : 0;
    }
}

const lope_layer_type lope_features_layer = {"features", 0, 0, false, define, NULL, forward, NULL};
