// The layer that looks up a learned vector for each choice in a leaf of the observation.
#include "nn/layer.h"

#include "base/memory.h"

enum {
    MOST_ROWS = 1 << 24,
    WIDEST = 1 << 24,
    LARGEST_TABLE = 1 << 30
};

static const lope_leaf *leaf_of(const lope_graph *graph, const lope_node *node) {
    return &graph->observation->leaves[node->first];
}

static word first_of(const lope_node *node) {
    return (word)lope_read_number(node, "first", 0);
}

static word elements_of(const lope_graph *graph, const lope_node *node) {
    return (word)lope_read_number(node, "elements",
                                  leaf_of(graph, node)->elements - first_of(node));
}

static word options_of(const lope_graph *graph, const lope_node *node) {
    const word *options =
        lope_leaf_options(graph->observation, leaf_of(graph, node)) + first_of(node);
    word most = 1;
    for (word i = 0; i < elements_of(graph, node); i++)
        most = options[i] > most ? options[i] : most;
    return most;
}

static word rows_of(const lope_graph *graph, const lope_node *node) {
    return (word)lope_read_number(node, "rows", options_of(graph, node));
}

static word size_of(const lope_graph *graph, const lope_node *node) {
    return node->width / elements_of(graph, node);
}

static lope_status define(lope_graph *graph, lope_node *node, lope_error *error) {
    word last = (word)graph->observation->leaf_count - 1, size = 0, checked = 0;
    LOPE_TRY(lope_read_size(node, "leaf", 0, last, &node->first, error));
    const lope_leaf *leaf = leaf_of(graph, node);
    if (leaf->kind != LOPE_CHOICES)
        return lope_refuse_layer(node, error, "takes a leaf that has no choices");
    if (json_object_get(node->fields, "first"))
        LOPE_TRY(lope_read_size(node, "first", 0, leaf->elements - 1, &checked, error));
    if (json_object_get(node->fields, "elements"))
        LOPE_TRY(
            lope_read_size(node, "elements", 1, leaf->elements - first_of(node), &checked, error));
    if (json_object_get(node->fields, "rows"))
        LOPE_TRY(lope_read_size(node, "rows", options_of(graph, node), MOST_ROWS, &checked, error));
    word widest = WIDEST / elements_of(graph, node), largest = LARGEST_TABLE / rows_of(graph, node);
    LOPE_TRY(lope_read_size(node, "size", 1, widest < largest ? widest : largest, &size, error));
    node->width = size * elements_of(graph, node);
    return LOPE_OK;
}

// The gain gives its entries a variance of 1.
static void lay_out(const lope_graph *graph, lope_node *node) {
    word rows = rows_of(graph, node), size = size_of(graph, node);
    node->weights = lope_parameters_extend(graph->parameters, (size_t)rows * size);
    lope_parameters_name_matrix(graph->parameters, node->name, node->weights, rows, size,
                                (size_t[]){size, 1}, sqrtf((float)(rows > size ? rows : size)));
}

static lope_embed_op embed_op(const lope_walk *walk, const lope_node *node) {
    const lope_graph *graph = walk->graph;
    return (lope_embed_op){.span = (word)lope_round_up(node->width, 16),
                           .y = node->matrix.values,
                           .y_stride = lope_row_stride(node->width),
                           .elements = elements_of(graph, node),
                           .choices = node->source.observations + leaf_of(graph, node)->offset +
                                      first_of(node),
                           .row_words = graph->observation->words,
                           .samples = node->source.samples,
                           .rows = rows_of(graph, node),
                           .size = size_of(graph, node),
                           .table = lope_parameters_of(walk) + node->weights};
}

static void forward(lope_walk *walk, const lope_node *node) {
    LOPE_ADD_OP(walk->program, LOPE_OP_EMBED, embed, embed_op(walk, node));
}

static void backward(lope_walk *walk, const lope_node *node) {
    lope_embed_op op = embed_op(walk, node);
    op.table_gradient = walk->gradient + node->weights;
    LOPE_ADD_OP(walk->program, LOPE_OP_EMBED_BACKWARD, embed, op);
}

const lope_layer_type lope_embedding_layer = {"embedding", 0,       0,       true,
                                              define,      lay_out, forward, backward};
