// Opening the checkpoint that a user's path means.
#ifndef LOPE_TUNE_STORED_H
#define LOPE_TUNE_STORED_H

#include "algo/evaluation.h"
#include "base/path.h"
#include "config/experiment.h"

// `path` is a checkpoint's folder or file, a trial's folder (its latest checkpoint) or an
// experiment's (the best trial's best). Fills an empty snapshot, with every checksum verified, and
// gives the file that it came from. `listener` may be NULL.
lope_status lope_stored_load(const char *path, const lope_listener *listener,
                             lope_snapshot *snapshot, lope_path *file, lope_error *error);

// The settings in a checkpoint, amended. They hold no hardware but what the amendments give. A
// plugin needs `trust`, or an amendment that names it.
lope_status lope_stored_experiment(const lope_snapshot *snapshot, const char *file,
                                   const lope_sources *amendments, bool trust,
                                   const lope_listener *listener, lope_experiment *experiment,
                                   lope_error *error);

// A new reference to {"episodes", "episode_return_mean", "episode_return_ci95_low",
// "episode_return_ci95_high", "episode_return_std", "episode_return_min", "episode_return_max",
// "episode_len_mean", "device"}, or NULL.
json_t *lope_evaluation_json(const lope_evaluation *evaluation);

#endif
