// Running trials in worker processes, which are reused. It knows nothing of scheduling, and starts
// whatever it is given. No worker, and no program of a worker's, outlives the process that owns it.
#ifndef LOPE_TUNE_EXECUTOR_H
#define LOPE_TUNE_EXECUTOR_H

#include "config/experiment.h"
#include "store/buffer.h"
#include "tune/verdict.h"

typedef struct lope_executor lope_executor;

#define LOPE_NODES_GPU "gpu" // whichever the cluster lets the worker see

// A trial goes on from its folder's latest checkpoint, or starts if there is none.
typedef struct lope_job {
    int trial;
    const char *folder;                // the trial's; it need not exist
    const lope_experiment *experiment; // from lope_experiment_of_trial
    // PBT: a donor's checkpoint folder, or NULL. It is taken up if the trial's own latest
    // checkpoint is still the one after iteration `inherits_at`.
    const char *inheritance;
    int64_t inherits_at;
    int64_t stops_at; // above 0: it was told to STOP at this iteration, and needs no telling again
    bool needs_verdicts; // it waits for one after each report
    bool needs_saving;   // PBT: a program that cannot save fails at its first report
    bool checks_storage; // a new trial writes a checkpoint, and reads it back, before it trains
    int threads;         // for OMP_NUM_THREADS
    const char *cards;   // for the CUDA_VISIBLE_DEVICES of a user's code
    double cpu, gpu;     // what it holds
    char device[32];     // "cpu", its first card, or LOPE_NODES_GPU
    // On a cluster: the files that the experiment's `restore` and `env` stand for, or NULL.
    const char *restore, *plugin;
} lope_job;

typedef enum lope_event_kind {
    LOPE_EVENT_NONE,    // the time ran out, or a signal came
    LOPE_EVENT_REPORT,  // `row`, and `awaits_verdict`
    LOPE_EVENT_SAVED,   // `text` is the checkpoint's folder; it awaits a verdict
    LOPE_EVENT_WARNING, // `text`
    // After any of these the trial has no worker. With the first two, `row` is its last, or NULL.
    LOPE_EVENT_FINISHED, // it reached its goal, perhaps before this job, or its program ended well
    LOPE_EVENT_STOPPED,
    LOPE_EVENT_PAUSED,
    LOPE_EVENT_INTERRUPTED,
    LOPE_EVENT_FAILED, // `text` and `status`; a crash or a hang is LOPE_ENVIRONMENT
    LOPE_EVENT_LOST    // with its node, through no fault of its own; `text` may be empty
} lope_event_kind;

// Its pointers last until the next wait.
typedef struct lope_event {
    lope_event_kind kind;
    int trial;
    const json_t *row;   // as in result.json; it has training_iteration and time_total_s
    bool awaits_verdict; // false if the job needs none, or this row ends the trial anyway
    bool cannot_save;    // as of this row
    bool is_repeated;    // the row was reported by an earlier job, too
    const char *text;
    lope_status status;
} lope_event;

// `worker` is the command that starts one, ending in NULL. A trial that gives no event for
// `timeout_s`, while it awaits no verdict, is killed and fails.
lope_status lope_executor_create(const char *const *worker, double timeout_s,
                                 lope_executor **executor, lope_error *error);

// Ends every worker, and waits for them. Accepts NULL.
void lope_executor_destroy(lope_executor *executor);

// The host's objects, for the caller to fill. Each worker is sent them before its first job.
lope_buffer *lope_executor_parcel(lope_executor *executor);

// Copies the job. A worker that cannot be started is an error; one that dies is an event.
lope_status lope_executor_start(lope_executor *executor, const lope_job *job, lope_error *error);

void lope_executor_tell(lope_executor *executor, int trial, lope_verdict verdict);

// Asks each running trial to write a checkpoint and end. One that awaits a verdict still needs it.
void lope_executor_interrupt(lope_executor *executor);

// Gives the next event, from each worker in turn.
lope_status lope_executor_wait(lope_executor *executor, double seconds, lope_event *event,
                               lope_error *error);

#endif
