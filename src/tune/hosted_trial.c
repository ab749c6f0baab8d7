// A host's trainable as a trial: a Python function or class.
#include "base/clock.h"
#include "tune/hosting.h"
#include "tune/output.h"
#include "tune/reporter.h"

#include <stdlib.h>

typedef struct hosted_trial {
    lope_reporter reporter;
    const lope_trial_source *source;
    void *context;
    bool is_open;
    lope_saving saving;
} hosted_trial;

// A trainable that saves one of lope's algorithms writes a state file too. That one becomes the
// checkpoint's own, so the folder opens as either. The shelf refuses any other file of that name.
static lope_status adopt_state(const char *staging, lope_snapshot *snapshot, lope_error *error) {
    lope_path file;
    bool found = false;
    LOPE_TRY(lope_checkpoint_find(staging, &file, &found, error));
    lope_status status = found ? lope_checkpoint_load(file.text, snapshot, error) : LOPE_INVALID;
    if (status == LOPE_OK)
        return lope_remove_tree(file.text, error);
    return status == LOPE_INVALID ? LOPE_OK : status;
}

static lope_status write_files(lope_reporter *reporter, lope_snapshot *snapshot,
                               lope_error *error) {
    const hosted_trial *self = (hosted_trial *)reporter;
    lope_path staging;
    LOPE_TRY(lope_shelf_staging_path(reporter->record.shelf, &staging, error));
    LOPE_TRY(self->source->save(self->context, staging.text, error));
    return adopt_state(staging.text, snapshot, error);
}

static lope_status open_job(const lope_job *job, const lope_listener *listener,
                            lope_record **opened, lope_error *error) {
    hosted_trial *self = calloc(1, sizeof *self);
    if (!self)
        return lope_out_of_memory(error);
    *opened = &self->reporter.record;
    self->reporter.write_files = write_files;
    self->source = listener->host->trials;
    self->context = listener->host->context;
    return lope_reporter_open(&self->reporter, job, listener, error);
}

static lope_status begin(lope_record *record, const lope_job *job, lope_error *error) {
    hosted_trial *self = (hosted_trial *)record;
    const char *restore = self->reporter.restore.text;
    LOPE_TRY(lope_reporter_begin(&self->reporter, error));
    self->is_open = true;
    LOPE_TRY(self->source->open(self->context, *restore ? restore : NULL, record->row,
                                &self->saving, error));
    record->cannot_save = self->saving != LOPE_SAVES_ON_REQUEST;
    record->chooses_saves = self->saving == LOPE_SAVES_WHEN_IT_CHOOSES;
    if (self->saving == LOPE_SAVES_NEVER && job->needs_saving)
        return lope_fail(
            error, LOPE_INVALID,
            "pbt pauses and clones trials, so the trainable must define "
            "save_checkpoint and load_checkpoint; or use the asha or median scheduler");
    return LOPE_OK;
}

// One that has saved before is likely to again, so an interrupt waits for its next report.
static lope_status await_step(hosted_trial *self, lope_step *step, lope_error *error) {
    const lope_record *record = &self->reporter.record;
    for (;;) {
        LOPE_TRY(self->source->step(self->context, step, error));
        if (step->report || step->has_ended)
            return LOPE_OK;
        if (!lope_shelf_latest(record->shelf) && lope_is_interrupted(&record->listener))
            return lope_fail(error, LOPE_INTERRUPTED, "interrupted");
    }
}

static lope_status train(lope_record *record, bool *has_row, lope_error *error) {
    hosted_trial *self = (hosted_trial *)record;
    if (self->reporter.has_reported && lope_is_interrupted(&record->listener))
        return lope_reporter_leave(&self->reporter, error);
    lope_step step = {0};
    self->reporter.timed_from = lope_seconds();
    LOPE_TRY(await_step(self, &step, error));
    if (!step.report && record->row)
        return lope_reporter_record_end(record, error);
    if (!step.report) // it ended with nothing to say, which still makes a row
        step.report = json_pack("{sb}", "done", true);
    if (!step.report)
        return lope_out_of_memory(error);
    if (record->chooses_saves)
        record->cannot_save = !step.has_checkpoint;
    *has_row = true;
    return lope_reporter_make_row(&self->reporter, step.report, error);
}

static lope_status conclude(lope_record *record, lope_verdict verdict, lope_error *error) {
    LOPE_TRY(lope_reporter_log((lope_reporter *)record, verdict, error));
    return record->ended_itself ? lope_reporter_record_end(record, error) : LOPE_OK;
}

static void close_job(lope_record *record) {
    hosted_trial *self = (hosted_trial *)record;
    lope_error late; // the trial's end is settled
    if (self->is_open && self->source->close(self->context, &late) != LOPE_OK) {
        lope_keep_error(record->folder.text, late.message);
        lope_say(&record->listener, LOPE_WARNING,
                 "its cleanup failed (see its " LOPE_ERROR_FILE "): %s", late.message);
    }
    lope_record_close(record);
    free(self);
}

const lope_trainable lope_hosted_trainable = {open_job, begin, train, conclude, close_job};
