#include "tune/executor.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/mpi.h"
#include "base/process.h"
#include "config/json.h"
#include "store/results.h"
#include "tune/cluster.h"
#include "tune/link.h"
#include "tune/output.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

// A worker's channel shows its death at once, unless a plugin has forked and so holds it open.
static const double check_interval_s = 0.25;

// For a worker that is expected to be ending already.
static const double grace_s = 2;

// A place for one worker.
typedef struct seat {
    lope_process *process; // NULL: the place is free
    lope_link link;
    char cards[512]; // the only ones that it sees, or empty
    bool is_busy, awaits_verdict;
    bool is_silent; // its channel had nothing when it was last looked at
    int trial;
    lope_path folder;
    lope_output_mark mark;
    double heard_at;
} seat;

struct lope_executor {
    char **command;
    lope_buffer parcel;
    double timeout_s, checked_at;
    seat *workers;
    lope_channel **channels; // room for one a worker
    size_t count, capacity, channel_capacity;
    size_t turn;
    json_t *row; // these three are the last event's
    lope_error failure;
    lope_path text;
    const lope_cluster_source *cluster; // NULL, or it has all the workers
    void *context;
};

lope_status lope_executor_create(const char *const *worker, double timeout_s,
                                 lope_executor **executor, lope_error *error) {
    size_t words = 0;
    while (worker[words])
        words++;
    lope_executor *made = calloc(1, sizeof *made);
    if (!made)
        return lope_out_of_memory(error);
    made->timeout_s = timeout_s;
    made->command = calloc(words + 1, sizeof *made->command);
    bool whole = made->command != NULL;
    for (size_t i = 0; whole && i < words; i++) {
        made->command[i] = lope_copy_text(worker[i]);
        whole = made->command[i] != NULL;
    }
    if (!whole) {
        lope_executor_destroy(made);
        return lope_out_of_memory(error);
    }
    *executor = made;
    return LOPE_OK;
}

// An idle worker exits when its channel closes.
static lope_ending dismiss(seat *self, double seconds) {
    if (self->process && seconds == 0) // or a busy one might take the closing for an interrupt
        lope_process_kill(self->process);
    lope_link_close(&self->link);
    if (self->process)
        lope_process_ends_within(self->process, seconds);
    lope_ending ending = lope_process_finish(self->process);
    self->process = NULL;
    self->is_busy = false;
    return ending;
}

void lope_executor_destroy(lope_executor *executor) {
    if (!executor)
        return;
    if (executor->cluster)
        executor->cluster->close(executor->context);
    for (size_t i = 0; i < executor->count; i++) {
        if (executor->workers[i].is_busy)
            dismiss(&executor->workers[i], 0);
        lope_link_close(&executor->workers[i].link);
    }
    for (size_t i = 0; i < executor->count; i++)
        dismiss(&executor->workers[i], grace_s);
    for (char **word = executor->command; word && *word; word++)
        free(*word);
    free(executor->command);
    lope_buffer_release(&executor->parcel);
    free(executor->workers);
    free(executor->channels);
    json_decref(executor->row);
    free(executor);
}

lope_buffer *lope_executor_parcel(lope_executor *executor) {
    return &executor->parcel;
}

lope_status lope_executor_join(lope_executor *executor, const lope_host *host,
                               const lope_request *request, lope_grant *grant, lope_error *error) {
    LOPE_TRY(host->cluster->open(host->context, request, &executor->parcel, executor->timeout_s,
                                 grant, error));
    executor->cluster = host->cluster;
    executor->context = host->context;
    lope_buffer_release(&executor->parcel);
    return LOPE_OK;
}

lope_status lope_executor_staff(lope_executor *executor, int wanted, int *ready,
                                lope_error *error) {
    return executor->cluster->staff(executor->context, wanted, ready, error);
}

// A trainable runs in the worker itself, whose libraries read their environment only once.
static const char *cards_for_worker(const lope_job *job) {
    return job->experiment->tuning.trainable && job->cards ? job->cards : "";
}

static lope_status hire(const lope_executor *executor, seat *self, const lope_job *job,
                        lope_error *error) {
    char threads[16];
    lope_format(threads, sizeof threads, "%d", job->threads > 1 ? job->threads : 1);
    lope_format(self->cards, sizeof self->cards, "%s", cards_for_worker(job));
    lope_variable variables[] = {
        [LOPE_LAUNCHERS] = {"OMP_NUM_THREADS", threads},
        {"CUDA_VISIBLE_DEVICES", cards_for_worker(job)}}; // last, to be left out if there is none
    for (int i = 0; i < LOPE_LAUNCHERS; i++) // a trial is no rank of what started its tuner or node
        variables[i].name = lope_launcher_variable(i);
    lope_channel far = {0};
    LOPE_TRY(lope_channel_pair(&self->link.channel, &far, error));
    lope_launch launch = {.arguments = (const char *const *)executor->command,
                          .variables = variables,
                          .variable_count = LOPE_COUNT(variables) - !*self->cards,
                          .input = &far};
    lope_status status = lope_process_start(&launch, &self->process, error);
    lope_channel_close(&far);
    if (status == LOPE_OK && executor->parcel.size > 0)
        lope_link_send_parcel(&self->link, &executor->parcel);
    if (status == LOPE_OK)
        return LOPE_OK;
    lope_link_close(&self->link);
    return lope_prefix_error(error, "cannot start a worker: ");
}

