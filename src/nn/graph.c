// Reading a graph, and deciding how it is laid out.
#include "nn/image.h"

#include "config/show.h"

#include <stdlib.h>

enum {
    MOST_NODES = 4096,
    MOST_VALUES = 1 << 28, // in and out of all layers: a pass counts a few times as many in a word
    MOST_PARAMETERS = 1 << 30,
    LONGEST_NAME = 150 // leaves room in a state entry for the longest prefix
};

static const lope_layer_type *const types[] = {
    &lope_features_layer,  &lope_dense_layer,    &lope_constant_layer,  &lope_activation_layer,
    &lope_slice_layer,     &lope_concat_layer,   &lope_add_layer,       &lope_lstm_layer,
    &lope_gru_layer,       &lope_image_layer,    &lope_flatten_layer,   &lope_unflatten_layer,
    &lope_conv_layer,      &lope_max_pool_layer, &lope_mean_pool_layer, &lope_norm_layer,
    &lope_embedding_layer, &lope_action_layer};

static lope_node *find_node(const lope_graph *graph, const char *name) {
    for (size_t i = 0; name && i < graph->node_count; i++)
        if (strcmp(graph->nodes[i].name, name) == 0)
            return &graph->nodes[i];
    return NULL;
}

static lope_status add_edge(lope_graph *graph, const json_t *name, lope_error *error) {
    lope_node *from = find_node(graph, json_string_value(name));
    if (!from)
        return lope_fail(error, LOPE_INVALID, "no layer before it is named %s",
                         name ? lope_show_value(name).text : "at all");
    graph->edges[graph->edge_count++].from = from;
    return LOPE_OK;
}

static lope_status add_node(lope_graph *graph, const json_t *fields, lope_error *error) {
    lope_node *node = &graph->nodes[graph->node_count];
    const json_t *inputs = json_object_get(fields, "inputs");
    *node = (lope_node){.fields = fields,
                        .name = json_string_value(json_object_get(fields, "name")),
                        .inputs = graph->edges + graph->edge_count,
                        .input_count = json_array_size(inputs),
                        .activation = LOPE_LINEAR};
    if (!node->name || strlen(node->name) > LONGEST_NAME || find_node(graph, node->name))
        return lope_fail(error, LOPE_INVALID,
                         "layer %zu needs a name of its own, of at most %d bytes",
                         graph->node_count, LONGEST_NAME);
    const char *type = json_string_value(json_object_get(fields, "type"));
    for (size_t i = 0; type && i < LOPE_COUNT(types); i++)
        node->type = strcmp(type, types[i]->name) == 0 ? types[i] : node->type;
    if (!node->type)
        return lope_refuse_layer(node, error, "is of a type that lope does not have");
    if (node->input_count < node->type->least_inputs || node->input_count > node->type->most_inputs)
        return lope_refuse_layer(node, error, "cannot have %zu inputs", node->input_count);
    node->learns = node->type->has_parameters;
    for (size_t i = 0; i < node->input_count; i++) {
        if (add_edge(graph, json_array_get(inputs, i), error) != LOPE_OK)
            return lope_prefix_error(error, "an input of '%s': ", lope_show_text(node->name).text);
        node->learns |= node->inputs[i].from->learns;
        node->takes_action |= node->inputs[i].from->takes_action;
    }
    graph->node_count++;
    LOPE_TRY(lope_check_images(node, error));
    return node->type->define(graph, node, error);
}

static lope_status add_nodes(lope_graph *graph, const json_t *layers, lope_error *error) {
    size_t values = 0;
    for (size_t i = 0; i < json_array_size(layers); i++) {
        const lope_node *node = &graph->nodes[i];
        LOPE_TRY(add_node(graph, json_array_get(layers, i), error));
        values += node->width;
        for (size_t input = 0; input < node->input_count; input++)
            values += node->inputs[input].from->width;
        if (values > MOST_VALUES)
            return lope_refuse_layer(node, error,
                                     "brings the model to more than %d values for one observation",
                                     MOST_VALUES);
    }
    return LOPE_OK;
}

static lope_status add_output(lope_graph *graph, const json_t *name, int role, word *width,
                              lope_error *error) {
    if (add_edge(graph, name, error) != LOPE_OK)
        return lope_prefix_error(error, "an output of the model: ");
    lope_edge *edge = &graph->edges[graph->edge_count - 1];
    if (edge->from->image.channels)
        return lope_refuse_layer(edge->from, error, "is an image, and no output: flatten it first");
    edge->roles = role;
    if ((*width += edge->from->width) > MOST_VALUES)
        return lope_fail(error, LOPE_INVALID, "the model has more than %d outputs", MOST_VALUES);
    graph->output_count++;
    return LOPE_OK;
}

// In the order of their columns.
static lope_status add_outputs(lope_graph *graph, lope_error *error) {
    const json_t *policy = json_object_get(graph->description, "policy");
    const json_t *log_std = json_object_get(graph->description, "log_std");
    const json_t *value = json_object_get(graph->description, "value");
    for (size_t i = 0; i < json_array_size(policy); i++)
        LOPE_TRY(
            add_output(graph, json_array_get(policy, i), LOPE_ACTOR, &graph->policy_width, error));
    if (value)
        LOPE_TRY(add_output(graph, value, LOPE_CRITIC, &graph->value_width, error));
    if (log_std)
        LOPE_TRY(add_output(graph, log_std, LOPE_ACTOR, &graph->log_std_width, error));
    return LOPE_OK;
}

