// One learner trained towards its goal in one folder, with logs and checkpoints. A trial knows
// nothing of other trials, of the experiment's folder or of its database.
#ifndef LOPE_TUNE_TRIAL_H
#define LOPE_TUNE_TRIAL_H

#include "base/path.h"
#include "tune/goal.h"

typedef struct lope_trial lope_trial;

// Creates the learner and its goal. A problem with `env` is blamed on that key.
lope_status lope_prepare_learner(const lope_experiment *experiment, const lope_listener *listener,
                                 lope_learner **learner, lope_goal *goal, lope_error *error);

// Finds every mistake in the settings, and touches no file. `experiment` must outlive the trial.
// `listener` may be NULL, and is copied.
lope_status lope_trial_create(const lope_experiment *experiment, const lope_listener *listener,
                              lope_trial **trial, lope_error *error);

// Accepts NULL.
void lope_trial_destroy(lope_trial *trial);

// Ties the trial to a folder, which need not exist, and restores the latest checkpoint there if it
// has one. Writes nothing. The folder's name is the trial's id.
lope_status lope_trial_restore(lope_trial *trial, const char *folder, lope_error *error);

// After restoring: removes what a killed run left half done.
lope_status lope_trial_tidy(lope_trial *trial, lope_error *error);

// After restoring, unless the goal is reached: makes the folder, and cuts the logs back to the
// checkpoint. If there is none, writes one and reads it back.
lope_status lope_trial_begin(lope_trial *trial, lope_error *error);

// Trains one iteration, logs it, and writes a checkpoint if one is due. LOPE_INTERRUPTED means that
// the listener asked to stop and that a checkpoint holds everything. Any failure is final.
lope_status lope_trial_step(lope_trial *trial, lope_error *error);

// The rule that the last row meets, or NULL while there is more to do.
const lope_rule *lope_trial_reached(const lope_trial *trial);

// True if the last row is the one that ended the trial. A goal lowered since is reached without it.
bool lope_trial_is_done(const lope_trial *trial);

// The last row, or NULL. It lasts until the next step.
const json_t *lope_trial_row(const lope_trial *trial);

// The latest whole checkpoint's folder. False if there is none.
bool lope_trial_checkpoint(const lope_trial *trial, lope_path *path);

const lope_learner *lope_trial_learner(const lope_trial *trial);
const lope_goal *lope_trial_goal(const lope_trial *trial);

#endif
