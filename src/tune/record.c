#include "tune/record.h"

#include "base/clock.h"
#include "store/results.h"

lope_status lope_record_open(lope_record *record, const char *folder, lope_error *error) {
    lope_path name;
    LOPE_TRY(lope_path_set(&record->folder, folder, error));
    LOPE_TRY(lope_path_last_part(&name, folder, error));
    record->id = json_string(name.text);
    if (!record->id)
        return lope_out_of_memory(error);
    const lope_checkpoint_config *config = &record->experiment->checkpoint;
    lope_retention retention = {config->num_to_keep, config->score_attribute,
                                config->score_order == LOPE_MINIMIZE};
    return lope_shelf_open(folder, &retention, &record->listener, &record->shelf, error);
}

void lope_record_close(lope_record *record) {
    lope_logs_close(record->logs);
    lope_shelf_close(record->shelf);
    json_decref(record->id);
    json_decref(record->row);
}

lope_status lope_record_name_way_back(const lope_record *record, lope_error *error) {
    size_t count = lope_shelf_count(record->shelf);
    return lope_extend_error(
        error, "; to resume from %s instead, move %s out of the trial's folder",
        count > 1 ? lope_shelf_entry(record->shelf, count - 2)->name.text : "the start",
        lope_shelf_latest(record->shelf)->name.text);
}

lope_status lope_record_load(lope_record *record, lope_snapshot *snapshot, lope_path *path,
                             lope_error *error) {
    LOPE_TRY(lope_shelf_path(record->shelf, lope_shelf_latest(record->shelf), path, error));
    if (lope_checkpoint_load(path->text, snapshot, error) != LOPE_OK)
        return error->status == LOPE_MEMORY ? LOPE_MEMORY
                                            : lope_record_name_way_back(record, error);
    LOPE_TRY(lope_snapshot_read(snapshot, "result", &record->row, error));
    if (!json_is_object(record->row)) {
        json_decref(record->row);
        record->row = NULL;
    }
    return LOPE_OK;
}

lope_status lope_record_check_name(const lope_record *record, lope_position position,
                                   lope_error *error) {
    if (lope_record_is_saved(record, position))
        return LOPE_OK;
    lope_path path;
    LOPE_TRY(lope_shelf_path(record->shelf, lope_shelf_latest(record->shelf), &path, error));
    lope_set_error(error, LOPE_INVALID, "%s was renamed: it was written as %s", path.text,
                   lope_name_checkpoint(position).text);
    return lope_record_name_way_back(record, error);
}

static bool is_scheduled(const lope_record *record, int64_t iteration, bool is_last) {
    const lope_checkpoint_config *config = &record->experiment->checkpoint;
    return (is_last && config->at_end) || (config->frequency && iteration % config->frequency == 0);
}

bool lope_row_says_done(const json_t *row) {
    return json_is_true(json_object_get(row, "done"));
}

static bool stops_by(const lope_record *record, const json_t *row) {
    return record->stops_at > 0 && lope_row_iteration(row) >= record->stops_at;
}

static const lope_rule *rule_met_by_stored_row(lope_record *record, const json_t *row) {
    if (!row)
        return NULL;
    if (record->experiment->tuning.user_code)
        return lope_goal_reached_by_report(&record->goal, row);
    int window = record->experiment->training.config.metrics_num_episodes_for_smoothing;
    return lope_goal_reached(&record->goal, row,
                             lope_result_number(row, LOPE_EPISODES_METRIC) >= window);
}

// With `at_end` off, or with a program that cannot save, a trial ends after its last checkpoint,
// and only the log shows that it did.
lope_status lope_record_find_end(lope_record *record, lope_error *error) {
    json_t *last = NULL;
    LOPE_TRY(lope_results_last(record->folder.text, &last, error));
    bool lost_its_checkpoint =
        record->experiment->tuning.user_code
            ? json_is_string(json_object_get(last, "checkpoint"))
            : lope_row_says_done(last) && is_scheduled(record, lope_row_iteration(last), true);
    if (lope_row_says_done(last) && !lost_its_checkpoint &&
        (stops_by(record, last) || rule_met_by_stored_row(record, last))) {
        json_decref(record->row);
        record->row = json_incref(last);
    }
    json_decref(last);
    record->reached = rule_met_by_stored_row(record, record->row);
    return LOPE_OK;
}

