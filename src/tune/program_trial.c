// A user's program as a trial: its reports become rows, and its files checkpoints.
#include "base/clock.h"
#include "store/json_text.h"
#include "store/results.h"
#include "tune/program.h"
#include "tune/trainable.h"

#include <stdlib.h>
#include <string.h>

// Holds the last row of a program that exited by itself. No change of `stop` starts it again.
#define EXIT_FILE "exited.json"

// In a checkpoint's metadata.
#define COMMAND_KEY "command"
#define ENDED_KEY "ended_itself"

typedef struct program_trial {
    lope_record record;
    lope_program *program;
    lope_path restore; // empty if it starts afresh
    bool has_reported; // since it was started
    double seconds;    // in iterations, over every start
    double timed_from; // lope_seconds() when this iteration began
} program_trial;

static int64_t iterations_of(const lope_record *record) {
    return record->row ? lope_row_iteration(record->row) : 0;
}

static lope_status open_logs(lope_record *record, int64_t iterations, lope_error *error) {
    json_t *params = json_incref((json_t *)record->experiment->training.options);
    return lope_record_begin(record, params, iterations, error);
}

// Only its exit shows that a program's last row was the last, so that row is logged again.
static lope_status mark_last_row(lope_record *record, lope_error *error) {
    LOPE_TRY(open_logs(record, iterations_of(record) - 1, error));
    LOPE_TRY(lope_logs_append(record->logs, record->row, error));
    return lope_logs_sync(record->logs, error);
}

