// Starting, resuming and closing a tuner.
#include "tune/tuner_parts.h"

#include "base/clock.h"
#include "config/show.h"
#include "store/results.h"
#include "tune/plugins.h"
#include "tune/trial.h"

#include <math.h>
#include <stdlib.h>

void lope_tuner_close(lope_tuner *tuner) {
    if (!tuner)
        return;
    lope_executor_destroy(tuner->executor);
    lope_scheduler_destroy(tuner->scheduler);
    lope_searcher_destroy(tuner->searcher);
    lope_slots_release(&tuner->slots);
    lope_trial_list_release(&tuner->trials);
    lope_home_release(&tuner->home);
    free(tuner->waiting);
    free(tuner->point);
    free(tuner);
}

static lope_status find_in(const lope_tuner *tuner, lope_sought_metric *sought, const json_t *keys,
                           lope_error *error) {
    lope_seek_metric(sought, keys);
    if (!sought->name || sought->is_found)
        return LOPE_OK;
    *error = sought->why_not;
    return lope_experiment_blame(&tuner->home.experiment, sought->key, error);
}

// A cluster's runners and learners may be far too many for this machine, which need not have MPI.
// `options` is a copy of the training's.
static bool keep_one_of_each(lope_training *training, json_t *options) {
    lope_config *config = &training->config;
    config->num_learners = 1;
    if (config->num_env_runners == 0)
        return true;
    config->num_env_runners = 1;
    config->copies = config->num_envs_per_env_runner;
    training->options = options;
    return json_object_set_new(options, "num_env_runners", json_integer(1)) == 0;
}

// A learner for one point of the space finds, once and for all trials, a bad name or environment.
static lope_status check_with_learner(lope_tuner *tuner, lope_error *error) {
    lope_experiment sample = tuner->home.experiment; // borrows all that it points to
    sample.training.config.hardware = (lope_hardware){.kind = LOPE_DEVICE_CPU, .threads = 1};
    lope_learner *learner = NULL;
    lope_goal goal;
    json_t *keys = NULL;
    lope_host host = *lope_host_of(&tuner->home.listener);
    host.remotes = NULL;
    lope_listener silent = {.host = &host};
    json_t *options = json_copy((json_t *)sample.training.options);
    lope_status status =
        options && (!lope_is_on_cluster(tuner) || keep_one_of_each(&sample.training, options))
            ? lope_prepare_learner(&sample, &silent, &learner, &goal, error)
            : lope_out_of_memory(error);
    if (status == LOPE_OK)
        status = lope_learner_result_keys(learner, &keys, error);
    lope_learner_destroy(learner);
    json_decref(options);
    if (status == LOPE_OK && !tuner->home.experiment.training.config.callbacks)
        status = find_in(tuner, &tuner->score, keys, error);
    if (status == LOPE_OK && !tuner->home.experiment.training.config.callbacks)
        status = find_in(tuner, &tuner->time, keys, error);
    json_decref(keys);
    return status;
}

static void summarise(lope_tuner *tuner) {
    static const char *const schedulers[] = {[LOPE_SCHEDULER_FIFO] = "",
                                             [LOPE_SCHEDULER_ASHA] = " with ASHA",
                                             [LOPE_SCHEDULER_MEDIAN] = " with median stopping",
                                             [LOPE_SCHEDULER_PBT] = " with PBT"};
    const lope_experiment *experiment = &tuner->home.experiment;
    const lope_tuning *tuning = &experiment->tuning;
    static const char *const searchers[] = {[LOPE_SEARCH_RANDOM] = "random",
                                            [LOPE_SEARCH_TPE] = "TPE",
                                            [LOPE_SEARCH_HOSTED] = "Python"};
    const char *search = lope_holds_computed(tuning->space.tree) ? "random"
                         : tuning->space.count == 0              ? "no"
                                                                 : "grid";
    for (int i = 0; i < tuning->space.count; i++)
        if (tuning->space.dimensions[i].kind != LOPE_GRID)
            search = searchers[tuning->search.kind];
    char subject[200];
    if (tuning->user_code)
        lope_format(subject, sizeof subject, "%s", lope_show_value(tuning->user_code).text);
    else
        lope_format(subject, sizeof subject, "%s on %s", experiment->training.run,
                    json_is_string(json_object_get(experiment->document, "env"))
                        ? lope_show_text(experiment->training.env).text
                        : "several environments");
    lope_format(tuner->summary, sizeof tuner->summary, "%lld trial%s of %s, %s search%s, %s",
                (long long)tuning->trial_count, tuning->trial_count == 1 ? "" : "s", subject,
                search, schedulers[tuning->scheduler.kind], tuner->slots.description);
}

