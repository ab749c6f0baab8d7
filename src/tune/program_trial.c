// A user's program as a trial.
#include "base/clock.h"
#include "tune/program.h"
#include "tune/reporter.h"

#include <stdlib.h>

typedef struct program_trial {
    lope_reporter reporter;
    lope_program *program;
} program_trial;

static lope_status write_files(lope_reporter *reporter, lope_snapshot *snapshot,
                               lope_error *error) {
    (void)snapshot;
    program_trial *self = (program_trial *)reporter;
    lope_line_kind kind = LOPE_LINE_EXIT;
    json_t *report = NULL;
    LOPE_TRY(lope_program_request(self->program, "save\n", error));
    LOPE_TRY(lope_program_next(self->program, NULL, &kind, &report, error));
    json_decref(report);
    if (kind != LOPE_LINE_SAVED)
        return lope_fail(error, LOPE_INVALID,
                         "the program was asked to save, but %s without printing lope: saved; one "
                         "that prints lope: can_save must read LOPE_REQUESTS after each report",
                         kind == LOPE_LINE_EXIT ? "exited" : "went on");
    return LOPE_OK;
}

static lope_status open_job(const lope_job *job, const lope_listener *listener,
                            lope_record **opened, lope_error *error) {
    program_trial *self = calloc(1, sizeof *self);
    if (!self)
        return lope_out_of_memory(error);
    *opened = &self->reporter.record;
    self->reporter.write_files = write_files;
    return lope_reporter_open(&self->reporter, job, listener, error);
}

static lope_status begin(lope_record *record, const lope_job *job, lope_error *error) {
    program_trial *self = (program_trial *)record;
    const char *restore = self->reporter.restore.text;
    lope_path staging;
    LOPE_TRY(lope_reporter_begin(&self->reporter, error));
    LOPE_TRY(lope_shelf_staging_path(record->shelf, &staging, error));
    return lope_program_start(job, *restore ? restore : NULL, staging.text, &self->program, error);
}

static lope_status accept_exit(program_trial *self, lope_error *error) {
    lope_record *record = &self->reporter.record;
    if (!record->row)
        return lope_fail(error, LOPE_INVALID,
                         "the program exited without a report; it must print lines such as "
                         "lope: {\"loss\": 0.31} on stdout");
    LOPE_TRY(lope_reporter_record_end(record, error));
    if (*self->reporter.restore.text ||
        record->reached || // earlier reports may have had the metric
        lope_goal_check_reported(&record->goal, record->experiment, record->row, error) == LOPE_OK)
        return LOPE_OK;
    return lope_extend_error(error, ". The program never reported it");
}

// A program that can save waits after each report, and is interrupted only there.
static lope_status train(lope_record *record, bool *has_row, lope_error *error) {
    program_trial *self = (program_trial *)record;
    if (self->reporter.has_reported && !record->cannot_save) {
        if (lope_is_interrupted(&record->listener))
            return lope_reporter_leave(&self->reporter, error);
        LOPE_TRY(lope_program_request(self->program, "continue\n", error));
        self->reporter.timed_from = lope_seconds();
    }
    lope_line_kind kind = LOPE_LINE_EXIT;
    json_t *report = NULL;
    for (;;) {
        LOPE_TRY(lope_program_next(self->program, record->cannot_save ? &record->listener : NULL,
                                   &kind, &report, error));
        if (kind != LOPE_LINE_CAN_SAVE || self->reporter.has_reported)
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
    LOPE_TRY(lope_reporter_make_row(&self->reporter, report, error));
    if (record->cannot_save && *self->reporter.restore.text)
        return lope_fail(error, LOPE_INVALID,
                         "the program was to go on from %s, but it did not print lope: can_save "
                         "before its first report",
                         self->reporter.restore.text);
    return LOPE_OK;
}

// After a report with "done": true, a program has all the time that it needs to exit.
static lope_status await_exit(program_trial *self, lope_error *error) {
    lope_record *record = &self->reporter.record;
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
    LOPE_TRY(lope_reporter_log(&self->reporter, verdict, error));
    return record->ended_itself ? await_exit(self, error) : LOPE_OK;
}

static void close_job(lope_record *record) {
    program_trial *self = (program_trial *)record;
    lope_program_end(self->program);
    lope_record_close(record);
    free(self);
}

const lope_trainable lope_program_trainable = {open_job, begin, train, conclude, close_job};