static lope_status find_idle(lope_executor *executor, const lope_job *job, seat **idle,
                             lope_error *error) {
    seat *vacant = NULL;
    for (size_t i = 0; i < executor->count; i++) {
        *idle = &executor->workers[i];
        if ((*idle)->is_busy || ((*idle)->process && strncmp((*idle)->cards, cards_for_worker(job),
                                                             sizeof(*idle)->cards - 1) != 0))
            continue;
        if ((*idle)->process && !lope_process_ends_within((*idle)->process, 0))
            return LOPE_OK;
        vacant = *idle;
        dismiss(vacant, 0);
    }
    if (!vacant) {
        size_t needed = executor->count + 1;
        if (!lope_make_room(&executor->workers, &executor->capacity, needed, sizeof(seat)) ||
            !lope_make_room(&executor->channels, &executor->channel_capacity, needed,
                            sizeof(lope_channel *)))
            return lope_out_of_memory(error);
        vacant = &executor->workers[executor->count++];
        *vacant = (seat){0};
    }
    *idle = vacant;
    return hire(executor, vacant, job, error);
}

static void restart_clock(seat *self) {
    self->heard_at = lope_seconds();
    self->is_silent = false;
}

lope_status lope_executor_start(lope_executor *executor, const lope_job *job, lope_error *error) {
    if (executor->cluster)
        return executor->cluster->start(executor->context, job, error);
    seat *self = NULL;
    LOPE_TRY(find_idle(executor, job, &self, error));
    LOPE_TRY(lope_path_set(&self->folder, job->folder, error));
    self->mark = lope_mark_output(job->folder);
    LOPE_TRY(lope_link_send_job(&self->link, job, error));
    self->is_busy = true;
    self->awaits_verdict = false;
    self->trial = job->trial;
    restart_clock(self);
    return LOPE_OK;
}

// It cannot fail: the link has room left from sending the job.
static void command(seat *self, lope_command_kind kind, int number) {
    lope_error unused;
    lope_link_send(&self->link, kind, number, "", &unused);
}

void lope_executor_tell(lope_executor *executor, int trial, lope_verdict verdict) {
    if (executor->cluster)
        executor->cluster->tell(executor->context, trial, verdict);
    for (size_t i = 0; i < executor->count; i++) {
        seat *self = &executor->workers[i];
        if (self->is_busy && self->trial == trial && self->awaits_verdict) {
            command(self, LOPE_COMMAND_VERDICT, verdict);
            self->awaits_verdict = false;
            restart_clock(self);
        }
    }
}

void lope_executor_interrupt(lope_executor *executor) {
    if (executor->cluster)
        executor->cluster->interrupt(executor->context);
    for (size_t i = 0; i < executor->count; i++)
        if (executor->workers[i].is_busy)
            command(&executor->workers[i], LOPE_COMMAND_INTERRUPT, 0);
}

static void give_failure(const lope_executor *executor, const seat *self, lope_event *event) {
    const lope_error *failure = &executor->failure;
    lope_keep_error(self->folder.text, failure->message);
    *event = (lope_event){.kind = LOPE_EVENT_FAILED,
                          .trial = self->trial,
                          .text = failure->message,
                          .status = failure->status};
}

// A row becomes the executor's. LOPE_INVALID if the message makes no sense.
static lope_status check_message(lope_executor *executor, const lope_message *message,
                                 lope_error *error) {
    int kind = message->kind;
    if (kind <= LOPE_EVENT_NONE || kind > LOPE_EVENT_FAILED)
        return LOPE_INVALID;
    if (kind == LOPE_EVENT_FAILED)
        return message->number == LOPE_OK ? LOPE_INVALID : LOPE_OK;
    if (kind == LOPE_EVENT_SAVED || kind == LOPE_EVENT_WARNING ||
        (kind != LOPE_EVENT_REPORT && message->size == 0))
        return LOPE_OK;
    LOPE_TRY(lope_json_try(message->text, JSON_ALLOW_NUL, &executor->row, error));
    return lope_row_iteration(executor->row) < 0 ? LOPE_INVALID : LOPE_OK;
}

