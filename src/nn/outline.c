#include "nn/outline.h"

#include "nn/layer.h"

lope_layer_outline lope_outline_layer(const lope_graph *graph, size_t layer) {
    const lope_node *node = &graph->nodes[layer];
    return (lope_layer_outline){.number = layer,
                                .type = node->type->name,
                                .name = node->name,
                                .fields = node->fields,
                                .input_count = node->input_count,
                                .roles = node->roles,
                                .width = node->width,
                                .activation = node->activation,
                                .frames = node->frames,
                                .channels = node->image.channels,
                                .sweep = node->sweep};
}

size_t lope_outline_input(const lope_graph *graph, size_t layer, size_t input) {
    return (size_t)(graph->nodes[layer].inputs[input].from - graph->nodes);
}

size_t lope_outline_output(const lope_graph *graph, size_t output, int *role) {
    const lope_edge *edge = &graph->edges[graph->edge_count - graph->output_count + output];
    *role = edge->roles;
    return (size_t)(edge->from - graph->nodes);
}

float lope_outline_scale(const lope_graph *graph, size_t layer, const lope_leaf *leaf) {
    return lope_feature_scale(graph, &graph->nodes[layer], leaf);
}
