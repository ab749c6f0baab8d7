#include "tune/trial.h"

#include "base/clock.h"
#include "tune/plugins.h"
#include "tune/stored.h"
#include "tune/trainable.h"

#include <stdlib.h>
#include <string.h>

struct lope_trial {
    lope_record record;
    lope_learner *learner;
    double saving, setting_up; // seconds since the last row, for the next
};

lope_status lope_prepare_learner(const lope_experiment *experiment, const lope_listener *listener,
                                 lope_learner **learner, lope_goal *goal, lope_error *error) {
    LOPE_TRY(lope_check_environment(experiment, listener, error));
    LOPE_TRY(lope_learner_create(&experiment->training, listener, learner, error));
    lope_status status = lope_goal_make(experiment, *learner, goal, error);
    if (status != LOPE_OK) {
        lope_learner_destroy(*learner);
        *learner = NULL;
    }
    return status;
}

static void pass_on(void *context, lope_level level, const char *message) {
    const lope_trial *trial = context;
    lope_say(&trial->record.listener, level, "%s", message);
}

// The learner pauses for the timer too, so that an iteration of hours has checkpoints within it.
// One that is still being made has nothing to save.
static bool should_pause(void *context) {
    const lope_trial *trial = context;
    return lope_is_interrupted(&trial->record.listener) ||
           (trial->learner && lope_record_interval_has_passed(&trial->record));
}

lope_status lope_trial_create(const lope_experiment *experiment, const lope_listener *listener,
                              lope_trial **trial, lope_error *error) {
    lope_trial *made = calloc(1, sizeof *made);
    if (!made)
        return lope_out_of_memory(error);
    made->record.experiment = experiment;
    if (listener)
        made->record.listener = *listener;
    lope_listener relay = {made, pass_on, should_pause, made->record.listener.host};
    double start = lope_seconds();
    lope_status status =
        lope_prepare_learner(experiment, &relay, &made->learner, &made->record.goal, error);
    made->setting_up = lope_seconds() - start;
    if (status != LOPE_OK) {
        free(made);
        return status;
    }
    *trial = made;
    return LOPE_OK;
}

void lope_trial_destroy(lope_trial *trial) {
    if (!trial)
        return;
    lope_record_close(&trial->record);
    lope_learner_destroy(trial->learner);
    free(trial);
}

static lope_position position_of(const lope_trial *trial) {
    lope_progress progress = lope_learner_progress(trial->learner);
    return (lope_position){progress.iterations, progress.pending_updates};
}

static bool is_saved(const lope_trial *trial) {
    return lope_record_is_saved(&trial->record, position_of(trial));
}

static lope_status take_own(lope_trial *trial, const lope_snapshot *own, const char *path,
                            lope_error *error) {
    json_t *trained = lope_snapshot_get(own, "training");
    lope_status status = lope_experiment_fit_weights(trial->record.experiment, trained, error);
    json_decref(trained);
    if (status == LOPE_OK)
        status = lope_learner_restore(trial->learner, own, error);
    return status == LOPE_OK ? LOPE_OK : lope_prefix_error(error, "cannot resume from %s: ", path);
}

static lope_status inherit(lope_trial *trial, const lope_snapshot *own, const char *inheritance,
                           lope_error *error) {
    lope_snapshot donor = {0};
    lope_status status = lope_checkpoint_load(inheritance, &donor, error);
    if (status == LOPE_OK)
        status = lope_learner_inherit(trial->learner, &donor, own, error);
    lope_snapshot_release(&donor);
    return status == LOPE_OK ? LOPE_OK
                             : lope_prefix_error(error, "cannot inherit from %s: ", inheritance);
}

