#include "tune/reporter.h"

#include "base/clock.h"
#include "config/json.h"
#include "store/json_text.h"
#include "store/results.h"

#include <stdlib.h>

// Holds the last row of code that ended by itself. No change of `stop` starts it again.
#define EXIT_FILE "exited.json"

// In a checkpoint's metadata.
#define ENDED_KEY "ended_itself"

static int64_t iterations_of(const lope_record *record) {
    return record->row ? lope_row_iteration(record->row) : 0;
}

static lope_status open_logs(lope_record *record, int64_t iterations, lope_error *error) {
    json_t *params = json_incref((json_t *)record->experiment->training.options);
    return lope_record_begin(record, params, iterations, error);
}

// Only its end shows that the code's last row was the last, so that row is logged again.
static lope_status mark_last_row(lope_record *record, lope_error *error) {
    LOPE_TRY(open_logs(record, iterations_of(record) - 1, error));
    LOPE_TRY(lope_logs_append(record->logs, record->row, error));
    return lope_logs_sync(record->logs, error);
}

// The row is safe in the file before the logs are cut, so a kill at any point loses nothing.
lope_status lope_reporter_record_end(lope_record *record, lope_error *error) {
    lope_path path;
    lope_buffer text = {0};
    record->ended_itself = true;
    LOPE_TRY(lope_path_join(&path, record->folder.text, EXIT_FILE, error));
    LOPE_TRY(lope_logs_sync(record->logs, error));
    bool is_marked = lope_row_says_done(record->row);
    if (json_object_set_new(record->row, "done", json_true()) != 0)
        return lope_out_of_memory(error);
    lope_buffer_add_json(&text, record->row, LOPE_JSON_RESULT);
    lope_status status = text.failed ? lope_out_of_memory(error)
                                     : lope_replace_file(path.text, text.data, text.size,
                                                         LOPE_SURVIVES_POWER_CUT, error);
    lope_buffer_release(&text);
    LOPE_TRY(status);
    return is_marked ? LOPE_OK : mark_last_row(record, error);
}

static lope_status recall_exit(lope_record *record, lope_error *error) {
    lope_path path;
    lope_path_kind kind = LOPE_PATH_MISSING;
    LOPE_TRY(lope_path_join(&path, record->folder.text, EXIT_FILE, error));
    LOPE_TRY(lope_path_kind_of(path.text, &kind, error));
    if (kind == LOPE_PATH_MISSING)
        return LOPE_OK;
    char *text = NULL;
    size_t size = 0;
    LOPE_TRY(lope_read_file(path.text, SIZE_MAX, &text, &size, error));
    lope_status status = lope_json_try(text, JSON_ALLOW_NUL, &record->row, error);
    free(text);
    LOPE_TRY(status);
    if (iterations_of(record) < 1)
        return lope_fail(error, LOPE_INVALID, "%s is damaged; remove it to run the trial again",
                         path.text);
    record->ended_itself = true;
    json_t *last = NULL;
    LOPE_TRY(lope_results_last(record->folder.text, &last, error));
    bool is_marked = lope_row_says_done(last) && lope_row_iteration(last) == iterations_of(record);
    json_decref(last);
    return is_marked ? LOPE_OK : mark_last_row(record, error);
}

static lope_status restore(lope_reporter *self, const lope_job *job, lope_error *error) {
    lope_record *record = &self->record;
    lope_snapshot snapshot = {0};
    lope_status status = lope_record_load(record, &snapshot, &self->restore, error);
    record->ended_itself = json_object_get(snapshot.metadata, ENDED_KEY) != NULL;
    lope_snapshot_release(&snapshot);
    LOPE_TRY(status);
    LOPE_TRY(lope_record_check_name(record, (lope_position){iterations_of(record), 0}, error));
    self->seconds = json_number_value(json_object_get(record->row, "time_total_s"));
    const char *inheritance = lope_due_inheritance(record, job);
    return inheritance ? lope_path_set(&self->restore, inheritance, error) : LOPE_OK;
}

// Any folder will do, since only the code knows what it should hold.
static lope_status start_from(lope_reporter *self, const char *folder, lope_error *error) {
    lope_path_kind kind = LOPE_PATH_MISSING;
    LOPE_TRY(lope_path_kind_of(folder, &kind, error));
    if (kind != LOPE_PATH_FOLDER)
        return lope_fail(error, LOPE_INVALID, "restore: %s is not a checkpoint's folder", folder);
    return lope_path_absolute(&self->restore, folder, error);
}

