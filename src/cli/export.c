#include "export/export.h"
#include "cli/command.h"
#include "cli/handover.h"
#include "cli/untrained.h"
#include "config/show.h"
#include "tune/stored.h"

#include <string.h>

// Makes sure that the model can be made, and may be. Nothing else that the run names is loaded.
static lope_status admit_module(const char *name, const lope_training *training, bool trust,
                                lope_console *console, lope_error *error) {
    if (lope_starts_with(name, "<python ") || !strchr(name, ':'))
        return lope_fail(error, LOPE_INVALID,
                         "the model %s runs in PyTorch, and a checkpoint holds no code: export it "
                         "from Python, with lope.Policy.load(PATH, custom_model=YourModel)"
                         ".export_model(DIR)",
                         lope_show_text(name).text);
    if (!trust)
        return lope_fail(error, LOPE_INVALID,
                         "this run names %s as its custom_model, and importing that module runs "
                         "its code; if you trust it, add --trust",
                         lope_show_text(name).text);
    return lope_hand_over_if_needed(&(lope_experiment){.document = training->document}, NULL,
                                    console, error);
}

static lope_status write_policy(lope_export_request request, bool trust, lope_console *console,
                                json_t **summary, lope_error *error) {
    json_t *module = NULL;
    LOPE_TRY(lope_export_module(&request, &module, error));
    lope_status status =
        module ? admit_module(json_string_value(module), request.training, trust, console, error)
               : LOPE_OK;
    json_decref(module);
    return status == LOPE_OK ? lope_export(&request, summary, error) : status;
}

static lope_status export_stored(const lope_arguments *arguments, lope_console *console,
                                 lope_snapshot *snapshot, json_t **summary, lope_error *error) {
    const char *onnx = arguments->values[LOPE_FLAG_ONNX], *source = arguments->values[LOPE_FLAG_C];
    if (!onnx == !source)
        return lope_fail(error, LOPE_INVALID, "give either --onnx FILE or --c FILE%s",
                         onnx ? ", and not both" : "");
    lope_listener listener = lope_console_listener(console);
    lope_path checkpoint, file;
    LOPE_TRY(lope_stored_load(arguments->operands[0], &listener, snapshot, &checkpoint, error));
    json_t *stored = lope_snapshot_get(snapshot, "training");
    lope_training training;
    lope_status status = stored ? lope_training_from_json(stored, checkpoint.text, &training, error)
                                : lope_fail(error, LOPE_INVALID, "%s holds no algorithm's settings",
                                            checkpoint.text);
    json_decref(stored);
    LOPE_TRY(status);
    lope_export_request request = {.training = &training,
                                   .snapshot = snapshot,
                                   .policy = arguments->values[LOPE_FLAG_POLICY],
                                   .format = onnx ? LOPE_EXPORT_ONNX : LOPE_EXPORT_C,
                                   .file = onnx ? onnx : source,
                                   .listener = &listener};
    status =
        write_policy(request, arguments->values[LOPE_FLAG_TRUST] != NULL, console, summary, error);
    if (status == LOPE_OK)
        lope_console_tell(console, "%s on %s, from %s", training.run, training.env,
                          checkpoint.text);
    lope_training_release(&training);
    LOPE_TRY(status);
    lope_warn_if_untrained(snapshot, checkpoint.text, &listener);
    LOPE_TRY(lope_path_absolute(&file, request.file, error));
    LOPE_TRY(lope_path_absolute(&checkpoint, checkpoint.text, error));
    bool failed = json_object_set_new(*summary, "file", json_string_nocheck(file.text)) ||
                  json_object_set_new(*summary, "checkpoint", json_string_nocheck(checkpoint.text));
    return failed ? lope_out_of_memory(error) : LOPE_OK;
}

static void print_ports(const char *label, const json_t *ports, bool has_batch) {
    for (size_t i = 0; i < json_array_size(ports); i++) {
        const json_t *port = json_array_get(ports, i), *sizes = json_object_get(port, "shape");
        char shape[128];
        lope_format(shape, sizeof shape, "%s", has_batch ? "batch" : "");
        for (size_t axis = 0; axis < json_array_size(sizes); axis++) {
            size_t used = strlen(shape);
            lope_format(shape + used, sizeof shape - used, "%s%" JSON_INTEGER_FORMAT,
                        used ? ", " : "", json_integer_value(json_array_get(sizes, axis)));
        }
        lope_print(stdout, "  %-4s%s: %s [%s]", label,
                   json_string_value(json_object_get(port, "name")),
                   json_string_value(json_object_get(port, "dtype")), shape);
    }
}

static int export_policy(const lope_arguments *arguments, lope_console *console) {
    lope_snapshot snapshot = {0};
    json_t *summary = NULL;
    lope_error error;
    console->holding = true;
    lope_status status = export_stored(arguments, console, &snapshot, &summary, &error);
    lope_snapshot_release(&snapshot);
    if (status != LOPE_OK) {
        json_decref(summary);
        return lope_report_error(console, &error);
    }
    lope_console_stop_holding(console);
    const char *onnx = arguments->values[LOPE_FLAG_ONNX];
    if (!console->json) {
        lope_print(stdout, "wrote %s (%s)", onnx ? onnx : arguments->values[LOPE_FLAG_C],
                   lope_format_size(json_number_value(json_object_get(summary, "bytes"))).text);
        print_ports("in", json_object_get(summary, "inputs"), onnx != NULL);
        print_ports("out", json_object_get(summary, "outputs"), onnx != NULL);
    }
    return lope_report_output(console, summary);
}

const lope_command lope_export_command = {
    {"export", "PATH", 1, 1,
     LOPE_TAKES(ONNX) | LOPE_TAKES(C) | LOPE_TAKES(POLICY) | LOPE_TAKES(TRUST)},
    "write a trained policy as ONNX or as C source",
    "Writes one file that takes raw observations and gives the environment's actions, with the "
    "observation filter, the action mask and any memory inside it. It needs no environment. PATH "
    "is as for lope evaluate.",
    "lope export results --onnx policy.onnx",
    export_policy};