static lope_status give_message(lope_executor *executor, seat *self, const lope_message *message,
                                lope_event *event, lope_error *error) {
    lope_event_kind kind = (lope_event_kind)message->kind;
    restart_clock(self);
    lope_status checked = check_message(executor, message, error);
    if (checked == LOPE_MEMORY)
        return checked;
    if (checked != LOPE_OK) {
        dismiss(self, 0);
        lope_set_error(&executor->failure, LOPE_ENVIRONMENT,
                       "its worker sent a message that makes no sense, and was killed; did the "
                       "trial's code write to a file descriptor that it had not opened?");
        give_failure(executor, self, event);
        return LOPE_OK;
    }
    if (kind == LOPE_EVENT_FAILED) {
        lope_status status = (lope_status)message->number;
        lope_set_error(&executor->failure, status, "%s", message->text);
        give_failure(executor, self, event);
        self->is_busy = false;
        // These may have left a driver or a plugin unfit for the next trial.
        if (status == LOPE_DEVICE || status == LOPE_MEMORY || status == LOPE_ENVIRONMENT)
            dismiss(self, grace_s);
        return LOPE_OK;
    }
    *event = (lope_event){.kind = kind,
                          .trial = self->trial,
                          .row = executor->row,
                          .awaits_verdict = message->number & LOPE_AWAITS_VERDICT,
                          .cannot_save = message->number & LOPE_CANNOT_SAVE,
                          .is_repeated = message->number & LOPE_IS_REPEATED};
    self->awaits_verdict = event->awaits_verdict;
    self->is_busy = kind < LOPE_EVENT_FINISHED;
    if (kind == LOPE_EVENT_SAVED || kind == LOPE_EVENT_WARNING)
        event->text = message->text;
    return LOPE_OK;
}

static bool has_hung(const lope_executor *executor, const seat *self) {
    return self->is_silent && !self->awaits_verdict &&
           executor->checked_at - self->heard_at >= executor->timeout_s;
}

static void give_loss(lope_executor *executor, seat *self, lope_event *event) {
    lope_error *failure = &executor->failure;
    if (self->link.channel.is_open) {
        dismiss(self, 0);
        lope_set_error(failure, LOPE_ENVIRONMENT,
                       "it hung: it reported nothing for %g s (report_timeout_s), and was killed",
                       executor->timeout_s);
    } else {
        lope_set_error(failure, LOPE_ENVIRONMENT, "it crashed: its worker %s",
                       dismiss(self, grace_s).text);
    }
    lope_quote_output(self->folder.text, self->mark, failure);
    give_failure(executor, self, event);
}

static lope_status give_next(lope_executor *executor, lope_event *event, lope_error *error) {
    for (size_t i = 0; i < executor->count && event->kind == LOPE_EVENT_NONE; i++) {
        executor->turn = (executor->turn + 1) % executor->count;
        seat *self = &executor->workers[executor->turn];
        lope_message message;
        if (!self->is_busy)
            continue;
        if (lope_link_take(&self->link, &message))
            LOPE_TRY(give_message(executor, self, &message, event, error));
        else if (!self->link.channel.is_open || has_hung(executor, self))
            give_loss(executor, self, event);
    }
    return LOPE_OK;
}

static lope_status listen(lope_executor *executor, double seconds, lope_error *error) {
    size_t count = 0;
    double start = lope_seconds();
    for (size_t i = 0; i < executor->count; i++) {
        seat *self = &executor->workers[i];
        if (!self->is_busy)
            continue;
        executor->channels[count++] = &self->link.channel;
        if (!self->awaits_verdict)
            seconds = fmin(seconds, self->heard_at + executor->timeout_s - start);
        if (self->is_silent && start - self->heard_at > check_interval_s &&
            lope_process_ends_within(self->process, 0))
            lope_process_kill(self->process);
    }
    LOPE_TRY(lope_channel_wait(executor->channels, count, fmin(seconds, check_interval_s), error));
    executor->checked_at = start;
    for (size_t i = 0; i < executor->count; i++) {
        seat *self = &executor->workers[i];
        self->is_silent = !self->link.channel.is_ready;
        if (self->is_busy && !self->is_silent)
            LOPE_TRY(lope_link_read(&self->link, error));
    }
    return LOPE_OK;
}

lope_status lope_executor_wait(lope_executor *executor, double seconds, lope_event *event,
                               lope_error *error) {
    json_decref(executor->row);
    executor->row = NULL;
    *event = (lope_event){0};
    if (executor->cluster) {
        lope_status status = executor->cluster->wait(executor->context, seconds, event,
                                                     &executor->row, &executor->text, error);
        event->row = executor->row;
        event->text = executor->text.text;
        return status;
    }
    LOPE_TRY(give_next(executor, event, error));
    double deadline = lope_seconds() + seconds;
    for (bool goes_on = true; goes_on && event->kind == LOPE_EVENT_NONE;) {
        lope_status status = listen(executor, deadline - lope_seconds(), error);
        if (status != LOPE_OK)
            return status == LOPE_INTERRUPTED ? LOPE_OK : status;
        LOPE_TRY(give_next(executor, event, error));
        goes_on = lope_seconds() < deadline;
    }
    return LOPE_OK;
}