lope_status lope_reporter_open(lope_reporter *self, const lope_job *job,
                               const lope_listener *listener, lope_error *error) {
    lope_record *record = &self->record;
    record->experiment = job->experiment;
    record->listener = *listener;
    record->stops_at = job->stops_at;
    record->cannot_save = true;
    lope_goal_make_for_program(job->experiment, &record->goal);
    LOPE_TRY(lope_record_open(record, job->folder, error));
    LOPE_TRY(recall_exit(record, error));
    if (record->ended_itself)
        return LOPE_OK;
    if (lope_shelf_latest(record->shelf))
        LOPE_TRY(restore(self, job, error));
    else if (job->experiment->restore)
        LOPE_TRY(start_from(self, job->experiment->restore, error));
    return lope_record_find_end(record, error);
}

lope_status lope_reporter_begin(lope_reporter *self, lope_error *error) {
    LOPE_TRY(open_logs(&self->record, iterations_of(&self->record), error));
    self->timed_from = lope_seconds();
    return LOPE_OK;
}

// Has the code write its files, and fills in the rest of the checkpoint.
static lope_status capture(lope_reporter *self, lope_snapshot *snapshot, lope_error *error) {
    lope_record *record = &self->record;
    const lope_tuning *tuning = &record->experiment->tuning;
    LOPE_TRY(lope_shelf_stage(record->shelf, error));
    LOPE_TRY(self->write_files(self, snapshot, error));
    json_object_del(snapshot->metadata, ENDED_KEY);
    if (record->ended_itself)
        LOPE_TRY(lope_snapshot_put(snapshot, ENDED_KEY, json_true(), error));
    return lope_snapshot_put(snapshot, tuning->command ? "command" : "trainable",
                             json_incref((json_t *)tuning->user_code), error);
}

lope_status lope_reporter_leave(lope_reporter *self, lope_error *error) {
    lope_record *record = &self->record;
    lope_position position = {iterations_of(record), 0};
    if (!record->cannot_save && !lope_record_is_saved(record, position)) {
        lope_snapshot snapshot = {0};
        lope_status status = capture(self, &snapshot, error);
        if (status == LOPE_OK)
            status = lope_record_save(record, &snapshot, position, LOPE_CHECKPOINT_SAFETY, error);
        lope_snapshot_release(&snapshot);
        LOPE_TRY(status);
    }
    return lope_fail(error, LOPE_INTERRUPTED, "interrupted");
}

static void warn_of_missing_stop(const lope_record *record) {
    lope_error missing;
    if (lope_goal_check_reported(&record->goal, record->experiment, record->row, &missing))
        lope_say(&record->listener, LOPE_WARNING,
                 "%s. The %s's first report lacks it, and it stops no trial until it is reported",
                 missing.message, record->experiment->tuning.command ? "program" : "trainable");
}

lope_status lope_reporter_make_row(lope_reporter *self, json_t *report, lope_error *error) {
    lope_record *record = &self->record;
    json_int_t iteration = iterations_of(record) + 1;
    double now = lope_seconds(), seconds = now - self->timed_from;
    self->timed_from = now;
    self->seconds += seconds;
    json_decref(record->row);
    record->row = report;
    if (json_object_set_new(report, "training_iteration", json_integer(iteration)) != 0 ||
        json_object_set_new(report, "time_this_iter_s", json_real(seconds)) != 0 ||
        json_object_set_new(report, "time_total_s", json_real(self->seconds)) != 0)
        return lope_out_of_memory(error);
    record->ended_itself = lope_row_says_done(report);
    record->reached = lope_goal_reached_by_report(&record->goal, report);
    self->has_reported = true;
    if (iteration == 1)
        warn_of_missing_stop(record);
    return LOPE_OK;
}

lope_status lope_reporter_log(lope_reporter *self, lope_verdict verdict, lope_error *error) {
    lope_record *record = &self->record;
    lope_plan plan = lope_record_plan(record, verdict);
    lope_snapshot snapshot = {0};
    lope_status status = plan.saves ? capture(self, &snapshot, error) : LOPE_OK;
    if (status == LOPE_OK)
        status = lope_record_log(record, plan, &snapshot, error);
    lope_snapshot_release(&snapshot);
    return status;
}
