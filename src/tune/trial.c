#include "tune/trial.h"

#include "base/clock.h"
#include "store/logs.h"
#include "store/results.h"
#include "store/shelf.h"
#include "tune/plugins.h"

#include <stdlib.h>

struct lope_trial {
    const lope_experiment *experiment;
    lope_listener listener;
    lope_learner *learner;
    lope_goal goal;
    lope_path folder;
    json_t *id;
    lope_shelf *shelf;
    lope_logs *logs;
    json_t *row;
    const lope_rule *reached;
    double saved_at; // lope_seconds() at the last checkpoint
};

lope_status lope_prepare_learner(const lope_experiment *experiment, const lope_listener *listener,
                                 lope_learner **learner, lope_goal *goal, lope_error *error) {
    LOPE_TRY(lope_check_environment(experiment, error));
    LOPE_TRY(lope_learner_create(&experiment->training, listener, learner, error));
    lope_status status = lope_goal_make(experiment, *learner, goal, error);
    if (status != LOPE_OK) {
        lope_learner_destroy(*learner);
        *learner = NULL;
    }
    return status;
}

static bool interval_has_passed(const lope_trial *trial) {
    return lope_seconds() - trial->saved_at >= trial->experiment->checkpoint.interval_s;
}

static void pass_on(void *context, lope_level level, const char *message) {
    const lope_trial *trial = context;
    lope_say(&trial->listener, level, "%s", message);
}

// The learner pauses for the timer too, so that an iteration of hours has checkpoints within it.
static bool should_pause(void *context) {
    const lope_trial *trial = context;
    return lope_is_interrupted(&trial->listener) || interval_has_passed(trial);
}

lope_status lope_trial_create(const lope_experiment *experiment, const lope_listener *listener,
                              lope_trial **trial, lope_error *error) {
    lope_trial *made = calloc(1, sizeof *made);
    if (!made)
        return lope_out_of_memory(error);
    made->experiment = experiment;
    if (listener)
        made->listener = *listener;
    lope_listener relay = {made, pass_on, should_pause};
    lope_status status =
        lope_prepare_learner(experiment, &relay, &made->learner, &made->goal, error);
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
    lope_logs_close(trial->logs);
    lope_shelf_close(trial->shelf);
    lope_learner_destroy(trial->learner);
    json_decref(trial->id);
    json_decref(trial->row);
    free(trial);
}

static lope_position position_of(const lope_trial *trial) {
    lope_progress progress = lope_learner_progress(trial->learner);
    return (lope_position){progress.iterations, progress.pending_updates};
}

static bool is_saved(const lope_trial *trial) {
    const lope_checkpoint_entry *latest = lope_shelf_latest(trial->shelf);
    lope_position now = position_of(trial);
    return latest && latest->position.iterations == now.iterations &&
           latest->position.updates == now.updates;
}

static bool is_scheduled(const lope_trial *trial, int64_t iteration, bool done) {
    const lope_checkpoint_config *config = &trial->experiment->checkpoint;
    return (done && config->at_end) || (config->frequency && iteration % config->frequency == 0);
}

static bool says_done(const json_t *row) {
    return json_is_true(json_object_get(row, "done"));
}

static lope_status name_the_way_back(const lope_trial *trial, lope_error *error) {
    size_t count = lope_shelf_count(trial->shelf);
    return lope_extend_error(
        error, "; to resume from %s instead, move %s out of the trial's folder",
        count > 1 ? lope_shelf_entry(trial->shelf, count - 2)->name.text : "the start",
        lope_shelf_latest(trial->shelf)->name.text);
}

static lope_status restore_checkpoint(lope_trial *trial, const char *path, lope_error *error) {
    lope_snapshot snapshot = {0};
    if (lope_checkpoint_load(path, &snapshot, error) != LOPE_OK)
        return error->status == LOPE_MEMORY ? LOPE_MEMORY : name_the_way_back(trial, error);
    json_t *trained = lope_snapshot_get(&snapshot, "training");
    lope_status status = lope_experiment_fit_weights(trial->experiment, trained, error);
    json_decref(trained);
    if (status == LOPE_OK)
        status = lope_learner_restore(trial->learner, &snapshot, error);
    trial->row = lope_snapshot_get(&snapshot, "result");
    lope_snapshot_release(&snapshot);
    if (status != LOPE_OK)
        return lope_prefix_error(error, "cannot resume from %s: ", path);
    if (!is_saved(trial)) {
        lope_set_error(error, LOPE_INVALID, "%s was renamed: it was written as %s", path,
                       lope_name_checkpoint(position_of(trial)).text);
        return name_the_way_back(trial, error);
    }
    return LOPE_OK;
}

