// Each source of an experiment as a document of its own.
#include "config/draft.h"

#include <stdlib.h>
#include <string.h>

enum {
    SINGLE_SOURCES = 9 // the file, a host's changes, and every flag but --set
};

static lope_layer *new_layer(lope_draft *draft, const char *name) {
    lope_layer *layer = &draft->layers[draft->layer_count++];
    char *kept = layer->document.name;
    size_t length = strlen(name), room = sizeof layer->document.name - sizeof "...";
    const char *tail = length > room ? name + (length - room) : name;
    while (tail > name && ((unsigned char)*tail & 0xC0) == 0x80)
        tail++;
    lope_format(kept, sizeof layer->document.name, "%s%s", tail > name ? "..." : "", tail);
    return layer;
}

static bool is_experiment(const json_t *value) {
    return json_object_get(value, "run") || json_object_get(value, "command") ||
           json_object_get(value, "trainable");
}

// RLlib's example files put the whole experiment under its name.
static lope_status unwrap(lope_document *document, lope_error *error) {
    lope_node outer = document->root;
    const char *name = json_object_iter_key(json_object_iter(outer.value));
    lope_node inner = lope_node_member(outer, name ? name : "");
    if (!name || strcmp(name, "config") == 0 || !is_experiment(inner.value) || !inner.marks ||
        is_experiment(outer.value))
        return LOPE_OK;
    if (json_object_size(outer.value) > 1)
        return lope_document_fail(document, inner.line, error,
                                  "%s is a whole experiment, so it must be alone in its file",
                                  lope_show_text(name).text);
    json_t *text = json_string(name);
    bool named = json_object_get(inner.value, "name") ||
                 (text && lope_node_add(inner, "name", (lope_node){text, NULL, inner.line}));
    json_decref(text);
    document->root = (lope_node){json_incref(inner.value), json_incref(inner.marks), inner.line};
    lope_node_release(&outer);
    return named ? LOPE_OK : lope_out_of_memory(error);
}

static lope_status add_file(lope_draft *draft, const lope_sources *sources, lope_error *error) {
    if (!sources->text && !sources->json)
        return LOPE_OK;
    lope_layer *layer = new_layer(draft, sources->file ? sources->file : "experiment");
    lope_document *document = &layer->document;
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
    if (!json_is_object(document->root.value))
        return lope_document_fail(document, document->root.line, error,
                                  "the experiment is %s, but must be a mapping of keys to values, "
                                  "such as \"run: PPO\"",
                                  lope_node_show(document->root).text);
    return unwrap(document, error);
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
    draft->layers = calloc(SINGLE_SOURCES + sources->setting_count, sizeof *draft->layers);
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
    for (size_t index = 0; index < sources->setting_count; index++)
        LOPE_TRY(add_setting(draft, sources->settings[index], error));
    return add_word(draft, "--device", "config.device", sources->device, error);
}
