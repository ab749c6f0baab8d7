// The layer that brings observations into a pass.
#include "nn/layer.h"

enum {
    MOST_FEATURES = 1 << 28
};

static const float faint_scale = 0.25f;

static const json_t *chosen_leaves(const lope_node *node) {
    return json_object_get(node->fields, "leaves");
}

static size_t leaf_count(const lope_graph *graph, const lope_node *node) {
    return chosen_leaves(node) ? json_array_size(chosen_leaves(node))
                               : graph->observation->leaf_count;
}

// NULL if the observation has no such leaf.
static const lope_leaf *leaf_at(const lope_graph *graph, const lope_node *node, size_t index) {
    if (chosen_leaves(node))
        index = (size_t)json_integer_value(json_array_get(chosen_leaves(node), index));
    return index < graph->observation->leaf_count ? &graph->observation->leaves[index] : NULL;
}

static lope_status define(lope_graph *graph, lope_node *node, lope_error *error) {
    const lope_row_layout *layout = graph->observation;
    node->first = (word)graph->table_words;
    if (leaf_count(graph, node) < 1 || leaf_count(graph, node) > layout->leaf_count)
        return lope_refuse_layer(node, error, "must take some of the observation");
    for (size_t i = 0; i < leaf_count(graph, node); i++) {
        const lope_leaf *leaf = leaf_at(graph, node, i);
        if (!leaf)
            return lope_refuse_layer(node, error, "takes a leaf that the observation lacks");
        node->width += lope_leaf_features(layout, leaf);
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
    LOPE_TRY(lope_read_frames(graph, node, error));
    if ((size_t)node->width * node->frames > MOST_FEATURES)
        return lope_refuse_layer(node, error, "is more than %d wide", MOST_FEATURES);
    node->width *= node->frames;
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

float lope_byte_scale(const lope_node *node, const lope_leaf *leaf) {
    bool to_one = leaf->highest && json_is_true(json_object_get(node->fields, "to_one"));
    return (float)(to_one ? 1.0 / leaf->highest : lope_read_number(node, "byte_scale", 1));
}

float lope_feature_scale(const lope_graph *graph, const lope_node *node, const lope_leaf *leaf) {
    double number = (double)(leaf - graph->observation->leaves);
    bool is_faint = number >= lope_read_number(node, "faint_from", INFINITY);
    return (leaf->kind == LOPE_BYTES ? lope_byte_scale(node, leaf) : 1) *
           (is_faint ? faint_scale : 1);
}

lope_encode_op lope_encode_leaf(const lope_walk *walk, const lope_node *node, const lope_leaf *leaf,
                                word frame, lope_move_op into) {
    lope_frame from = lope_frame_of(walk, node, frame);
    return (lope_encode_op){.span = into.span,
                            .width = into.width,
                            .to = into.to,
                            .kind = leaf->kind,
                            .observations = from.observations,
                            .row_words = from.row_words,
                            .first_word = leaf->offset,
                            .samples = walk->source.samples,
                            .moments = walk->graph->filter,
                            .moment_columns = walk->graph->observation->numbers,
                            .scale = lope_feature_scale(walk->graph, node, leaf)};
}

static void encode_frame(lope_walk *walk, const lope_node *node, word index) {
    const lope_graph *graph = walk->graph;
    const lope_row_layout *layout = graph->observation;
    word offset = index * (node->width / node->frames);
    lope_address table = graph->table_address + node->first;
    for (size_t i = 0; i < leaf_count(graph, node); i++) {
        const lope_leaf *leaf = leaf_at(graph, node, i);
        lope_move_op into = lope_move_into(node->matrix.values, node->width, offset,
                                           lope_leaf_features(layout, leaf));
        lope_encode_op op = lope_encode_leaf(walk, node, leaf, index, into);
        op.table = table;
        LOPE_ADD_OP(walk->program, LOPE_OP_ENCODE, encode, op);
        offset += into.width;
        table += leaf->kind == LOPE_CHOICES ? 2 * into.width : 0;
    }
}

static void forward(lope_walk *walk, const lope_node *node) {
    const lope_row_layout *layout = walk->graph->observation;
    if (layout->numbers == layout->words && !chosen_leaves(node) && node->frames == 1 &&
        !json_object_get(node->fields, "faint_from")) {
        observe_numbers(walk, node, walk->has_archived ? LOPE_NONE : walk->source.archive);
        walk->has_archived = true;
        return;
    }
    for (word index = 0; index < node->frames; index++)
        encode_frame(walk, node, index);
}

const lope_layer_type lope_features_layer = {"features", 0, 0, false, define, NULL, forward, NULL};
