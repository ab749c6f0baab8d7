#include "cli/amounts.h"
#include "cli/command.h"
#include "tune/overview.h"

static const char *text_at(const json_t *object, const char *key) {
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "-";
}

static void print_details(const json_t *trial) {
    if (json_is_string(json_object_get(trial, "error")))
        lope_print(stdout, "  error       %s", text_at(trial, "error"));
    const json_t *changes = json_object_get(trial, "changes");
    for (size_t i = 0; i < json_array_size(changes); i++) {
        const json_t *change = json_array_get(changes, i);
        double iteration = json_number_value(json_object_get(change, "after_iteration"));
        lope_print(stdout, "  changed     %s from %s to %s, after iteration %s",
                   text_at(change, "key"), text_at(change, "from"), text_at(change, "to"),
                   lope_show_count(iteration).text);
    }
    lope_print(stdout, "  checkpoint  %s", text_at(trial, "checkpoint"));
    if (!json_equal(json_object_get(trial, "checkpoint"),
                    json_object_get(trial, "best_checkpoint")))
        lope_print(stdout, "  best        %s", text_at(trial, "best_checkpoint"));
}

static void print_overview(const json_t *overview) {
    lope_print(stdout, "%s on %s, in %s", text_at(overview, "run"), text_at(overview, "env"),
               text_at(overview, "dir"));
    const json_t *trials = json_object_get(overview, "trials");
    for (size_t i = 0; i < json_array_size(trials); i++) {
        const json_t *trial = json_array_get(trials, i), *last = json_object_get(trial, "last");
        lope_print(stdout, "%s: %s", text_at(trial, "id"), text_at(trial, "status"));
        if (json_is_object(last)) {
            lope_print(stdout, "  return      %s",
                       lope_show_score(lope_result_number(last, LOPE_RETURN_METRIC)).text);
            lope_print(stdout, "  trained     %s", lope_show_work(last).text);
        }
        print_details(trial);
    }
}

static int status(const lope_arguments *arguments, lope_console *console) {
    lope_listener listener = lope_console_listener(console);
    json_t *overview = NULL;
    lope_error error;
    if (lope_overview(arguments->operands[0], &listener, &overview, &error) != LOPE_OK)
        return lope_report_error(console, &error);
    if (!console->json)
        print_overview(overview);
    return lope_report_output(console, overview);
}

const lope_command lope_status_command = {
    {"status", "DIR", 1, 1, 0},
    "show how an experiment stands",
    "Shows each trial's status, latest result and checkpoints. It can be used while the "
    "experiment runs.",
    "lope status results --json",
    status};