static void use(lope_edge *edge) {
    edge->from->roles |= edge->roles;
    edge->from->uses += edge->roles != 0;
}

static lope_status trace_roles(lope_graph *graph, lope_error *error) {
    for (size_t i = graph->edge_count - graph->output_count; i < graph->edge_count; i++)
        use(&graph->edges[i]);
    for (lope_node *node = graph->nodes + graph->node_count; node-- > graph->nodes;) {
        if (node->type->has_parameters && node->roles == 0)
            return lope_refuse_layer(node, error, "leads to no output");
        graph->roles_with_state |= node->state_words ? node->roles : 0;
        for (size_t i = 0; i < node->input_count; i++) {
            node->inputs[i].roles = node->roles;
            use(&node->inputs[i]);
        }
    }
    return LOPE_OK;
}

static bool can_join(const lope_node *first, const lope_node *second) {
    return first < second && first->input_count && second->input_count &&
           first->inputs->from == second->inputs->from && first->inputs->from->learns &&
           !json_object_get(first->fields, "bias") && !json_object_get(second->fields, "bias");
}

static void find_heads(lope_graph *graph) {
    lope_node *before = NULL;
    for (size_t i = graph->edge_count - graph->output_count; i < graph->edge_count; i++) {
        lope_node *node = graph->edges[i].from;
        bool is_linear = node->type == &lope_dense_layer || node->type == &lope_constant_layer;
        if (!is_linear || node->activation != LOPE_LINEAR || node->uses > 1) {
            before = NULL;
            continue;
        }
        node->head_of = &graph->edges[i];
        node->follows_head = before && can_join(before, node);
        if (node->follows_head)
            before->next_head = node;
        before = node;
    }
}

static lope_status lay_out(lope_graph *graph, lope_error *error) {
    int roles_that_learn = 0;
    bool shares = false;
    for (const lope_node *node = graph->nodes; node < graph->nodes + graph->node_count; node++) {
        roles_that_learn |= node->learns ? node->roles : 0;
        shares |= node->learns && node->roles == (LOPE_ACTOR | LOPE_CRITIC);
    }
    graph->network_count = shares || roles_that_learn != (LOPE_ACTOR | LOPE_CRITIC) ? 1 : 2;
    for (int i = 0; i < graph->network_count; i++) {
        lope_network *network = &graph->networks[i];
        network->roles = graph->network_count == 1 ? LOPE_ACTOR | LOPE_CRITIC : LOPE_ACTOR << i;
        network->begin = (word)graph->parameters->size;
        for (lope_node *node = graph->nodes; node < graph->nodes + graph->node_count; node++) {
            if (node->type->has_parameters && (node->roles & network->roles))
                node->type->lay_out(graph, node);
            if (graph->parameters->size > MOST_PARAMETERS)
                return lope_refuse_layer(node, error, "brings the model to more than %d parameters",
                                         MOST_PARAMETERS);
        }
        network->end = (word)graph->parameters->size;
    }
    return graph->parameters->out_of_memory ? lope_out_of_memory(error) : LOPE_OK;
}

lope_status lope_graph_define(lope_graph *graph, json_t *description,
                              const lope_row_layout *observation, lope_parameters *parameters,
                              lope_error *error) {
    *graph = (lope_graph){.description = json_incref(description),
                          .observation = observation,
                          .parameters = parameters,
                          .filter = LOPE_NONE};
    const json_t *layers = json_object_get(description, "layers");
    size_t count = json_array_size(layers);
    size_t edges = json_array_size(json_object_get(description, "policy")) + 2;
    if (count < 1 || count > MOST_NODES || edges > MOST_NODES)
        return lope_fail(error, LOPE_INVALID, "the model has %zu layers. Allowed: 1 to %d", count,
                         MOST_NODES);
    for (size_t i = 0; i < count; i++)
        edges += json_array_size(json_object_get(json_array_get(layers, i), "inputs"));
    graph->nodes = calloc(count, sizeof *graph->nodes);
    graph->edges = calloc(edges, sizeof *graph->edges);
    if (!graph->nodes || !graph->edges)
        return lope_out_of_memory(error);
    LOPE_TRY(add_nodes(graph, layers, error));
    lope_reserve_frames(graph);
    LOPE_TRY(add_outputs(graph, error));
    LOPE_TRY(trace_roles(graph, error));
    find_heads(graph);
    return lay_out(graph, error);
}

void lope_graph_release(lope_graph *graph) {
    json_decref(graph->description);
    free(graph->nodes);
    free(graph->edges);
    free(graph->tables);
    *graph = (lope_graph){0};
}

void lope_graph_attach(lope_graph *graph, lope_device *device, lope_address filter) {
    graph->filter = filter;
    graph->table_address = lope_device_reserve(device, graph->table_words);
}

lope_status lope_graph_initialise(const lope_graph *graph, lope_device *device, lope_error *error) {
    if (graph->table_words == 0)
        return LOPE_OK;
    return lope_device_write(device, graph->table_address, graph->tables, graph->table_words,
                             error);
}
