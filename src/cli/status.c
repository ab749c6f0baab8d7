#include "base/terminal.h"
#include "cli/command.h"
#include "cli/standing.h"
#include "cli/table.h"
#include "config/show.h"

enum {
    TALLEST_TABLE = 42 // in a terminal
};

static const char *text_at(const json_t *object, const char *key) {
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "-";
}

static void print_changes(const json_t *changes, bool with_iterations) {
    for (size_t i = 0; i < json_array_size(changes); i++) {
        const json_t *change = json_array_get(changes, i);
        double iteration = json_number_value(json_object_get(change, "after_iteration"));
        lope_print(stdout, "  changed     %s from %s to %s%s%s", text_at(change, "key"),
                   text_at(change, "from"), text_at(change, "to"),
                   with_iterations ? ", after iteration " : "",
                   with_iterations ? lope_show_count(iteration).text : "");
    }
}

static void print_details(const json_t *trial) {
    if (json_is_string(json_object_get(trial, "error")))
        lope_print(stdout, "  error       %s", text_at(trial, "error"));
    print_changes(json_object_get(trial, "changes"), true);
    lope_print(stdout, "  checkpoint  %s", text_at(trial, "checkpoint"));
    if (!json_equal(json_object_get(trial, "checkpoint"),
                    json_object_get(trial, "best_checkpoint")))
        lope_print(stdout, "  best        %s", text_at(trial, "best_checkpoint"));
}

static lope_status print_single_run(lope_overview *overview, lope_error *error) {
    json_t *trial = NULL;
    LOPE_TRY(lope_overview_trial(overview, 0, &trial, error));
    const json_t *last = json_object_get(trial, "last");
    lope_print(stdout, "%s: %s", text_at(trial, "id"), text_at(trial, "status"));
    if (json_is_object(last)) {
        lope_print(stdout, "  return      %s",
                   lope_show_score(lope_result_number(last, LOPE_RETURN_METRIC)).text);
        lope_print(stdout, "  trained     %s", lope_show_work(last).text);
    }
    print_details(trial);
    json_decref(trial);
    return LOPE_OK;
}

static lope_status print_overview(lope_overview *overview, lope_error *error) {
    const lope_experiment *experiment = &overview->experiment;
    if (experiment->tuning.user_code)
        lope_print(stdout, "%s, in %s", lope_show_value(experiment->tuning.user_code).text,
                   overview->folder.text);
    else
        lope_print(stdout, "%s on %s, in %s", experiment->training.run, experiment->training.env,
                   overview->folder.text);
    if (!experiment->tuning.is_tuned)
        return print_single_run(overview, error);
    lope_print(stdout, "%s", lope_show_states(experiment, &overview->trials).text);
    json_t *changes = NULL; // the whole experiment's are stored as its first trial's
    if (overview->database)
        LOPE_TRY(lope_database_changes(overview->database, 0, &changes, error));
    print_changes(changes, false);
    json_decref(changes);
    int width = lope_stream_width(stdout);
    return lope_print_standing(stdout, overview, width, width > 0 ? TALLEST_TABLE : 0, false,
                               error);
}

static int status(const lope_arguments *arguments, lope_console *console) {
    lope_listener listener = lope_console_listener(console);
    lope_error error;
    if (lope_overview_open(arguments->operands[0], &listener, &console->overview, &error) !=
            LOPE_OK ||
        (!console->json && print_overview(console->overview, &error) != LOPE_OK))
        return lope_report_error(console, &error);
    return 0;
}

const lope_command lope_status_command = {
    {"status", "DIR", 1, 1, 0},
    "show how an experiment stands",
    "Shows each trial's status and latest result, and the best trial's checkpoint. It can be used "
    "while the experiment runs. In a terminal a long table is cut to the running and the best "
    "trials; a pipe gets it whole.",
    "lope status results --json",
    status};
