// Each source of an experiment as a document of its own.
#include "config/draft.h"
#include "config/scalar.h"

#include <stdlib.h>
#include <string.h>

enum {
    SINGLE_SOURCES =
        9 // the file, a host's changes, and each flag that has a member of lope_sources
};

static void name_document(lope_document *document, const char *name) {
    size_t length = strlen(name), room = sizeof document->name - sizeof "...";
    const char *tail = length > room ? name + (length - room) : name;
    while (tail > name && ((unsigned char)*tail & 0xC0) == 0x80)
        tail++;
    lope_format(document->name, sizeof document->name, "%s%s", tail > name ? "..." : "", tail);
}

static lope_layer *new_layer(lope_draft *draft, const char *name) {
    lope_layer *layer = &draft->layers[draft->layer_count++];
    name_document(&layer->document, name);
    return layer;
}

static bool has_subject(const json_t *value) {
    return json_object_get(value, "run") || json_object_get(value, "command") ||
           json_object_get(value, "trainable");
}

// The name of the first experiment if the file is RLlib's mapping from names to them, else NULL.
static const char *first_named(lope_node root) {
    const char *name = NULL;
    json_t *member = NULL;
    json_object_foreach(has_subject(root.value) ? NULL : root.value, name, member) {
        bool is_whole = has_subject(member) ||
                        (json_object_get(member, "env") && json_object_get(member, "config"));
        if (is_whole && strcmp(name, "config") != 0 && lope_node_member(root, name).marks)
            return name;
    }
    return NULL;
}

static lope_status check_named(const lope_document *document, lope_error *error) {
    const char *name = NULL;
    json_t *member = NULL;
    json_object_foreach(document->root.value, name, member) {
        if (!json_is_object(member) || lope_is_one_of(name, "config stop"))
            return lope_document_fail(
                document, lope_node_member(document->root, name).line, error,
                "%s stands beside the experiment %s: indent it under that name",
                lope_show_text(name).text, lope_show_text(first_named(document->root)).text);
    }
    return LOPE_OK;
}

static lope_status choose_named(const lope_document *document, const char **name,
                                lope_error *error) {
    json_t *all = document->root.value;
    if (json_object_size(all) == 1)
        *name = json_object_iter_key(json_object_iter(all));
    if (*name && json_object_get(all, *name))
        return LOPE_OK;
    if (!*name)
        return lope_document_fail(document, 0, error,
                                  "this has %zu experiments, and only lope train takes several",
                                  json_object_size(all));
    (void)lope_document_fail(document, 0, error, "no experiment is named %s",
                             lope_show_text(*name).text);
    const char *separator = "; there are ";
    for (void *at = json_object_iter(all); at; at = json_object_iter_next(all, at)) {
        lope_extend_error(error, "%s%s", separator, lope_show_text(json_object_iter_key(at)).text);
        separator = ", ";
    }
    return LOPE_INVALID;
}

static bool add_text(lope_node mapping, const char *key, const char *text) {
    json_t *value = json_string(text);
    bool is_added = value && lope_node_add(mapping, key, (lope_node){value, NULL, mapping.line});
    json_decref(value);
    return is_added;
}

// Leaves one of a file's named experiments as the whole of the layer. As in RLlib, it lists only
// what differs from RLlib's defaults.
static lope_status unwrap(lope_layer *layer, const char *name, lope_error *error) {
    lope_document *document = &layer->document;
    if (!first_named(document->root))
        return LOPE_OK;
    LOPE_TRY(check_named(document, error));
    LOPE_TRY(choose_named(document, &name, error));
    lope_node outer = document->root, inner = lope_node_member(outer, name);
    layer->implies_defaults =
        !json_object_get(inner.value, "command") && !json_object_get(inner.value, "trainable") &&
        !json_object_get(inner.value, "defaults") && !lope_tree_get(inner.value, "config.defaults");
    bool is_whole = (json_object_get(inner.value, "name") || add_text(inner, "name", name)) &&
                    (!layer->implies_defaults || add_text(inner, "defaults", "rllib"));
    document->root = (lope_node){json_incref(inner.value), json_incref(inner.marks), inner.line};
    lope_node_release(&outer);
    return is_whole ? LOPE_OK : lope_out_of_memory(error);
}

static lope_status parse_file(lope_layer *layer, const lope_sources *sources, lope_error *error) {
    lope_document *document = &layer->document;
    name_document(document, sources->file ? sources->file : "experiment");
    layer->stored = sources->stored;
    document->is_file = true;
    if (sources->text) {
        LOPE_TRY(lope_document_parse(document, sources->text, sources->size, error));
    } else {
        LOPE_TRY(lope_document_check_depth(document, 0, sources->json, 0, error));
        document->root.value = json_deep_copy(sources->json);
        if (!document->root.value)
            return lope_out_of_memory(error);
    }
    if (json_is_object(document->root.value))
        return LOPE_OK;
    return lope_document_fail(document, document->root.line, error,
                              "the experiment is %s, but must be a mapping of keys to values, "
                              "such as \"run: PPO\"",
                              lope_node_show(document->root).text);
}