static const lope_rule *rule_met_by_stored_row(const lope_trial *trial, const json_t *row) {
    if (!json_is_object(row))
        return NULL;
    int window = trial->experiment->training.config.metrics_num_episodes_for_smoothing;
    return lope_goal_reached(&trial->goal, row,
                             lope_result_number(row, LOPE_EPISODES_METRIC) >= window);
}

// With `at_end` off, a trial ends after its last checkpoint, and only the log shows that it did.
static lope_status find_whether_reached(lope_trial *trial, lope_error *error) {
    json_t *last = NULL;
    LOPE_TRY(lope_results_last(trial->folder.text, &last, error));
    if (says_done(last) && !is_scheduled(trial, lope_row_iteration(last), true) &&
        rule_met_by_stored_row(trial, last)) {
        json_decref(trial->row);
        trial->row = json_incref(last);
    }
    json_decref(last);
    trial->reached = rule_met_by_stored_row(trial, trial->row);
    return LOPE_OK;
}

lope_status lope_trial_restore(lope_trial *trial, const char *folder, lope_error *error) {
    lope_path path;
    LOPE_TRY(lope_path_set(&trial->folder, folder, error));
    LOPE_TRY(lope_path_last_part(&path, folder, error));
    trial->id = json_string(path.text);
    if (!trial->id)
        return lope_out_of_memory(error);
    const lope_checkpoint_config *config = &trial->experiment->checkpoint;
    lope_retention retention = {config->num_to_keep, config->score_attribute,
                                config->score_order == LOPE_MINIMIZE};
    LOPE_TRY(lope_shelf_open(folder, &retention, &trial->listener, &trial->shelf, error));
    const lope_checkpoint_entry *latest = lope_shelf_latest(trial->shelf);
    if (latest) {
        LOPE_TRY(lope_shelf_path(trial->shelf, latest, &path, error));
        LOPE_TRY(restore_checkpoint(trial, path.text, error));
    }
    return find_whether_reached(trial, error);
}

lope_status lope_trial_tidy(lope_trial *trial, lope_error *error) {
    return lope_shelf_tidy(trial->shelf, error);
}

// The logs reach the disk first, so that no checkpoint is ever ahead of its rows.
static lope_status shelve(lope_trial *trial, lope_snapshot *snapshot, lope_checkpoint_kind kind,
                          lope_error *error) {
    lope_position position = position_of(trial);
    const json_t *row = position.updates == 0 ? trial->row : NULL;
    LOPE_TRY(lope_logs_sync(trial->logs, error));
    LOPE_TRY(lope_shelf_save(trial->shelf, snapshot, position, kind, row, error));
    trial->saved_at = lope_seconds();
    return LOPE_OK;
}

static lope_status save_for_safety(lope_trial *trial, bool read_back, lope_error *error) {
    lope_snapshot snapshot = {0};
    lope_path path;
    lope_status status = lope_learner_capture(trial->learner, &snapshot, error);
    if (status == LOPE_OK)
        status = shelve(trial, &snapshot, LOPE_CHECKPOINT_SAFETY, error);
    if (status == LOPE_OK && read_back && lope_trial_checkpoint(trial, &path))
        status = lope_checkpoint_verify(path.text, &snapshot, error);
    lope_snapshot_release(&snapshot);
    return status;
}

static lope_status open_logs(lope_trial *trial, lope_error *error) {
    const lope_training *training = &trial->experiment->training;
    json_t *params = json_pack("{s:s, s:s, s:I}", "run", training->run, "env", training->env,
                               "seed", (json_int_t)training->seed);
    lope_status status =
        params && json_object_update(params, (json_t *)training->options) == 0
            ? lope_logs_open(trial->folder.text, params, position_of(trial).iterations,
                             &trial->listener, &trial->logs, error)
            : lope_out_of_memory(error);
    json_decref(params);
    return status;
}