// Finds every mistake that can be found before a trial runs. Touches no file.
static lope_status assemble(lope_tuner *tuner, const char *const *worker, lope_error *error) {
    const lope_experiment *experiment = &tuner->home.experiment;
    const lope_tuning *tuning = &experiment->tuning;
    tuner->clock_origin = lope_seconds();
    tuner->score = (lope_sought_metric){.name = experiment->metric, .key = "metric"};
    if (tuning->scheduler.kind != LOPE_SCHEDULER_FIFO)
        tuner->time =
            (lope_sought_metric){.name = tuning->scheduler.time_attr, .key = "scheduler.time_attr"};
    LOPE_TRY(lope_host_terms(&tuner->home.listener, experiment, &tuner->terms, error));
    if (!lope_is_on_cluster(tuner))
        LOPE_TRY(lope_slots_make(experiment, &tuner->terms, &tuner->slots, error));
    LOPE_TRY(lope_executor_create(worker, tuning->report_timeout_s, &tuner->executor, error));
    LOPE_TRY(lope_tuner_send_objects(tuner, error));
    if (!tuning->user_code)
        LOPE_TRY(check_with_learner(tuner, error));
    if (lope_is_on_cluster(tuner))
        LOPE_TRY(lope_slots_make_on_cluster(experiment, tuner->home.listener.host, tuner->executor,
                                            &tuner->slots, error));
    summarise(tuner);
    tuner->point = calloc((size_t)tuning->space.count + 1, sizeof *tuner->point);
    if (!tuner->point)
        return lope_out_of_memory(error);
    uint64_t seed = experiment->training.seed;
    LOPE_TRY(lope_searcher_create(&tuning->search, &tuning->space, seed, &tuner->searcher, error));
    if (tuning->search.kind == LOPE_SEARCH_HOSTED)
        LOPE_TRY(
            lope_searcher_use_host(tuner->searcher, tuner->home.listener.host, experiment, error));
    return lope_scheduler_create(&tuning->scheduler, seed, &tuner->scheduler, error);
}

static lope_tuner *allocate(const lope_listener *listener) {
    lope_tuner *tuner = calloc(1, sizeof *tuner);
    if (tuner && listener)
        tuner->home.listener = *listener;
    return tuner;
}

static lope_status start(lope_tuner *tuner, const char *out, const char *const *worker,
                         lope_error *error) {
    LOPE_TRY(lope_anchor_plugin(&tuner->home.experiment, error));
    LOPE_TRY(assemble(tuner, worker, error));
    LOPE_TRY(lope_home_make(&tuner->home, out, error));
    return lope_ledger_open(tuner->home.database, error);
}

lope_status lope_tuner_start(lope_experiment *experiment, const char *out,
                             const char *const *worker, const lope_listener *listener,
                             lope_tuner **tuner, lope_error *error) {
    lope_tuner *made = allocate(listener);
    if (!made) {
        lope_experiment_release(experiment);
        return lope_out_of_memory(error);
    }
    made->home.experiment = *experiment;
    *experiment = (lope_experiment){0};
    lope_status status = start(made, out, worker, error);
    if (status == LOPE_OK)
        *tuner = made;
    else
        lope_tuner_close(made);
    return status;
}

static lope_status restore_scheduler(lope_tuner *tuner, lope_error *error) {
    for (int trial = 0; trial < (int)tuner->trials.count; trial++) {
        json_t *point = NULL, *notes = NULL;
        lope_status status =
            lope_ledger_history(tuner->home.database, trial, &point, &notes, error);
        if (status == LOPE_OK)
            status = lope_scheduler_add(tuner->scheduler, notes, error);
        json_decref(point);
        json_decref(notes);
        LOPE_TRY(status);
    }
    return LOPE_OK;
}

