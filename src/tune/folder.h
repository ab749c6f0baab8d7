// An experiment's folder: making it, owning it, and the experiment.json that marks it.
#ifndef LOPE_TUNE_FOLDER_H
#define LOPE_TUNE_FOLDER_H

#include "base/lock.h"
#include "base/path.h"
#include "config/experiment.h"

#define LOPE_EXPERIMENT_FILE "experiment.json"

typedef struct lope_trial_id {
    char text[16];
} lope_trial_id;

// "t0000": a trial's id, and the name of its folder.
lope_trial_id lope_name_trial(int number);

// Makes an empty lope_results/NAME-TIMESTAMP that no other process has been given.
lope_status lope_folder_make_default(const lope_experiment *experiment, lope_path *folder,
                                     lope_error *error);

// Makes `folder` if need be, and locks it for a new experiment. Refuses one that is in use or that
// holds an experiment, and leaves it as it was.
lope_status lope_folder_claim_new(const char *folder, lope_lock **lock, lope_error *error);

// Locks a folder that holds an experiment.
lope_status lope_folder_claim(const char *folder, lope_lock **lock, lope_error *error);

// Removes a new experiment that could not start, so that the folder can be claimed again.
void lope_folder_clear(const char *folder);

lope_status lope_folder_is_in_use(const char *folder, bool *in_use, lope_error *error);
lope_status lope_folder_has_experiment(const char *folder, bool *has, lope_error *error);

// For a folder that has proved to be nothing else: fails, naming one, if it holds experiments.
lope_status lope_folder_refuse_parent(const char *folder, lope_error *error);

// Loads experiment.json, amended by `amendments` unless that is NULL.
lope_status lope_folder_read(const char *folder, const lope_sources *amendments,
                             const lope_listener *listener, lope_experiment *experiment,
                             lope_error *error);

// Replaces experiment.json, durably and in one step.
lope_status lope_folder_write(const char *folder, const json_t *document, lope_error *error);

#endif
