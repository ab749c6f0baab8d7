// Several experiments, one after another, so that each has the whole machine.
#include "base/mpi.h"
#include "base/signals.h"
#include "base/terminal.h"
#include "cli/agenda.h"
#include "cli/standing.h"
#include "tune/folder.h"

// Under `out`, each has a folder of its name.
static lope_status place(const lope_experiment *experiment, const char **out, lope_path *folder,
                         lope_error *error) {
    if (!*out)
        return lope_choose_folder(experiment, folder, out, error);
    LOPE_TRY(lope_path_join(folder, *out, experiment->name, error));
    *out = folder->text;
    return LOPE_OK;
}

static lope_status check_one(const lope_experiment *experiment, const char *out,
                             lope_console *console, lope_error *error) {
    if (experiment->training.config.num_learners > 1 && lope_find_launcher().size > 1)
        return lope_fail(error, LOPE_INVALID,
                         "the processes that %s starts can learn only one experiment together; "
                         "choose it with --experiment-name",
                         lope_find_launcher().name);
    lope_path folder;
    bool is_taken = false;
    LOPE_TRY(place(experiment, &out, &folder, error));
    if (out)
        LOPE_TRY(lope_folder_has_experiment(out, &is_taken, error));
    if (is_taken)
        return lope_fail(error, LOPE_INVALID,
                         "%s already holds an experiment; give --out another folder, choose "
                         "another with --experiment-name, or carry on with: lope resume %s",
                         out, lope_quote_path(out).text);
    return lope_rehearse(experiment, false, console, error);
}

// What --json would print for the experiment alone.
static lope_status describe(lope_overview *overview, json_t *entry, lope_error *error) {
    json_t *summary = NULL, *trials = NULL;
    LOPE_TRY(lope_summarise_standing(overview, &summary, error));
    bool is_whole =
        json_object_set_new(entry, "dir", json_string_nocheck(overview->folder.text)) == 0;
    is_whole = json_object_update_new(entry, summary) == 0 && is_whole;
    trials = json_array();
    if (json_object_set_new(entry, "trials", trials) != 0 || !is_whole)
        return lope_out_of_memory(error);
    for (int number = 0; number < lope_listed_trials(overview); number++) {
        json_t *trial = NULL;
        LOPE_TRY(lope_overview_trial(overview, number, &trial, error));
        if (json_array_append_new(trials, trial) != 0)
            return lope_out_of_memory(error);
    }
    return LOPE_OK;
}

// Adds its entry to `entries`, and leaves the console with nothing of its own to print.
static int train_one(lope_experiment *experiment, const char *out, json_t *entries,
                     lope_console *console) {
    lope_listener listener = lope_console_listener(console);
    lope_path folder;
    lope_error error;
    json_t *entry = json_pack("{ss}", "name", experiment->name);
    lope_status status = json_array_append_new(entries, entry) == 0
                             ? place(experiment, &out, &folder, &error)
                             : lope_out_of_memory(&error);
    if (status != LOPE_OK)
        return lope_report_error(console, &error);
    console->holding = true;
    int exit_status = lope_start_and_follow(experiment, out, &listener, console);
    lope_console_stop_holding(console);
    if (console->json && console->overview)
        status = describe(console->overview, entry, &error);
    if (status == LOPE_OK && console->output && json_object_update(entry, console->output) != 0)
        status = lope_out_of_memory(&error);
    lope_overview_close(console->overview);
    console->overview = NULL;
    if (status != LOPE_OK && lope_report_error(console, &error) && exit_status == 0)
        exit_status = LOPE_EXIT_FAILED;
    json_decref(console->output);
    console->output = NULL;
    return exit_status;
}

int lope_train_in_turn(lope_agenda *agenda, const char *out, lope_console *console) {
    lope_error error;
    for (size_t index = 0; index < agenda->count; index++)
        if (check_one(&agenda->experiments[index], out, console, &error) != LOPE_OK) {
            lope_prefix_error(&error, "experiment %s: ", agenda->experiments[index].name);
            return lope_report_error(console, &error);
        }
    json_t *output = json_pack("{s[]}", "experiments");
    if (!output)
        return lope_report_output(console, NULL);
    lope_console_stop_holding(console);
    size_t failures = 0, begun = 0;
    bool is_cut_short = false;
    for (; begun < agenda->count && !lope_stop_signal(); begun++) {
        lope_experiment *experiment = &agenda->experiments[begun];
        lope_console_tell(console, "%s", "");
        lope_console_tell(console, "Experiment %zu of %zu: %s", begun + 1, agenda->count,
                          experiment->name);
        int exit_status =
            train_one(experiment, out, json_object_get(output, "experiments"), console);
        is_cut_short = exit_status >= LOPE_EXIT_SIGNAL;
        failures += exit_status != 0 && !is_cut_short;
    }
    for (size_t index = begun; index < agenda->count; index++)
        lope_console_insist(console, "Not started; to train it alone, add --experiment-name %s",
                            lope_quote_path(agenda->experiments[index].name).text);
    if (failures > 0)
        lope_console_insist(console, "%zu of %zu experiments failed.", failures, agenda->count);
    json_decref(console->output);
    console->output = output;
    if (is_cut_short || begun < agenda->count)
        return LOPE_EXIT_SIGNAL + lope_stop_signal();
    return failures > 0 ? LOPE_EXIT_FAILED : 0;
}
