#include "nn/layer.h"

#include "base/memory.h"
#include "config/show.h"

word lope_row_stride(word width) {
    word stride = (word)lope_round_up(width, 16);
    // Rows a large power of two apart would crowd into a few of the cache's sets.
    return stride > 0 && stride % 128 == 0 ? stride + 16 : stride;
}

lope_status lope_refuse_layer(const lope_node *node, lope_error *error, const char *format, ...) {
    char problem[sizeof error->message];
    va_list arguments;
    va_start(arguments, format);
    lope_format_list(problem, sizeof problem, format, arguments);
    va_end(arguments);
    return lope_fail(error, LOPE_INVALID, "the layer '%s' %s", lope_show_text(node->name).text,
                     problem);
}

lope_status lope_read_size(const lope_node *node, const char *field, word least, word most,
                           word *size, lope_error *error) {
    const json_t *value = json_object_get(node->fields, field);
    json_int_t number = json_integer_value(value);
    if (!json_is_integer(value) || number < least || number > most)
        return lope_refuse_layer(node, error, "needs %s, a whole number from %u to %u", field,
                                 least, most);
    *size = (word)number;
    return LOPE_OK;
}

double lope_read_number(const lope_node *node, const char *field, double fallback) {
    const json_t *value = json_object_get(node->fields, field);
    return json_is_number(value) ? json_number_value(value) : fallback;
}

bool lope_has_bias(const lope_node *node) {
    return !json_is_false(json_object_get(node->fields, "bias"));
}

lope_status lope_read_activation(lope_node *node, lope_error *error) {
    static const char *const names[] = {
        [LOPE_TANH] = "tanh", [LOPE_RELU] = "relu", [LOPE_GELU] = "gelu", [LOPE_LINEAR] = "linear"};
    const json_t *value = json_object_get(node->fields, "activation");
    for (word i = 0; json_is_string(value) && i < LOPE_COUNT(names); i++) {
        node->activation = i;
        if (strcmp(json_string_value(value), names[i]) == 0)
            return LOPE_OK;
    }
    return value ? lope_refuse_layer(node, error,
                                     "has the activation %s. Allowed: tanh, relu, gelu or linear",
                                     lope_show_value(value).text)
                 : LOPE_OK;
}

void lope_reserve_state(lope_graph *graph, lope_node *node, word words) {
    node->state = graph->state_words;
    node->state_words = words;
    graph->state_words += words;
}

word *lope_extend_tables(lope_graph *graph, size_t words) {
    if (!lope_make_room(&graph->tables, &graph->table_capacity, graph->table_words + words,
                        sizeof(word)))
        return NULL;
    graph->table_words += words;
    return graph->tables + graph->table_words - words;
}

lope_location lope_location_in(lope_column matrix, word width, word offset) {
    return (lope_location){LOPE_IN_MATRIX, matrix, offset, lope_row_stride(width), 0};
}

lope_move_op lope_move_into(lope_column matrix, word width, word offset, word count) {
    return (lope_move_op){.span = offset + count < width ? count
                                                         : (word)lope_round_up(width, 16) - offset,
                          .width = count,
                          .to = lope_location_in(matrix, width, offset),
                          .activation = LOPE_LINEAR,
                          .kept = LOPE_NONE};
}

void lope_pass_back(lope_walk *walk, const lope_edge *input, lope_location from) {
    if (input->matrix.kept == LOPE_NONE)
        return;
    word width = input->from->width;
    lope_move_op op = lope_move_into(input->matrix.values, width, 0, width);
    op.from = from;
    op.backward = true;
    op.activation = input->from->activation;
    op.kept = input->matrix.kept;
    LOPE_ADD_OP(walk->program, LOPE_OP_MOVE, move, op);
}
