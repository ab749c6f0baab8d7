#include "config/draft.h"

#include <string.h>

typedef struct part {
    char key[64];
    const char *rest; // NULL after the last
} part;

static part first_part(const char *path) {
    part first;
    size_t length = strcspn(path, ".");
    size_t kept = length < sizeof first.key ? length : sizeof first.key - 1;
    memcpy(first.key, path, kept);
    first.key[kept] = '\0';
    first.rest = path[length] ? path + length + 1 : NULL;
    return first;
}

json_t *lope_tree_get(const json_t *tree, const char *path) {
    part first = first_part(path);
    json_t *member = json_object_get(tree, first.key);
    return first.rest ? lope_tree_get(member, first.rest) : member;
}

lope_status lope_tree_put(json_t *tree, const char *path, json_t *value, lope_error *error) {
    part first = first_part(path);
    if (!first.rest)
        return json_object_set_new(tree, first.key, value) ? lope_out_of_memory(error) : LOPE_OK;
    if (!json_object_get(tree, first.key)) // a failure shows in the last step
        (void)json_object_set_new(tree, first.key, json_object());
    return lope_tree_put(json_object_get(tree, first.key), first.rest, value, error);
}

bool lope_is_branch(const json_t *node) {
    return json_is_object(node) && !lope_space_keyword(node);
}

bool lope_tree_merge(json_t **target, const json_t *source) {
    if (!lope_is_branch(source) || !lope_is_branch(*target)) {
        json_decref(*target);
        *target = lope_is_branch(source) ? json_object() : json_incref((json_t *)source);
        if (!*target || !lope_is_branch(source))
            return *target != NULL;
    }
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach((json_t *)source, key, value) {
        json_t *member = json_incref(json_object_get(*target, key));
        bool merged = lope_tree_merge(&member, value);
        if (json_object_set_new_nocheck(*target, key, member) || !merged)
            return false;
    }
    return true;
}

lope_status lope_note_origin(lope_experiment *experiment, const char *key, const lope_given *given,
                             lope_error *error) {
    if (json_object_get(experiment->origins, key)) // a trial has its experiment's
        return LOPE_OK;
    char origin[sizeof(lope_place) + sizeof(lope_shown) + 2];
    lope_format(origin, sizeof origin, "%s: %s",
                lope_document_place(&given->layer->document, given->node.line).text,
                lope_show_text(given->key).text);
    // A file's name need not be UTF-8, but these go to workers as JSON.
    json_t *text = json_string(origin);
    for (char *byte = origin; !text && *byte; byte++)
        if (*byte & 0x80)
            *byte = '?';
    if (json_object_set_new(experiment->origins, key, text ? text : json_string(origin)))
        return lope_out_of_memory(error);
    return LOPE_OK;
}