static lope_status restore_checkpoint(lope_trial *trial, const char *inheritance,
                                      lope_error *error) {
    lope_snapshot own = {0};
    lope_path path;
    lope_status status = lope_record_load(&trial->record, &own, &path, error);
    if (status == LOPE_OK)
        status = inheritance ? inherit(trial, &own, inheritance, error)
                             : take_own(trial, &own, path.text, error);
    if (own.origin && own.origin->is_damaged)
        lope_record_name_way_back(&trial->record, error);
    lope_snapshot_release(&own);
    LOPE_TRY(status);
    return lope_record_check_name(&trial->record, position_of(trial), error);
}

static lope_status start_from(lope_trial *trial, const char *path, lope_error *error) {
    lope_snapshot snapshot = {0};
    lope_path file;
    lope_status status = lope_stored_load(path, &trial->record.listener, &snapshot, &file, error);
    if (status == LOPE_OK)
        status = take_own(trial, &snapshot, file.text, error);
    lope_snapshot_release(&snapshot);
    return status == LOPE_OK ? LOPE_OK : lope_prefix_error(error, "restore: ");
}

static lope_status restore(lope_trial *trial, const lope_job *job, lope_error *error) {
    lope_record *record = &trial->record;
    double start = lope_seconds();
    record->stops_at = job->stops_at;
    LOPE_TRY(lope_record_open(record, job->folder, error));
    if (lope_shelf_latest(record->shelf))
        LOPE_TRY(restore_checkpoint(trial, lope_due_inheritance(record, job), error));
    else if (record->experiment->restore)
        LOPE_TRY(start_from(trial, record->experiment->restore, error));
    trial->setting_up += lope_seconds() - start;
    return lope_record_find_end(record, error);
}

lope_status lope_trial_restore(lope_trial *trial, const char *folder, lope_error *error) {
    return restore(trial, &(lope_job){.folder = folder}, error);
}

lope_status lope_trial_tidy(lope_trial *trial, lope_error *error) {
    return lope_shelf_tidy(trial->record.shelf, error);
}

static lope_status save_for_safety(lope_trial *trial, bool read_back, lope_error *error) {
    lope_snapshot snapshot = {0};
    lope_path path;
    double start = lope_seconds();
    lope_status status = lope_learner_capture(trial->learner, &snapshot, error);
    if (status == LOPE_OK)
        status = lope_record_save(&trial->record, &snapshot, position_of(trial),
                                  LOPE_CHECKPOINT_SAFETY, error);
    if (status == LOPE_OK && read_back && lope_trial_checkpoint(trial, &path))
        status = lope_checkpoint_verify(path.text, &snapshot, error);
    lope_snapshot_release(&snapshot);
    trial->saving += lope_seconds() - start;
    return status;
}

static json_t *params_of(const lope_training *training) {
    const char *defaults = json_string_value(json_object_get(training->document, "defaults"));
    json_t *params = json_pack("{s:s, s:s, s:I, s:s*}", "run", training->run, "env", training->env,
                               "seed", (json_int_t)training->seed, "defaults",
                               defaults && strcmp(defaults, "lope") != 0 ? defaults : NULL);
    if (json_object_update(params, (json_t *)training->options) == 0)
        return params;
    json_decref(params);
    return NULL;
}

static lope_status begin(lope_record *record, const lope_job *job, lope_error *error) {
    lope_trial *trial = (lope_trial *)record;
    LOPE_TRY(lope_record_begin(record, params_of(&record->experiment->training),
                               position_of(trial).iterations, error));
    return job->checks_storage && !is_saved(trial) ? save_for_safety(trial, true, error) : LOPE_OK;
}

lope_status lope_trial_begin(lope_trial *trial, lope_error *error) {
    return begin(&trial->record, &(lope_job){.checks_storage = true}, error);
}

static lope_status interrupted(lope_error *error) {
    return lope_fail(error, LOPE_INTERRUPTED, "interrupted");
}

static lope_status iterate(lope_trial *trial, json_t **result, lope_error *error) {
    const lope_listener *listener = &trial->record.listener;
    lope_status status = lope_is_interrupted(listener)
                             ? LOPE_INTERRUPTED
                             : lope_learner_iterate(trial->learner, result, error);
    while (status == LOPE_INTERRUPTED) {
        if (!is_saved(trial))
            LOPE_TRY(save_for_safety(trial, false, error));
        if (lope_is_interrupted(listener))
            return interrupted(error);
        status = lope_learner_iterate(trial->learner, result, error);
    }
    return status;
}

