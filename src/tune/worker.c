#include "tune/worker.h"

#include "base/clock.h"
#include "base/lock.h"
#include "base/process.h"
#include "store/results.h"
#include "tune/hosting.h"
#include "tune/link.h"
#include "tune/output.h"
#include "tune/trainable.h"

#define LOCK_FILE "trial.lock"

// A killed worker's lock goes only when the system has cleared the process away.
static const double lock_wait_s = 5;

// Looking for an interrupt is a system call, which tiny iterations should not pay for each time.
static const double look_interval_s = 1e-3;

typedef struct worker {
    const lope_host *host;
    lope_link link;
    bool is_interrupted;
    double looked_at;
} worker;

static void warn(void *context, lope_level level, const char *message) {
    worker *self = context;
    lope_error unused;
    if (level == LOPE_WARNING)
        lope_link_send(&self->link, LOPE_EVENT_WARNING, 0, message, &unused);
}

// A verdict comes only while one is awaited, so any other message in a job is an interrupt.
static bool is_interrupted(void *context) {
    worker *self = context;
    lope_channel *channel = &self->link.channel;
    lope_error unused;
    lope_message message;
    double now = lope_seconds();
    if (now - self->looked_at >= look_interval_s) {
        self->looked_at = now;
        if (lope_channel_wait(&channel, 1, 0, &unused) == LOPE_OK && channel->is_ready)
            lope_link_read(&self->link, &unused);
    }
    if (lope_link_take(&self->link, &message) || !channel->is_open)
        self->is_interrupted = true;
    return self->is_interrupted;
}

static lope_status receive(worker *self, lope_command_kind kind, lope_message *message,
                           lope_error *error) {
    for (;;) {
        while (lope_link_take(&self->link, message)) {
            if (message->kind == (int)kind)
                return LOPE_OK;
            if (message->kind == LOPE_COMMAND_PARCEL && self->host && self->host->trials)
                LOPE_TRY(self->host->trials->unpack(self->host->context, message->text,
                                                    message->size, error));
            else
                self->is_interrupted = true;
        }
        if (!self->link.channel.is_open)
            return lope_fail(error, LOPE_INTERRUPTED, "the tuner has gone");
        LOPE_TRY(lope_link_read(&self->link, error));
    }
}

static lope_status await_verdict(worker *self, lope_verdict *verdict, lope_error *error) {
    lope_message message;
    LOPE_TRY(receive(self, LOPE_COMMAND_VERDICT, &message, error));
    *verdict = (lope_verdict)message.number;
    return LOPE_OK;
}

static lope_status announce_checkpoint(worker *self, const lope_record *record,
                                       lope_verdict *verdict, lope_error *error) {
    lope_path path = {""};
    lope_record_checkpoint(record, &path);
    LOPE_TRY(lope_link_send(&self->link, LOPE_EVENT_SAVED, LOPE_AWAITS_VERDICT, path.text, error));
    return await_verdict(self, verdict, error);
}

// A row that awaits a verdict is reported before it is logged, so that the log can show the
// verdict.
static lope_status settle_row(worker *self, const lope_job *job, const lope_trainable *kind,
                              lope_record *record, lope_verdict *verdict, lope_error *error) {
    *verdict = lope_record_is_stopped(record) ? LOPE_STOP : LOPE_CONTINUE;
    bool awaits = job->needs_verdicts && !lope_record_is_finished(record) && *verdict != LOPE_STOP;
    if (awaits) {
        LOPE_TRY(lope_record_label(record, lope_record_plan(record, LOPE_CONTINUE), error));
        int flags = LOPE_AWAITS_VERDICT | (record->cannot_save ? LOPE_CANNOT_SAVE : 0);
        LOPE_TRY(lope_link_send_row(&self->link, LOPE_EVENT_REPORT, flags, record->row, error));
        LOPE_TRY(await_verdict(self, verdict, error));
    }
    bool must_save = *verdict == LOPE_SAVE || *verdict == LOPE_PAUSE;
    if (record->cannot_save && !record->chooses_saves && (must_save || job->needs_saving))
        return lope_fail(error, LOPE_INVALID,
                         "pbt pauses and clones trials, so the program must save and restore its "
                         "state, but it did not print lope: can_save before its first report; see "
                         "docs/programs.md, or use the asha or median scheduler");
    bool stopping =
        *verdict == LOPE_CONTINUE && !lope_record_is_finished(record) && is_interrupted(self);
    LOPE_TRY(kind->conclude(record, must_save || stopping ? LOPE_SAVE : *verdict, error));
    if (!awaits)
        return lope_link_send_row(&self->link, LOPE_EVENT_REPORT, false, record->row, error);
    return *verdict == LOPE_SAVE ? announce_checkpoint(self, record, verdict, error) : LOPE_OK;
}