// The row is safe in the file before the logs are cut, so a kill at any point loses nothing.
static lope_status record_exit(lope_record *record, lope_error *error) {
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
    record->row = json_loadb(text, size, 0, NULL);
    free(text);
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

static lope_status restore(program_trial *self, const lope_job *job, lope_error *error) {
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

static lope_status open_job(const lope_job *job, const lope_listener *listener,
                            lope_record **opened, lope_error *error) {
    program_trial *self = calloc(1, sizeof *self);
    if (!self)
        return lope_out_of_memory(error);
    lope_record *record = *opened = &self->record;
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
    return lope_record_find_end(record, error);
}

static lope_status begin(lope_record *record, const lope_job *job, lope_error *error) {
    program_trial *self = (program_trial *)record;
    lope_path staging;
    LOPE_TRY(open_logs(record, iterations_of(record), error));
    LOPE_TRY(lope_shelf_staging_path(record->shelf, &staging, error));
    self->timed_from = lope_seconds();
    return lope_program_start(job, *self->restore.text ? self->restore.text : NULL, staging.text,
                              &self->program, error);
}

// Has the program write its files, and fills in the rest of the checkpoint.
static lope_status capture(program_trial *self, lope_snapshot *snapshot, lope_error *error) {
    lope_record *record = &self->record;
    lope_line_kind kind = LOPE_LINE_EXIT;
    json_t *report = NULL;
    LOPE_TRY(lope_shelf_stage(record->shelf, error));
    LOPE_TRY(lope_program_request(self->program, "save\n", error));
    LOPE_TRY(lope_program_next(self->program, NULL, &kind, &report, error));
    json_decref(report);
    if (kind != LOPE_LINE_SAVED)
        return lope_fail(error, LOPE_INVALID,
                         "the program was asked to save, but %s without printing lope: saved; one "
                         "that prints lope: can_save must read LOPE_REQUESTS after each report",
                         kind == LOPE_LINE_EXIT ? "exited" : "went on");
    if (record->ended_itself)
        LOPE_TRY(lope_snapshot_put(snapshot, ENDED_KEY, json_true(), error));
    return lope_snapshot_put(snapshot, COMMAND_KEY,
                             json_incref((json_t *)record->experiment->tuning.command), error);
}

static lope_status save_and_leave(program_trial *self, lope_error *error) {
    lope_record *record = &self->record;
    lope_position position = {iterations_of(record), 0};
    if (!lope_record_is_saved(record, position)) {
        lope_snapshot snapshot = {0};
        lope_status status = capture(self, &snapshot, error);
        if (status == LOPE_OK)
            status = lope_record_save(record, &snapshot, position, LOPE_CHECKPOINT_SAFETY, error);
        lope_snapshot_release(&snapshot);
        LOPE_TRY(status);
    }
    return lope_fail(error, LOPE_INTERRUPTED, "interrupted");
}

// Takes over the report.
static lope_status make_row(program_trial *self, json_t *report, lope_error *error) {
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
    return LOPE_OK;
}

static lope_status check_first_report(program_trial *self, lope_error *error) {
    lope_record *record = &self->record;
    lope_error missing;
    self->has_reported = true;
    if (record->cannot_save && *self->restore.text)
        return lope_fail(error, LOPE_INVALID,
                         "the program was to go on from %s, but it did not print lope: can_save "
                         "before its first report",
                         self->restore.text);
    if (iterations_of(record) == 1 &&
        lope_goal_check_reported(&record->goal, record->experiment, record->row, &missing))
        lope_say(&record->listener, LOPE_WARNING,
                 "%s. The program's first report lacks it, and it stops no trial until it is "
                 "reported",
                 missing.message);
    return LOPE_OK;
}

static lope_status accept_exit(program_trial *self, lope_error *error) {
    lope_record *record = &self->record;
    if (!record->row)
        return lope_fail(error, LOPE_INVALID,
                         "the program exited without a report; it must print lines such as "
                         "lope: {\"loss\": 0.31} on stdout");
    LOPE_TRY(record_exit(record, error));
    if (*self->restore.text || record->reached || // earlier reports may have had the metric
        lope_goal_check_reported(&record->goal, record->experiment, record->row, error) == LOPE_OK)
        return LOPE_OK;
    return lope_extend_error(error, ". The program never reported it");
}

// A program that can save waits after each report, and is interrupted only there.
static lope_status train(lope_record *record, bool *has_row, lope_error *error) {
    program_trial *self = (program_trial *)record;
    if (self->has_reported && !record->cannot_save) {
        if (lope_is_interrupted(&record->listener))
            return save_and_leave(self, error);
        LOPE_TRY(lope_program_request(self->program, "continue\n", error));
        self->timed_from = lope_seconds();
    }
    lope_line_kind kind = LOPE_LINE_EXIT;
    json_t *report = NULL;
    for (;;) {
        LOPE_TRY(lope_program_next(self->program, record->cannot_save ? &record->listener : NULL,
                                   &kind, &report, error));
        if (kind != LOPE_LINE_CAN_SAVE || self->has_reported)
            break;
        record->cannot_save = false;
    }
    *has_row = kind == LOPE_LINE_REPORT;
    if (kind == LOPE_LINE_EXIT)
        return accept_exit(self, error);
    if (kind != LOPE_LINE_REPORT)
        return lope_fail(error, LOPE_INVALID, "the program printed lope: %s",
                         kind == LOPE_LINE_SAVED ? "saved, but had not been asked to save"
                                                 : "can_save, which must come before any report");
    LOPE_TRY(make_row(self, report, error));
    return self->has_reported ? LOPE_OK : check_first_report(self, error);
}

// After a report with "done": true, a program has all the time that it needs to exit.
static lope_status await_exit(program_trial *self, lope_error *error) {
    lope_record *record = &self->record;
    if (!record->cannot_save)
        LOPE_TRY(lope_program_request(self->program, "stop\n", error));
    lope_line_kind kind = LOPE_LINE_EXIT;
    json_t *report = NULL;
    LOPE_TRY(lope_program_next(self->program, &record->listener, &kind, &report, error));
    json_decref(report);
    if (kind != LOPE_LINE_EXIT)
        return lope_fail(error, LOPE_INVALID,
                         "the program went on after a report with \"done\": true");
    return accept_exit(self, error);
}

static lope_status conclude(lope_record *record, lope_verdict verdict, lope_error *error) {
    program_trial *self = (program_trial *)record;
    lope_plan plan = lope_record_plan(record, verdict);
    lope_snapshot snapshot = {0};
    lope_status status = plan.saves ? capture(self, &snapshot, error) : LOPE_OK;
    if (status == LOPE_OK)
        status = lope_record_log(record, plan, &snapshot, error);
    lope_snapshot_release(&snapshot);
    LOPE_TRY(status);
    return record->ended_itself ? await_exit(self, error) : LOPE_OK;
}

static void close_job(lope_record *record) {
    program_trial *self = (program_trial *)record;
    lope_program_end(self->program);
    lope_record_close(record);
    free(self);
}

const lope_trainable lope_program_trainable = {open_job, begin, train, conclude, close_job};