static lope_status add_file(lope_draft *draft, const lope_sources *sources, lope_error *error) {
    if (!sources->text && !sources->json)
        return LOPE_OK;
    lope_layer *layer = &draft->layers[draft->layer_count++];
    LOPE_TRY(parse_file(layer, sources, error));
    return unwrap(layer, sources->chosen, error);
}

lope_status lope_experiment_names(const lope_sources *sources, json_t **names, lope_error *error) {
    lope_layer layer = {0};
    lope_status status = sources->text ? parse_file(&layer, sources, error) : LOPE_OK;
    json_t *all =
        status == LOPE_OK && first_named(layer.document.root) ? layer.document.root.value : NULL;
    *names = json_array();
    bool is_whole = *names != NULL;
    for (void *at = json_object_iter(all); at; at = json_object_iter_next(all, at))
        is_whole =
            is_whole && json_array_append_new(*names, json_string(json_object_iter_key(at))) == 0;
    lope_node_release(&layer.document.root);
    if (status == LOPE_OK && is_whole)
        return LOPE_OK;
    json_decref(*names);
    *names = NULL;
    return status == LOPE_OK ? lope_out_of_memory(error) : status;
}

static lope_status check_encoding(const lope_document *document, const char *text,
                                  lope_error *error) {
    json_error_t problem;
    json_t *checked = json_pack_ex(&problem, 0, "s", text);
    bool is_invalid = !checked && json_error_code(&problem) == json_error_invalid_utf8;
    json_decref(checked);
    return is_invalid ? lope_document_fail(document, 0, error, "this is not UTF-8 text") : LOPE_OK;
}

// A flag whose value is taken letter for letter, so that a path needs no YAML quoting.
static lope_status add_word(lope_draft *draft, const char *flag, const char *path, const char *text,
                            lope_error *error) {
    if (!text)
        return LOPE_OK;
    lope_layer *layer = new_layer(draft, flag);
    layer->is_hardware_flag = lope_starts_with(path, "config.");
    lope_document *document = &layer->document;
    LOPE_TRY(check_encoding(document, text, error));
    document->root.value = json_string(text);
    document->root.marks = json_incref(document->root.value);
    return lope_document_nest(document, path, error);
}

static lope_status add_yaml(lope_draft *draft, const char *flag, const char *path, const char *text,
                            lope_error *error) {
    if (!text)
        return LOPE_OK;
    lope_layer *layer = new_layer(draft, flag);
    layer->amends_stop = strncmp(path, "stop.", strlen("stop.")) == 0;
    LOPE_TRY(check_encoding(&layer->document, path, error));
    LOPE_TRY(lope_document_parse(&layer->document, text, strlen(text), error));
    return lope_document_nest(&layer->document, path, error);
}

static lope_status add_setting(lope_draft *draft, const char *setting, lope_error *error) {
    char flag[sizeof(lope_shown) + 8], path[1024];
    lope_format(flag, sizeof flag, "--set %s", lope_show_text(setting).text);
    size_t length = strcspn(setting, "="), end = length;
    while (end > 0 && setting[end - 1] == ' ')
        end--;
    if (!setting[length] || !lope_format(path, sizeof path, "%.*s", (int)end, setting))
        return lope_fail(error, LOPE_INVALID, "%s: give PATH=VALUE, such as config.lr=1e-3", flag);
    return add_yaml(draft, flag, path, setting + length + 1, error);
}

lope_status lope_draft_add_layers(lope_draft *draft, const lope_sources *sources,
                                  lope_error *error) {
    draft->layers = calloc(SINGLE_SOURCES + sources->flag_count + sources->setting_count,
                           sizeof *draft->layers);
    if (!draft->layers)
        return lope_out_of_memory(error);
    LOPE_TRY(add_file(draft, sources, error));
    LOPE_TRY(add_file(draft, &(lope_sources){.file = "the new settings", .json = sources->changes},
                      error));
    LOPE_TRY(add_word(draft, "--run", "run", sources->run, error));
    LOPE_TRY(add_word(draft, "--env", "env", sources->env, error));
    LOPE_TRY(add_word(draft, "--seed", "seed", sources->seed, error));
    LOPE_TRY(add_word(draft, "--threads", "config.threads", sources->threads, error));
    LOPE_TRY(add_yaml(draft, "--config", "config", sources->config, error));
    LOPE_TRY(add_yaml(draft, "--stop", "stop", sources->stop, error));
    for (size_t index = 0; index < sources->flag_count; index++) {
        const lope_keyed_flag *flag = &sources->flags[index];
        LOPE_TRY((flag->is_word ? add_word : add_yaml)(draft, flag->name, flag->path, flag->text,
                                                       error));
    }
    for (size_t index = 0; index < sources->setting_count; index++)
        LOPE_TRY(add_setting(draft, sources->settings[index], error));
    return add_word(draft, "--device", "config.device", sources->device, error);
}
