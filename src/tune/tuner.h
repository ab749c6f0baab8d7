// An experiment of many trials, started or resumed by this process, which holds its folder's lock.
#ifndef LOPE_TUNE_TUNER_H
#define LOPE_TUNE_TUNER_H

#include "config/experiment.h"
#include "tune/database.h"

typedef struct lope_tuner lope_tuner;

// `worker` is as for lope_executor_create, and must outlive the tuner. `listener` may be NULL, and
// is copied. It hears of each trial that fails, and may interrupt.

// Checks everything, then makes the folder. It takes over `experiment`, whatever the status. With
// `out` NULL the folder is a new one under lope_results.
lope_status lope_tuner_start(lope_experiment *experiment, const char *out,
                             const char *const *worker, const lope_listener *listener,
                             lope_tuner **tuner, lope_error *error);

// Carries on with an experiment that is tuned once it is amended. A refusal changes nothing in the
// folder. A stored plugin or command needs `trust`, or an amendment that names it again.
lope_status lope_tuner_resume(const char *folder, const lope_sources *amendments, bool trust,
                              const char *const *worker, const lope_listener *listener,
                              lope_tuner **tuner, lope_error *error);

// Starts trials and deals with their events, for up to a tenth of a second. Call it until the tuner
// is done or the call fails. A trial's failure is not the call's. LOPE_INTERRUPTED comes once every
// running trial has written its checkpoint.
lope_status lope_tuner_step(lope_tuner *tuner, lope_error *error);
bool lope_tuner_is_done(const lope_tuner *tuner);

// Accepts NULL.
void lope_tuner_close(lope_tuner *tuner);

// One line that names the trials, the searcher, the scheduler and the resources.
const char *lope_tuner_summary(const lope_tuner *tuner);
const char *lope_tuner_folder(const lope_tuner *tuner);
const lope_experiment *lope_tuner_experiment(const lope_tuner *tuner);

// The trials that have been drawn so far, by number. The rest of tuning.trial_count are pending.
const lope_trial_list *lope_tuner_trials(const lope_tuner *tuner);

#endif
