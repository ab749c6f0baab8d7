// Walks the layers in order, so that each option is left with the last value given for it.
#include "config/draft.h"
#include "config/listing.h"

#include <string.h>

lope_given *lope_draft_given(lope_draft *draft, const char *path) {
    return &draft->options[lope_option_find(draft->algorithm, path, &(lope_option){0})];
}

// The options depend on the algorithm, so `run` comes first. A missing one is reported later.
static lope_status choose_algorithm(lope_draft *draft, lope_error *error) {
    for (size_t index = draft->layer_count; index-- > 0;) {
        const lope_layer *layer = &draft->layers[index];
        lope_given run = {lope_node_member(layer->document.root, "run"), layer, .key = "run"};
        if (!run.node.value)
            continue;
        const char *name = json_string_value(run.node.value);
        if (name && lope_algorithm_find(name, &draft->algorithm, &(lope_error){0}) == LOPE_OK)
            return LOPE_OK;
        lope_option option;
        lope_option_find(0, "run", &option);
        return lope_refuse_value(&run, lope_option_allowed(&option).text, error);
    }
    return LOPE_OK;
}

static bool is_section(const lope_draft *draft, const char *path) {
    size_t length = strlen(path);
    lope_option option;
    for (int index = 0; lope_option_at(draft->algorithm, index, &option); index++)
        if (strncmp(option.path, path, length) == 0 && option.path[length] == '.')
            return true;
    return false;
}

// Mappings merge key by key, at every depth. Null empties one.
static lope_status merge_mapping(json_t **merged, lope_given *given, lope_error *error) {
    if (!json_is_object(given->node.value) && !json_is_null(given->node.value))
        return lope_refuse_value(given, "a mapping", error);
    if (!*merged)
        *merged = json_object();
    // A copy, since YAML's aliases make parts of a document share their values.
    json_t *copy = json_deep_copy(given->node.value);
    int failed = json_is_null(copy) ? json_object_clear(*merged)
                                    : json_object_update_recursive(*merged, copy);
    json_decref(copy);
    given->node = (lope_node){*merged, NULL, given->node.line};
    return failed ? lope_out_of_memory(error) : LOPE_OK;
}

static lope_status merge_option(lope_draft *draft, int index, const lope_option *option,
                                lope_given given, lope_error *error) {
    lope_given *kept = &draft->options[index];
    // RLlib's own files are full of `lr_schedule: null` and `seed: null`.
    if (json_is_null(given.node.value) && !option->null_means &&
        (option->type == LOPE_OPTION_SEED || strcmp(given.key, option->path) != 0))
        return LOPE_OK;
    if (kept->layer == given.layer)
        return lope_refuse_repeat(&given, kept, error);
    if (option->type == LOPE_OPTION_STOP)
        return lope_draft_merge_stops(draft, &given, error);
    if (option->type == LOPE_OPTION_MAPPING)
        LOPE_TRY(merge_mapping(&draft->mappings[index], &given, error));
    const json_t *derived = json_object_get(given.layer->document.root.value, LOPE_DERIVED_KEY);
    given.derived =
        option->derivation && json_equal(json_object_get(derived, option->path), given.node.value);
    *kept = given;
    return LOPE_OK;
}

static lope_status merge_section(lope_draft *draft, const lope_given *section, lope_error *error);

static lope_status merge_key(lope_draft *draft, const lope_given *given, lope_error *error) {
    lope_option option;
    int index = lope_option_find(draft->algorithm, given->key, &option);
    if (index >= 0)
        return merge_option(draft, index, &option, *given, error);
    bool is_record = strcmp(given->key, LOPE_DERIVED_KEY) == 0;
    if (!is_record && !is_section(draft, given->key))
        return lope_refuse_key(given, draft->algorithm, error);
    if (!json_is_object(given->node.value) && !json_is_null(given->node.value))
        return lope_refuse_value(given, "a mapping of keys to values", error);
    if (json_object_get(given->node.value, "grid_search") ||
        json_object_get(given->node.value, "choice"))
        LOPE_TRY(lope_refuse_search(given, error));
    return is_record ? LOPE_OK : merge_section(draft, given, error);
}

static lope_status merge_section(lope_draft *draft, const lope_given *section, lope_error *error) {
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach(section->node.value, key, value) {
        lope_given given = {.node = lope_node_member(section->node, key), .layer = section->layer};
        lope_format(given.key, sizeof given.key, "%s%s%s", section->key, *section->key ? "." : "",
                    key);
        LOPE_TRY(merge_key(draft, &given, error));
    }
    return LOPE_OK;
}

lope_status lope_draft_merge(lope_draft *draft, lope_error *error) {
    LOPE_TRY(choose_algorithm(draft, error));
    for (size_t index = 0; index < draft->layer_count; index++) {
        const lope_layer *layer = &draft->layers[index];
        lope_given top = {.node = layer->document.root, .layer = layer};
        LOPE_TRY(merge_section(draft, &top, error));
    }
    return LOPE_OK;
}
