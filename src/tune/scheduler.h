// Deciding which trials go on. A scheduler touches no file and no process. Its whole state is one
// JSON note a trial, so adding the trials with their notes to a new one restores it.
// A higher score is better here, and NAN is the worst.
#ifndef LOPE_TUNE_SCHEDULER_H
#define LOPE_TUNE_SCHEDULER_H

#include "config/tuning.h"
#include "tune/verdict.h"

typedef struct lope_scheduler lope_scheduler;

// `config` must outlive it.
lope_status lope_scheduler_create(const lope_scheduler_config *config, uint64_t seed,
                                  lope_scheduler **created, lope_error *error);
void lope_scheduler_destroy(lope_scheduler *scheduler); // accepts NULL

// Adds the next trial; they are numbered from 0. `notes` is NULL for a new one. PBT is given its
// whole population before any report.
lope_status lope_scheduler_add(lope_scheduler *scheduler, const json_t *notes, lope_error *error);

// A new reference, or NULL if memory ran out.
json_t *lope_scheduler_notes(const lope_scheduler *scheduler, int trial);

// Gives a trial whose notes have changed since this last gave it. False if there is none.
bool lope_scheduler_next_changed(lope_scheduler *scheduler, int *trial);

// Whether a trial still takes part. It does from when it is added, and again if it is extended.
void lope_scheduler_set_live(lope_scheduler *scheduler, int trial, bool live);

// CONTINUE, STOP, or from PBT, SAVE. A trial that was restored from a checkpoint reports times that
// it has reported before.
lope_status lope_scheduler_report(lope_scheduler *scheduler, int trial, double time, double score,
                                  lope_verdict *verdict, lope_error *error);

// After SAVE, once the trial's state can be given to others: CONTINUE or PAUSE. `others_wait` says
// that a trial which may run is waiting for room. A trial that is to be replaced is paused.
lope_verdict lope_scheduler_saved(lope_scheduler *scheduler, int trial, bool others_wait);

// Gives a paused trial that is to take a donor's last saved state, and counts that as done. Call it
// after each event until it gives false. `trial` may still be on its way to being paused.
bool lope_scheduler_next_exploit(lope_scheduler *scheduler, int *trial, int *donor);

// A new reference to the donor's parameters, mutated, for that exploit. NULL if memory ran out.
json_t *lope_scheduler_explore(const lope_scheduler *scheduler, int trial,
                               const json_t *parameters);

// Of the waiting trials, the one with the lowest turn starts next. INFINITY: this one may not yet.
// Unless no trial is live, some live trial always may.
double lope_scheduler_turn(const lope_scheduler *scheduler, int trial);

#endif