// A kill may have come between a checkpoint for PBT and the news of it. The scheduler asks again if
// it hears that row again.
static lope_status repeat_last_row(worker *self, const lope_job *job, const lope_record *record,
                                   lope_verdict *verdict, lope_error *error) {
    if (!job->needs_saving || !record->row || lope_row_iteration(record->row) == job->inherits_at)
        return LOPE_OK;
    LOPE_TRY(lope_link_send_row(&self->link, LOPE_EVENT_REPORT,
                                LOPE_AWAITS_VERDICT | LOPE_IS_REPEATED, record->row, error));
    LOPE_TRY(await_verdict(self, verdict, error));
    return *verdict == LOPE_SAVE ? announce_checkpoint(self, record, verdict, error) : LOPE_OK;
}

static lope_status drive(worker *self, const lope_job *job, const lope_trainable *kind,
                         lope_record *record, lope_event_kind *end, lope_error *error) {
    lope_verdict verdict = lope_record_is_stopped(record) ? LOPE_STOP : LOPE_CONTINUE;
    bool is_over = lope_record_is_finished(record) || verdict == LOPE_STOP;
    if (!is_over)
        LOPE_TRY(repeat_last_row(self, job, record, &verdict, error));
    LOPE_TRY(is_over || verdict == LOPE_PAUSE ? lope_shelf_tidy(record->shelf, error)
                                              : kind->begin(record, job, error));
    while (verdict == LOPE_CONTINUE && !lope_record_is_finished(record)) {
        bool has_row = false;
        LOPE_TRY(kind->train(record, &has_row, error));
        if (has_row)
            LOPE_TRY(settle_row(self, job, kind, record, &verdict, error));
    }
    *end = lope_record_is_finished(record) ? LOPE_EVENT_FINISHED
           : verdict == LOPE_STOP          ? LOPE_EVENT_STOPPED
                                           : LOPE_EVENT_PAUSED;
    return LOPE_OK;
}

static lope_status enter_folder(const char *folder, lope_lock **lock, lope_error *error) {
    lope_path path;
    LOPE_TRY(lope_make_folders(folder, LOPE_SURVIVES_POWER_CUT, error));
    LOPE_TRY(lope_path_join(&path, folder, LOCK_FILE, error));
    double deadline = lope_seconds() + lock_wait_s;
    LOPE_TRY(lope_lock_acquire(path.text, lock, error));
    while (!*lock) {
        if (lope_seconds() > deadline)
            return lope_fail(error, LOPE_STORAGE,
                             "another process is still running the trial in %s", folder);
        lope_sleep(0.01);
        LOPE_TRY(lope_lock_acquire(path.text, lock, error));
    }
    LOPE_TRY(lope_path_join(&path, folder, LOPE_OUTPUT_FILE, error));
    return lope_send_output_to(path.text, error);
}

// Gives a new reference to the last row.
static lope_status run_trial(worker *self, const lope_job *job, lope_event_kind *end, json_t **row,
                             lope_error *error) {
    const lope_tuning *tuning = &job->experiment->tuning;
    const lope_trainable *kind = tuning->command     ? &lope_program_trainable
                                 : tuning->trainable ? &lope_hosted_trainable
                                                     : &lope_algorithm_trainable;
    lope_listener listener = {self, warn, is_interrupted, self->host};
    lope_lock *lock = NULL;
    lope_record *record = NULL;
    lope_status status = enter_folder(job->folder, &lock, error);
    if (status == LOPE_OK && self->host && self->host->trials)
        status = self->host->trials->enter(self->host->context, job, error);
    if (status == LOPE_OK)
        status = kind->open(job, &listener, &record, error);
    if (status == LOPE_OK)
        status = drive(self, job, kind, record, end, error);
    if (record) {
        *row = json_incref(record->row);
        kind->close(record);
    }
    lope_lock_release(lock);
    return status;
}

// The end is told last, when the folder is free for the trial's next job.
static lope_status run_job(worker *self, const lope_message *message, lope_error *error) {
    lope_received_job received = {0};
    lope_event_kind end = LOPE_EVENT_INTERRUPTED;
    json_t *row = NULL;
    lope_error failure;
    self->is_interrupted = false;
    lope_status status = lope_job_unpack(message, &received, &failure);
    if (status == LOPE_OK)
        status = run_trial(self, &received.job, &end, &row, &failure);
    lope_job_release(&received);
    bool has_ended = status == LOPE_OK || status == LOPE_INTERRUPTED;
    failure.status = status;
    if (has_ended)
        status = lope_link_send_row(&self->link, end, false, row, error);
    else
        lope_link_send_failure(&self->link, &failure);
    json_decref(row);
    return has_ended ? status : LOPE_OK;
}

lope_status lope_worker_serve(const lope_host *host, lope_error *error) {
    worker self = {.host = host};
    lope_status status = lope_channel_take_stdin(&self.link.channel, error);
    while (status == LOPE_OK) {
        lope_message message;
        status = receive(&self, LOPE_COMMAND_JOB, &message, error);
        if (status == LOPE_OK)
            status = run_job(&self, &message, error);
    }
    if (status == LOPE_MEMORY) // or the tuner would know only that its worker had ended
        lope_link_send_failure(&self.link, error);
    lope_link_close(&self.link);
    return status == LOPE_INTERRUPTED || status == LOPE_MEMORY ? LOPE_OK : status;
}