lope_status lope_trial_begin(lope_trial *trial, lope_error *error) {
    LOPE_TRY(lope_make_folders(trial->folder.text, LOPE_SURVIVES_POWER_CUT, error));
    LOPE_TRY(lope_trial_tidy(trial, error));
    LOPE_TRY(open_logs(trial, error));
    trial->saved_at = lope_seconds();
    return is_saved(trial) ? LOPE_OK : save_for_safety(trial, true, error);
}

static lope_status interrupted(lope_error *error) {
    return lope_fail(error, LOPE_INTERRUPTED, "interrupted");
}

static lope_status iterate(lope_trial *trial, json_t **result, lope_error *error) {
    lope_status status = lope_is_interrupted(&trial->listener)
                             ? LOPE_INTERRUPTED
                             : lope_learner_iterate(trial->learner, result, error);
    while (status == LOPE_INTERRUPTED) {
        if (!is_saved(trial))
            LOPE_TRY(save_for_safety(trial, false, error));
        if (lope_is_interrupted(&trial->listener))
            return interrupted(error);
        status = lope_learner_iterate(trial->learner, result, error);
    }
    return status;
}

static lope_status log_row(lope_trial *trial, bool has_checkpoint, lope_error *error) {
    json_t *checkpoint =
        has_checkpoint ? json_string(lope_name_checkpoint(position_of(trial)).text) : json_null();
    if (json_object_set_new(trial->row, "checkpoint", checkpoint) != 0 ||
        json_object_set(trial->row, "trial_id", trial->id) != 0 ||
        json_object_set_new(trial->row, "done", json_boolean(trial->reached)) != 0)
        return lope_out_of_memory(error);
    return lope_logs_append(trial->logs, trial->row, error);
}

// The capture comes first: if it finds a NaN, no row names a checkpoint that was never written.
static lope_status log_row_and_save(lope_trial *trial, lope_checkpoint_kind kind,
                                    lope_error *error) {
    lope_snapshot snapshot = {0};
    lope_status status = lope_learner_capture(trial->learner, &snapshot, error);
    if (status == LOPE_OK)
        status = log_row(trial, true, error);
    if (status == LOPE_OK)
        status = shelve(trial, &snapshot, kind, error);
    lope_snapshot_release(&snapshot);
    return status;
}

lope_status lope_trial_step(lope_trial *trial, lope_error *error) {
    json_t *result = NULL;
    LOPE_TRY(iterate(trial, &result, error));
    json_decref(trial->row);
    trial->row = result;
    lope_progress progress = lope_learner_progress(trial->learner);
    trial->reached = lope_goal_reached(&trial->goal, result, progress.window_is_full);
    bool done = trial->reached != NULL;
    bool stopping = !done && lope_is_interrupted(&trial->listener);

    if (is_scheduled(trial, progress.iterations, done))
        LOPE_TRY(log_row_and_save(trial, LOPE_CHECKPOINT_SCHEDULED, error));
    else if (stopping || interval_has_passed(trial))
        LOPE_TRY(log_row_and_save(trial, LOPE_CHECKPOINT_SAFETY, error));
    else
        LOPE_TRY(log_row(trial, false, error));

    if (done)
        return lope_logs_sync(trial->logs, error);
    return stopping ? interrupted(error) : LOPE_OK;
}

const lope_rule *lope_trial_reached(const lope_trial *trial) {
    return trial->reached;
}

bool lope_trial_is_done(const lope_trial *trial) {
    return trial->reached && says_done(trial->row);
}

const json_t *lope_trial_row(const lope_trial *trial) {
    return json_is_object(trial->row) ? trial->row : NULL;
}

bool lope_trial_checkpoint(const lope_trial *trial, lope_path *path) {
    const lope_checkpoint_entry *latest = trial->shelf ? lope_shelf_latest(trial->shelf) : NULL;
    lope_error unused;
    return latest && lope_shelf_path(trial->shelf, latest, path, &unused) == LOPE_OK;
}

const lope_learner *lope_trial_learner(const lope_trial *trial) {
    return trial->learner;
}

const lope_goal *lope_trial_goal(const lope_trial *trial) {
    return &trial->goal;
}