static lope_status add_timers(lope_trial *trial, json_t *result, lope_error *error) {
    json_t *timers = json_object_get(result, LOPE_TIMERS); // a callback may have replaced it
    if (json_is_object(timers) &&
        (json_object_set_new(timers, LOPE_CHECKPOINT_TIMER, json_real(trial->saving)) != 0 ||
         json_object_set_new(timers, LOPE_SETUP_TIMER, json_real(trial->setting_up)) != 0))
        return lope_out_of_memory(error);
    trial->saving = trial->setting_up = 0;
    return LOPE_OK;
}

static lope_status train(lope_record *record, bool *has_row, lope_error *error) {
    lope_trial *trial = (lope_trial *)record;
    json_t *result = NULL;
    int64_t episodes = lope_learner_progress(trial->learner).episodes;
    LOPE_TRY(iterate(trial, &result, error));
    json_decref(record->row);
    record->row = result;
    LOPE_TRY(add_timers(trial, result, error));
    record->reached = lope_goal_reached(&record->goal, result,
                                        lope_learner_progress(trial->learner).window_is_full);
    *has_row = true;
    if (lope_learner_progress(trial->learner).episodes == episodes)
        return LOPE_OK;
    return lope_goal_check_callbacks(&record->goal, record->experiment, result, &record->listener,
                                     error);
}

// The capture comes first: if it finds a NaN, no row names a checkpoint that was never written.
static lope_status conclude(lope_record *record, lope_verdict verdict, lope_error *error) {
    lope_trial *trial = (lope_trial *)record;
    lope_plan plan = lope_record_plan(record, verdict);
    lope_snapshot snapshot = {0};
    double start = lope_seconds();
    lope_status status =
        plan.saves ? lope_learner_capture(trial->learner, &snapshot, error) : LOPE_OK;
    if (status == LOPE_OK)
        status = lope_record_log(record, plan, &snapshot, error);
    lope_snapshot_release(&snapshot);
    if (plan.saves)
        trial->saving += lope_seconds() - start;
    return status;
}

lope_status lope_trial_step(lope_trial *trial, lope_error *error) {
    lope_record *record = &trial->record;
    bool has_row = false;
    LOPE_TRY(train(record, &has_row, error));
    bool stopping = !record->reached && lope_is_interrupted(&record->listener);
    LOPE_TRY(conclude(record, stopping ? LOPE_SAVE : LOPE_CONTINUE, error));
    return stopping ? interrupted(error) : LOPE_OK;
}

static lope_status open_job(const lope_job *job, const lope_listener *listener,
                            lope_record **record, lope_error *error) {
    lope_trial *trial = NULL;
    LOPE_TRY(lope_trial_create(job->experiment, listener, &trial, error));
    *record = &trial->record;
    return restore(trial, job, error);
}

static void close_job(lope_record *record) {
    lope_trial_destroy((lope_trial *)record);
}

const lope_trainable lope_algorithm_trainable = {open_job, begin, train, conclude, close_job};

const lope_rule *lope_trial_reached(const lope_trial *trial) {
    return trial->record.reached;
}

bool lope_trial_is_done(const lope_trial *trial) {
    return trial->record.reached && lope_row_says_done(trial->record.row);
}

const json_t *lope_trial_row(const lope_trial *trial) {
    return trial->record.row;
}

bool lope_trial_checkpoint(const lope_trial *trial, lope_path *path) {
    return lope_record_checkpoint(&trial->record, path);
}

const lope_learner *lope_trial_learner(const lope_trial *trial) {
    return trial->learner;
}

const lope_goal *lope_trial_goal(const lope_trial *trial) {
    return &trial->record.goal;
}
