// The inside of a tuner, shared by its files:
//   tuner.c         starting, resuming and closing
//   tuner_trials.c  drawing trials and starting them
//   tuner_events.c  what running trials say
//   tuner_host.c    what the host supplies, and hears
//   tuner_clones.c  the folders that PBT passes from trial to trial
// What a verdict or a job depends on is committed to the database before that is sent, so that
// after a kill, no trial's folder is ahead of a decision.
#ifndef LOPE_TUNE_TUNER_PARTS_H
#define LOPE_TUNE_TUNER_PARTS_H

#include "config/metric.h"
#include "tune/executor.h"
#include "tune/home.h"
#include "tune/ledger.h"
#include "tune/scheduler.h"
#include "tune/searcher.h"
#include "tune/slots.h"
#include "tune/tuner.h"

// A name that the user gave, which for a command is looked up in its reports as they come.
typedef struct lope_sought_metric {
    const char *name; // NULL: none is wanted
    const char *key;  // where it was given
    lope_metric metric;
    bool is_found;
    lope_error why_not; // by the latest report
} lope_sought_metric;

typedef enum lope_tuner_phase {
    LOPE_TUNING,
    LOPE_OUT_OF_TIME, // in these two, running trials have been asked to end, and no others start
    LOPE_SIGNALLED,
    LOPE_CALLED_OFF, // by the host: each running trial stops at its next report
    LOPE_TUNED
} lope_tuner_phase;

struct lope_tuner {
    lope_home home;
    lope_terms terms;
    lope_slots slots;
    lope_searcher *searcher;
    lope_scheduler *scheduler;
    lope_executor *executor;
    lope_trial_list trials;
    int *waiting; // drawn trials that need a slot, in the order in which they came to
    size_t waiting_count, waiting_capacity;
    int running;
    double *point; // room for one
    lope_sought_metric score, time;
    lope_tuner_phase phase;
    bool has_checked_storage, has_asked_for_saves;
    int refusals; // of a user's code, as LOPE_INVALID
    char last_warning[1024];
    double clock_origin; // lope_seconds() less the experiment's time so far
    char summary[512];
};

static inline const lope_tuning *lope_tuning_of(const lope_tuner *tuner) {
    return &tuner->home.experiment.tuning;
}

static inline bool lope_is_on_cluster(const lope_tuner *tuner) {
    return lope_tuning_of(tuner)->executor != LOPE_EXECUTOR_LOCAL;
}

// The metric's value as searchers and schedulers take it: higher is better.
static inline double lope_ranked(const lope_tuner *tuner, double score) {
    return tuner->home.experiment.mode == LOPE_MINIMIZE ? -score : score;
}

// tuner_trials.c
lope_status lope_tuner_store(lope_tuner *tuner, int trial, lope_error *error);
lope_status lope_tuner_commit(lope_tuner *tuner, lope_durability durability, lope_error *error);
lope_status lope_tuner_queue(lope_tuner *tuner, int trial, lope_trial_state state,
                             lope_error *error);
lope_status lope_tuner_retire(lope_tuner *tuner, int trial,
                              lope_error *error); // it has ended for good
lope_status lope_tuner_fail_trial(lope_tuner *tuner, int trial, lope_status status,
                                  const char *message, lope_error *error);
bool lope_tuner_has_waiting(const lope_tuner *tuner);
lope_status lope_tuner_fill_slots(lope_tuner *tuner, lope_error *error);
lope_status lope_tuner_trial_folder(const lope_tuner *tuner, int trial, lope_path *path,
                                    lope_error *error);

// tuner_events.c: sets `is_found` if the row has it.
void lope_seek_metric(lope_sought_metric *sought, const json_t *row);

// tuner_host.c
lope_status lope_tuner_send_objects(lope_tuner *tuner, lope_error *error);
// Replaces the reference, which the caller releases whatever the status. NULL is a lack of memory.
lope_status lope_tuner_compute(const lope_tuner *tuner, json_t **parameters, bool is_mutated,
                               lope_error *error);
// Fills in the folder. True if the trial is to stop.
bool lope_tuner_tell(lope_tuner *tuner, int trial, lope_news news);
bool lope_tuner_is_abandoned(const lope_tuner *tuner);

// tuner_clones.c
lope_status lope_tuner_inheritance(const lope_tuner *tuner, int trial, int64_t iteration,
                                   lope_path *path, lope_error *error);
lope_status lope_tuner_donate(lope_tuner *tuner, int trial, const char *checkpoint,
                              lope_error *error);
lope_status lope_tuner_exploit(lope_tuner *tuner, lope_error *error);           // all that are due
lope_status lope_tuner_tidy_clones(const lope_tuner *tuner, lope_error *error); // after a kill

#endif