static bool changes_key(const json_t *changes, const char *start) {
    for (size_t i = 0; i < json_array_size(changes); i++)
        if (lope_starts_with(json_string_value(json_object_get(json_array_get(changes, i), "key")),
                             start))
            return true;
    return false;
}

// Whether ASHA, asked about a trial's last row again, lets it go on.
static lope_status asha_allows(lope_tuner *tuner, int trial, bool *allows, lope_error *error) {
    lope_path folder;
    json_t *row = NULL;
    LOPE_TRY(lope_tuner_trial_folder(tuner, trial, &folder, error));
    LOPE_TRY(lope_results_last(folder.text, &row, error));
    if (row)
        lope_seek_metric(&tuner->time, row);
    double time = tuner->time.is_found ? lope_metric_value(&tuner->time.metric, row) : NAN;
    json_decref(row);
    lope_verdict verdict = LOPE_CONTINUE;
    if (!isnan(time))
        LOPE_TRY(lope_scheduler_report(tuner->scheduler, trial, time,
                                       lope_ranked(tuner, tuner->trials.records[trial].score),
                                       &verdict, error));
    *allows = verdict == LOPE_CONTINUE;
    return LOPE_OK;
}

// Whether the changes let a trial that had ended go further.
static lope_status is_extended(lope_tuner *tuner, int trial, const json_t *changes, bool *extended,
                               lope_error *error) {
    const lope_trial_record *record = &tuner->trials.records[trial];
    *extended = changes_key(changes, "scheduler.max_t") ||
                (record->state == LOPE_TRIAL_FINISHED && changes_key(changes, "stop"));
    bool is_asha = lope_tuning_of(tuner)->scheduler.kind == LOPE_SCHEDULER_ASHA;
    return *extended && is_asha ? asha_allows(tuner, trial, extended, error) : LOPE_OK;
}

static lope_status restore_trial(lope_tuner *tuner, int trial, const json_t *changes,
                                 lope_error *error) {
    lope_trial_record *record = &tuner->trials.records[trial];
    // A single run kept no score, so it is asked for its last row.
    bool was_single_run = !record->parameters, extended = false;
    if (!was_single_run &&
        (record->state == LOPE_TRIAL_STOPPED || record->state == LOPE_TRIAL_FINISHED)) {
        LOPE_TRY(is_extended(tuner, trial, changes, &extended, error));
        if (!extended)
            return lope_tuner_retire(tuner, trial, error);
        record->stops_at = 0;
    }
    if (was_single_run && !(record->parameters = lope_copy_text("{}")))
        return lope_out_of_memory(error);
    if (record->state == LOPE_TRIAL_FAILED && tuner->terms.leaves_failed)
        return lope_tuner_retire(tuner, trial, error);
    if (record->state == LOPE_TRIAL_FAILED)
        record->failures = 0;
    bool is_paused = record->state == LOPE_TRIAL_PAUSED;
    return lope_tuner_queue(tuner, trial, is_paused ? LOPE_TRIAL_PAUSED : LOPE_TRIAL_PENDING,
                            error);
}

// Without the database, only trials whose parameters follow from their numbers can be found again.
static lope_status make_database_again(lope_tuner *tuner, lope_error *error) {
    const lope_tuning *tuning = lope_tuning_of(tuner);
    lope_path first;
    lope_path_kind kind = LOPE_PATH_MISSING;
    LOPE_TRY(lope_tuner_trial_folder(tuner, 0, &first, error));
    LOPE_TRY(lope_path_kind_of(first.text, &kind, error));
    if (kind != LOPE_PATH_MISSING && (tuning->search.kind != LOPE_SEARCH_RANDOM ||
                                      tuning->scheduler.kind != LOPE_SCHEDULER_FIFO))
        return lope_fail(error, LOPE_INVALID,
                         "%s has lost its " LOPE_DATABASE_FILE
                         ", which held the history of its searcher and "
                         "scheduler, so it cannot be resumed; each trial's checkpoints still open",
                         tuner->home.folder.text);
    return lope_home_make_database(&tuner->home, error);
}

