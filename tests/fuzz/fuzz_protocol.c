// The same bytes as what a user's program prints, as what a worker sends the tuner, and as the job
// that the tuner sends a worker.
#include "fuzz.h"

#include "store/results.h"
#include "tune/link.h"
#include "tune/trainable.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define SETTINGS                                                                                   \
    "{command: [program], metric: loss, mode: min, stop: {loss: 99}, "                             \
    "checkpoint: {frequency: 2, num_to_keep: 1, score_attribute: loss}}"

// Gives the last row that was logged, if the trial ended well.
static json_t *run_program(const lope_job *job) {
    const lope_trainable *kind = &lope_program_trainable;
    lope_record *record = NULL;
    MUST(kind->open(job, &(lope_listener){0}, &record, &fuzz_error));
    bool is_well = true;
    if (!lope_record_is_finished(record))
        MUST(kind->begin(record, job, &fuzz_error));
    while (is_well && !lope_record_is_finished(record)) {
        bool has_row = false;
        is_well = fuzz_accepts(kind->train(record, &has_row, &fuzz_error)) &&
                  (!has_row || fuzz_accepts(kind->conclude(record, LOPE_CONTINUE, &fuzz_error)));
    }
    json_t *row = is_well ? json_incref(record->row) : NULL;
    kind->close(record);
    return row;
}

// Whatever a program has printed, its trial can be opened again, and one that ended stays so.
static bool hear_program(const lope_job *job, const char *data, size_t size) {
    fuzz_pretend_output(data, size);
    json_t *row = run_program(job), *logged = NULL;
    MUST(lope_results_last(job->folder, &logged, &fuzz_error));
    REQUIRE(!row || lope_row_iteration(logged) == lope_row_iteration(row), "");
    if (logged) {
        fuzz_pretend_output("", 0);
        json_t *again = run_program(job);
        REQUIRE(!row || again, "");
        json_decref(again);
    }
    bool has_ended = row != NULL;
    json_decref(logged);
    json_decref(row);
    return has_ended;
}

// What executor.h promises the tuner.
static void check_event(const lope_event *event) {
    REQUIRE(event->kind > LOPE_EVENT_NONE && event->kind <= LOPE_EVENT_FAILED, "");
    REQUIRE(event->kind != LOPE_EVENT_REPORT || event->row, "");
    REQUIRE(!event->row || lope_row_iteration(event->row) >= 0, "");
    REQUIRE(event->kind != LOPE_EVENT_FAILED || event->status != LOPE_OK, "");
    if (event->text)
        fuzz_write("text", event->text, strlen(event->text));
}

static bool hear_worker(const lope_job *job, const char *data, size_t size) {
    lope_executor *executor = NULL;
    lope_event event = {0};
    fuzz_pretend_output(data, size);
    MUST(lope_executor_create((const char *const[]){"worker", NULL}, INFINITY, &executor,
                              &fuzz_error));
    MUST(lope_executor_start(executor, job, &fuzz_error));
    while (event.kind < LOPE_EVENT_FINISHED) {
        MUST(lope_executor_wait(executor, INFINITY, &event, &fuzz_error));
        check_event(&event);
        lope_executor_tell(executor, job->trial, LOPE_CONTINUE);
    }
    lope_executor_destroy(executor);
    return event.kind != LOPE_EVENT_FAILED;
}

// `start` is what comes before the input: nothing, or the structure.
static bool unpack(const void *start, size_t start_size, const char *data, size_t size) {
    char *text = calloc(start_size + size + 1, 1);
    REQUIRE(text, "out of memory");
    memcpy(text, start, start_size);
    memcpy(text + start_size, data, size);
    lope_message message = {LOPE_COMMAND_JOB, 0, text, start_size + size};
    lope_received_job received = {0};
    bool is_job = fuzz_accepts(lope_job_unpack(&message, &received, &fuzz_error));
    REQUIRE(!is_job || received.job.folder, "");
    lope_job_release(&received);
    free(text);
    return is_job;
}

bool fuzz_one(const char *data, size_t size) {
    static lope_experiment experiment, trial;
    if (!trial.document) {
        fuzz_load(SETTINGS, &experiment);
        MUST(lope_experiment_of_trial(&experiment, 0, NULL, NULL, 0, &trial, &fuzz_error));
    }
    fuzz_fresh_folder();
    lope_path folder = fuzz_path("t0000");
    lope_job job = {.folder = folder.text, .experiment = &trial, .device = "cpu"};
    lope_job with_all_fields = {
        .folder = "", .inheritance = "", .cards = "", .restore = "", .plugin = ""};
    bool is_accepted = hear_program(&job, data, size);
    is_accepted |= hear_worker(&job, data, size);
    is_accepted |= unpack("", 0, data, size);
    is_accepted |= unpack(&with_all_fields, sizeof job, data, size);
    return is_accepted;
}
