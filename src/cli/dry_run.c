// Checking experiments without training them, and lope train --dry-run.
#include "cli/agenda.h"

#include "base/folders.h"
#include "compute/choice.h"
#include "config/json.h"
#include "tune/plugins.h"
#include "tune/trial.h"

#include <stdlib.h>

static lope_status find_device(const lope_hardware *hardware, lope_error *error) {
    if (hardware->kind == LOPE_DEVICE_AUTO || hardware->kind == LOPE_DEVICE_CPU)
        return LOPE_OK;
    lope_survey *cards = calloc(1, sizeof *cards);
    lope_status status =
        cards ? lope_find_cards(hardware, cards, error) : lope_out_of_memory(error);
    free(cards);
    return status;
}

static lope_status find_restored(const lope_experiment *experiment, lope_error *error) {
    lope_path_kind kind = LOPE_PATH_FILE;
    if (experiment->restore)
        LOPE_TRY(lope_path_kind_of(experiment->restore, &kind, error));
    if (kind != LOPE_PATH_MISSING)
        return LOPE_OK;
    lope_set_error(error, LOPE_INVALID, "%s does not exist", experiment->restore);
    return lope_experiment_blame(experiment, "restore", error);
}

// Fails if the Python that the experiment needs, or a Python environment, is not here.
static lope_status find_python_parts(const lope_experiment *experiment,
                                     const lope_listener *listener, lope_error *error) {
    if (!lope_needs_python(experiment))
        return LOPE_OK;
    LOPE_TRY(lope_check_environment(experiment, listener, error));
    if (listener->host->envs)
        return LOPE_OK;
    return lope_fail(error, LOPE_INVALID,
                     "it needs lope's Python package: run `pip install .` in lope's source folder");
}

// A learner on one thread of this process, with one runner at most, finds a metric that does not
// exist, and an environment or a model that does not suit the algorithm.
static lope_status try_learner(const lope_experiment *experiment, const lope_listener *listener,
                               lope_error *error) {
    lope_experiment sample = *experiment; // borrows all that it points to
    lope_config *config = &sample.training.config;
    json_t *options = lope_json_copy(sample.training.options);
    sample.training.options = options;
    config->hardware = (lope_hardware){.kind = LOPE_DEVICE_CPU, .threads = 1};
    config->num_learners = 0;
    config->num_env_runners = config->num_env_runners > 0;
    config->copies = config->num_envs_per_env_runner;
    if (config->form == LOPE_STOCHASTIC && !config->is_asynchronous)
        config->steps_per_copy *= lope_runner_count(&experiment->training.config);
    lope_learner *learner = NULL;
    lope_goal goal;
    lope_status status =
        json_object_set_new(options, "num_env_runners", json_integer(config->num_env_runners)) == 0
            ? lope_prepare_learner(&sample, listener, &learner, &goal, error)
            : lope_out_of_memory(error);
    lope_learner_destroy(learner);
    json_decref(options);
    return status;
}

// `status` is that of a search for something on this machine. With a console, a failure is only a
// warning.
static lope_status excuse(lope_status status, const lope_experiment *experiment,
                          lope_console *lenient, const lope_error *error) {
    if (status == LOPE_OK || status == LOPE_MEMORY || !lenient)
        return status;
    lope_listener listener = lope_console_listener(lenient);
    lope_say(&listener, LOPE_WARNING, "%s could not run here: %s",
             experiment->name ? experiment->name : "this", error->message);
    return LOPE_OK;
}

lope_status lope_rehearse(const lope_experiment *experiment, bool may_run_elsewhere,
                          lope_console *console, lope_error *error) {
    lope_console *lenient = may_run_elsewhere ? console : NULL;
    lope_host host = *console->host;
    host.remotes = NULL;
    lope_listener silent = {.host = &host};
    if (experiment->tuning.executor != LOPE_EXECUTOR_RAY)
        LOPE_TRY(excuse(find_device(&experiment->training.config.hardware, error), experiment,
                        lenient, error));
    LOPE_TRY(excuse(find_restored(experiment, error), experiment, lenient, error));
    lope_status status = find_python_parts(experiment, &silent, error);
    if (status != LOPE_OK || experiment->tuning.user_code)
        return excuse(status, experiment, lenient, error);
    status = try_learner(experiment, &silent, error);
    return status == LOPE_ENVIRONMENT ? excuse(status, experiment, lenient, error) : status;
}

static json_t *describe(const lope_experiment *experiment) {
    return json_pack("{sI sO}", "num_trials", (json_int_t)experiment->tuning.trial_count,
                     "experiment", experiment->document);
}

static json_t *describe_all(const lope_agenda *agenda) {
    json_t *entries = json_array();
    json_int_t total = 0;
    bool is_whole = true;
    for (size_t index = 0; index < agenda->count; index++) {
        total += agenda->experiments[index].tuning.trial_count;
        is_whole =
            json_array_append_new(entries, describe(&agenda->experiments[index])) == 0 && is_whole;
    }
    json_t *all =
        is_whole ? json_pack("{sI sO}", "num_trials", total, "experiments", entries) : NULL;
    json_decref(entries);
    return all;
}

// As YAML that lope train takes: each count is a comment, and several are under their names.
static lope_status print(const lope_agenda *agenda, lope_error *error) {
    double total = 0;
    for (size_t index = 0; index < agenda->count; index++) {
        const lope_experiment *experiment = &agenda->experiments[index];
        bool is_named = agenda->count > 1;
        if (is_named)
            LOPE_TRY(
                lope_print_json_part("", json_object_get(experiment->document, "name"), 0, error));
        LOPE_TRY(lope_print_json_part(is_named ? ": " : "", experiment->document, 0, error));
        putchar('\n');
        total += (double)experiment->tuning.trial_count;
        lope_print(stdout, "# %s",
                   lope_show_plural((double)experiment->tuning.trial_count, "trial").text);
    }
    if (agenda->count > 1)
        lope_print(stdout, "# %s in %zu experiments", lope_show_plural(total, "trial").text,
                   agenda->count);
    return LOPE_OK;
}

int lope_dry_run(const lope_agenda *agenda, lope_console *console) {
    lope_error error;
    for (size_t index = 0; index < agenda->count; index++) {
        if (lope_rehearse(&agenda->experiments[index], true, console, &error) == LOPE_OK)
            continue;
        if (agenda->count > 1)
            lope_prefix_error(&error, "experiment %s: ", agenda->experiments[index].name);
        return lope_report_error(console, &error);
    }
    int exit_status = 0;
    if (console->json)
        exit_status = lope_report_output(
            console, agenda->count > 1 ? describe_all(agenda) : describe(agenda->experiments));
    else if (print(agenda, &error) != LOPE_OK)
        exit_status = lope_report_error(console, &error);
    fflush(stdout); // so that a terminal shows the warnings last
    lope_console_stop_holding(console);
    return exit_status;
}