// The database holds each trial's tuned values, and these may name code as experiment.json may.
static lope_status require_trust_in_trials(const lope_tuner *tuner, const lope_sources *amendments,
                                           bool trust, lope_error *error) {
    lope_experiment tuned = tuner->home.experiment; // borrowed
    lope_status status = LOPE_OK;
    for (size_t trial = 0; trial < tuner->trials.count && status == LOPE_OK; trial++) {
        const char *text = tuner->trials.records[trial].parameters;
        json_error_t problem;
        tuned.document = json_loads(text ? text : "{}", 0, &problem);
        if (tuned.document) // damage is reported when the trial starts
            status = lope_require_trust(&tuned, NULL, amendments, trust, error);
        else if (json_error_code(&problem) == json_error_out_of_memory)
            status = lope_out_of_memory(error);
        json_decref(tuned.document);
    }
    return status;
}

static lope_status carry_on(lope_tuner *tuner, const lope_sources *amendments, bool trust,
                            const json_t *changes, lope_error *error) {
    lope_home *home = &tuner->home;
    if (!home->database)
        LOPE_TRY(make_database_again(tuner, error));
    double seconds = 0;
    LOPE_TRY(lope_ledger_seconds(home->database, &seconds, error));
    tuner->clock_origin -= seconds;
    LOPE_TRY(lope_database_trials(home->database, &tuner->trials, error));
    LOPE_TRY(require_trust_in_trials(tuner, amendments, trust, error));
    LOPE_TRY(restore_scheduler(tuner, error));
    if (home->experiment.tuning.trial_count < (int64_t)tuner->trials.count) { // none is taken back
        home->experiment.tuning.trial_count = (int64_t)tuner->trials.count;
        summarise(tuner);
    }

    // Nothing has been changed so far. Trials are marked as unfinished before the new goal is
    // stored.
    LOPE_TRY(lope_ledger_open(home->database, error));
    const lope_scheduler_config *scheduler = &home->experiment.tuning.scheduler;
    if (scheduler->kind == LOPE_SCHEDULER_ASHA && changes_key(changes, "stop") &&
        !changes_key(changes, "scheduler.max_t"))
        lope_say(&home->listener, LOPE_NOTE,
                 "ASHA still ends every trial at %g; --set scheduler.max_t=T raises that",
                 scheduler->max_t);
    for (int trial = 0; trial < (int)tuner->trials.count; trial++)
        LOPE_TRY(restore_trial(tuner, trial, changes, error));
    LOPE_TRY(lope_tuner_commit(tuner, LOPE_SURVIVES_POWER_CUT, error));
    LOPE_TRY(lope_home_store_changes(home, 0, changes, error));
    return scheduler->kind == LOPE_SCHEDULER_PBT ? lope_tuner_tidy_clones(tuner, error) : LOPE_OK;
}

lope_status lope_tuner_resume(const char *folder, const lope_sources *amendments, bool trust,
                              const char *const *worker, const lope_listener *listener,
                              lope_tuner **tuner, lope_error *error) {
    lope_tuner *made = allocate(listener);
    if (!made)
        return lope_out_of_memory(error);
    json_t *changes = NULL;
    lope_status status = lope_home_reopen(&made->home, folder, amendments, trust, &changes, error);
    if (status == LOPE_OK)
        status = assemble(made, worker, error);
    if (status == LOPE_OK)
        status = carry_on(made, amendments, trust, changes, error);
    json_decref(changes);
    if (status == LOPE_OK)
        *tuner = made;
    else
        lope_tuner_close(made);
    return status;
}

bool lope_tuner_is_done(const lope_tuner *tuner) {
    return tuner->phase == LOPE_TUNED;
}

const char *lope_tuner_summary(const lope_tuner *tuner) {
    return tuner->summary;
}

const char *lope_tuner_folder(const lope_tuner *tuner) {
    return tuner->home.folder.text;
}

const lope_experiment *lope_tuner_experiment(const lope_tuner *tuner) {
    return &tuner->home.experiment;
}

const lope_trial_list *lope_tuner_trials(const lope_tuner *tuner) {
    return &tuner->trials;
}
