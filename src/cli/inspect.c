#include "cli/amounts.h"
#include "cli/command.h"
#include "store/chunks.h"
#include "store/json_text.h"
#include "store/safetensors.h"
#include "tune/stored.h"

#include <string.h>

static json_t *describe_tensor(const lope_tensor *tensor) {
    json_t *shape = json_array();
    bool whole = true;
    for (int axis = 0; axis < tensor->shape.rank; axis++)
        whole = whole && json_array_append_new(
                             shape, json_integer((json_int_t)tensor->shape.sizes[axis])) == 0;
    json_t *described = json_pack("{s:s, s:s, s:O}", "name", tensor->name, "dtype",
                                  lope_dtype_name(tensor->dtype), "shape", whole ? shape : NULL);
    json_decref(shape);
    return described;
}

// {"file", each key of the metadata, "tensors"}, or NULL if memory ran out.
static json_t *describe(const lope_snapshot *snapshot, const char *file) {
    json_t *described = json_pack("{s:n}", "file"), *tensors = json_array(), *text = NULL;
    const char *key = NULL;
    bool whole = true;
    json_object_foreach(snapshot->metadata, key, text) {
        json_t *value = lope_snapshot_get(snapshot, key);
        whole =
            json_object_set_new(described, key, value ? value : json_incref(text)) == 0 && whole;
    }
    for (size_t i = 0; i < snapshot->count; i++)
        whole =
            whole && json_array_append_new(tensors, describe_tensor(&snapshot->tensors[i])) == 0;
    whole = json_object_set_new(described, "tensors", tensors) == 0 && whole;
    if (whole && json_object_set_new(described, "file", json_string_nocheck(file)) == 0)
        return described;
    json_decref(described);
    return NULL;
}

static void print_tree(const char *key, const json_t *value, int indent) {
    if (json_object_size(value) > 0) {
        lope_print(stdout, "%*s%s:", indent, "", key);
        const char *inner = NULL;
        json_t *member = NULL;
        json_object_foreach((json_t *)value, inner, member) {
            print_tree(inner, member, indent + 2);
        }
        return;
    }
    lope_buffer text = {0};
    if (json_is_string(value))
        lope_buffer_add_text(&text, json_string_value(value));
    else
        lope_buffer_add_json(&text, value, LOPE_JSON_RESULT);
    lope_buffer_add_byte(&text, '\0');
    lope_print(stdout, "%*s%s: %s", indent, "", key, text.failed ? "..." : text.data);
    lope_buffer_release(&text);
}

static void print_tensors(const lope_snapshot *snapshot, bool is_whole) {
    size_t widest = 0, bytes = 0;
    for (size_t i = 0; i < snapshot->count; i++) {
        const lope_tensor *tensor = &snapshot->tensors[i];
        widest = strlen(tensor->name) > widest ? strlen(tensor->name) : widest;
        bytes += lope_shape_elements(tensor->shape) * lope_dtype_size(tensor->dtype);
    }
    lope_print(stdout, "tensors:");
    for (size_t i = 0; i < snapshot->count; i++) {
        const lope_tensor *tensor = &snapshot->tensors[i];
        char shape[LOPE_MAX_RANK * 24] = "";
        for (int axis = 0; axis < tensor->shape.rank; axis++) {
            size_t used = strlen(shape);
            lope_format(shape + used, sizeof shape - used, "%s%zu", axis > 0 ? ", " : "",
                        tensor->shape.sizes[axis]);
        }
        lope_print(stdout, "  %-*s  %-3s  [%s]", (int)widest, tensor->name,
                   lope_dtype_name(tensor->dtype), shape);
    }
    lope_print(stdout, "%s, %s; %s", lope_show_plural((double)snapshot->count, "tensor").text,
               lope_format_size((double)bytes).text,
               is_whole ? "the checksums match" : "these are sound, but the replay buffer is not");
}

static int inspect(const lope_arguments *arguments, lope_console *console) {
    lope_listener listener = lope_console_listener(console);
    lope_snapshot snapshot = {0};
    lope_path file;
    lope_error error;
    console->holding = true;
    if (lope_stored_load(arguments->operands[0], &listener, &snapshot, &file, &error) != LOPE_OK)
        return lope_report_error(console, &error);
    lope_console_stop_holding(console);
    bool is_whole = lope_verify_chunks(&snapshot, &error) == LOPE_OK;
    if (!is_whole) // it can still act, and be evaluated
        lope_say(&listener, LOPE_WARNING, "%s", error.message);
    lope_path absolute = file;
    lope_path_absolute(&absolute, file.text, &error); // if it cannot be had, the other will do
    json_t *described = describe(&snapshot, absolute.text), *value = NULL;
    if (described && !console->json) {
        const char *key = NULL;
        json_object_foreach(described, key, value) {
            if (strcmp(key, "tensors") != 0)
                print_tree(key, value, 0);
        }
        print_tensors(&snapshot, is_whole);
    }
    lope_snapshot_release(&snapshot);
    return lope_report_output(console, described);
}

const lope_command lope_inspect_command = {
    {"inspect", "PATH", 1, 1, 0},
    "show what a checkpoint holds, and verify it",
    "Verifies a checkpoint's checksums, and shows its settings, spaces, progress and tensors. It "
    "loads no plugin. PATH is as for lope evaluate.",
    "lope inspect results/t0000/checkpoint_000020",
    inspect};
