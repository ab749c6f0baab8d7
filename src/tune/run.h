// An experiment of one trial, started or resumed by this process, which holds its folder's lock.
#ifndef LOPE_TUNE_RUN_H
#define LOPE_TUNE_RUN_H

#include "tune/trial.h"

typedef struct lope_run lope_run;

// Takes over `experiment`, whatever the status.
// Checks everything, then makes the folder, up to its first checkpoint. With `out` NULL the folder
// is a new one under lope_results. `listener` may be NULL, and is copied.
lope_status lope_run_start(lope_experiment *experiment, const char *out,
                           const lope_listener *listener, lope_run **run, lope_error *error);

// Carries on from the latest checkpoint. A refusal changes nothing in the folder. If the trial has
// reached its goal already, the amendments are not stored.
lope_status lope_run_resume(const char *folder, const lope_sources *amendments, bool trust,
                            const lope_listener *listener, lope_run **run, lope_error *error);

// lope_trial_step, and the record of how the trial ended. Call it until the trial has reached its
// goal or the call fails.
lope_status lope_run_step(lope_run *run, lope_error *error);

// Accepts NULL.
void lope_run_close(lope_run *run);

const char *lope_run_folder(const lope_run *run);
const lope_experiment *lope_run_experiment(const lope_run *run);
const lope_trial *lope_run_trial(const lope_run *run);

#endif