lope_status lope_record_begin(lope_record *record, json_t *params, int64_t iterations,
                              lope_error *error) {
    lope_logs_close(record->logs);
    record->logs = NULL;
    const char *folder = record->folder.text;
    lope_status status = params ? lope_make_folders(folder, LOPE_SURVIVES_POWER_CUT, error)
                                : lope_out_of_memory(error);
    if (status == LOPE_OK)
        status = lope_shelf_tidy(record->shelf, error);
    // One that started from another's checkpoint never had the earlier rows.
    const lope_listener *listener = record->experiment->restore ? NULL : &record->listener;
    if (status == LOPE_OK)
        status = lope_logs_open(folder, params, iterations, listener, &record->logs, error);
    json_decref(params);
    record->saved_at = lope_seconds();
    return status;
}

bool lope_record_is_saved(const lope_record *record, lope_position position) {
    const lope_checkpoint_entry *latest = lope_shelf_latest(record->shelf);
    return latest && latest->position.iterations == position.iterations &&
           latest->position.updates == position.updates;
}

bool lope_record_interval_has_passed(const lope_record *record) {
    return lope_seconds() - record->saved_at >= record->experiment->checkpoint.interval_s;
}

bool lope_record_is_finished(const lope_record *record) {
    return record->reached || record->ended_itself;
}

bool lope_record_is_stopped(const lope_record *record) {
    return stops_by(record, record->row);
}

lope_plan lope_record_plan(const lope_record *record, lope_verdict verdict) {
    bool is_last = lope_record_is_finished(record) || verdict == LOPE_STOP;
    bool scheduled =
        record->chooses_saves || is_scheduled(record, lope_row_iteration(record->row), is_last);
    bool wanted = scheduled || verdict == LOPE_SAVE || lope_record_interval_has_passed(record);
    return (lope_plan){is_last, wanted && !record->cannot_save,
                       scheduled ? LOPE_CHECKPOINT_SCHEDULED : LOPE_CHECKPOINT_SAFETY};
}

static lope_position after_row(const lope_record *record) {
    return (lope_position){lope_row_iteration(record->row), 0};
}

lope_status lope_record_label(lope_record *record, lope_plan plan, lope_error *error) {
    json_t *checkpoint =
        plan.saves ? json_string(lope_name_checkpoint(after_row(record)).text) : json_null();
    if (json_object_set_new(record->row, "checkpoint", checkpoint) != 0 ||
        json_object_set(record->row, "trial_id", record->id) != 0 ||
        json_object_set_new(record->row, "done", json_boolean(plan.is_last)) != 0)
        return lope_out_of_memory(error);
    return LOPE_OK;
}

lope_status lope_record_log(lope_record *record, lope_plan plan, lope_snapshot *snapshot,
                            lope_error *error) {
    LOPE_TRY(lope_record_label(record, plan, error));
    LOPE_TRY(lope_logs_append(record->logs, record->row, error));
    if (plan.saves)
        return lope_record_save(record, snapshot, after_row(record), plan.kind, error);
    return plan.is_last ? lope_logs_sync(record->logs, error) : LOPE_OK;
}

// The logs reach the disk first, so that no checkpoint is ever ahead of its rows.
lope_status lope_record_save(lope_record *record, lope_snapshot *snapshot, lope_position position,
                             lope_checkpoint_kind kind, lope_error *error) {
    const json_t *row = position.updates == 0 ? record->row : NULL;
    LOPE_TRY(lope_logs_sync(record->logs, error));
    LOPE_TRY(lope_shelf_save(record->shelf, snapshot, position, kind, row, error));
    record->saved_at = lope_seconds();
    return LOPE_OK;
}

bool lope_record_checkpoint(const lope_record *record, lope_path *path) {
    const lope_checkpoint_entry *latest = record->shelf ? lope_shelf_latest(record->shelf) : NULL;
    lope_error unused;
    return latest && lope_shelf_path(record->shelf, latest, path, &unused) == LOPE_OK;
}
