// Finding and making the entries of a draft.
#include "config/draft.h"

lope_given *lope_draft_given(lope_draft *draft, const char *path) {
    int index = lope_option_find(draft->algorithm, path, &(lope_option){0});
    return index >= 0 ? &draft->options[index] : &draft->absent;
}

void lope_draft_option(const lope_draft *draft, const char *path, lope_option *option) {
    lope_option_find(draft->algorithm, path, option);
    if (draft->takes_rllib_defaults)
        lope_option_take_rllib_default(draft->algorithm, option);
}

lope_status lope_draft_replace(lope_draft *draft, lope_given *given, json_t *value,
                               lope_error *error) {
    if (json_array_append_new(draft->replacements, value) != 0)
        return lope_out_of_memory(error);
    given->node = (lope_node){value, NULL, given->node.line};
    return LOPE_OK;
}

lope_given lope_given_member(const lope_given *mapping, const char *key) {
    lope_given given = {.node = lope_node_member(mapping->node, key), .layer = mapping->layer};
    if (given.node.line == 0)
        given.node.line = mapping->node.line;
    lope_format(given.key, sizeof given.key, "%s%s%s", mapping->key, *mapping->key ? "." : "", key);
    return given;
}

static bool find_node(lope_node at, const json_t *wanted, lope_node *found) {
    if (at.value == wanted) {
        *found = at;
        return true;
    }
    const char *key = NULL;
    json_t *member = NULL;
    json_object_foreach(at.value, key, member) {
        lope_node inner = lope_node_member(at, key);
        inner.line = inner.line > 0 ? inner.line : at.line;
        if (find_node(inner, wanted, found))
            return true;
    }
    for (size_t index = 0; index < json_array_size(at.value); index++) {
        lope_node item = {json_array_get(at.value, index), json_array_get(at.marks, index),
                          at.line};
        if (find_node(item, wanted, found))
            return true;
    }
    return false;
}

lope_given lope_draft_locate(const lope_draft *draft, const lope_given *given, const json_t *node) {
    lope_given found = *given;
    found.node = (lope_node){(json_t *)node, NULL, given->node.line};
    if (json_is_boolean(node) || json_is_null(node)) // Jansson has only one of each
        return found;
    // YAML's aliases put one node in several places, so the value itself is searched first.
    if (given->node.marks && find_node(given->node, node, &found.node))
        return found;
    for (size_t index = draft->layer_count; index-- > 0;) {
        if (find_node(draft->layers[index].document.root, node, &found.node)) {
            found.layer = &draft->layers[index];
            break;
        }
    }
    return found;
}
