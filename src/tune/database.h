// experiment.db: the state of each trial, and the settings changed along the way.
#ifndef LOPE_TUNE_DATABASE_H
#define LOPE_TUNE_DATABASE_H

#include "base/error.h"

#include <jansson.h>
#include <stdint.h>

#define LOPE_DATABASE_FILE "experiment.db"

typedef enum lope_trial_state {
    LOPE_TRIAL_RUNNING,
    LOPE_TRIAL_INTERRUPTED,
    LOPE_TRIAL_FINISHED,
    LOPE_TRIAL_FAILED
} lope_trial_state;

const char *lope_trial_state_name(lope_trial_state state);

typedef struct lope_database lope_database;

// Writes a database of one running trial, durably and in one step. Needs the folder's lock.
lope_status lope_database_create(const char *folder, lope_error *error);

// Gives NULL if the folder has none. A damaged or newer one is LOPE_INVALID.
lope_status lope_database_open(const char *folder, lope_database **database, lope_error *error);

// Accepts NULL.
void lope_database_close(lope_database *database);

// `message` is a failed trial's error, or NULL.
lope_status lope_database_set_state(lope_database *database, int trial, lope_trial_state state,
                                    const char *message, lope_error *error);

// Records an array from lope_experiment_changes as taking effect after `iterations`.
lope_status lope_database_add_changes(lope_database *database, int trial, int64_t iterations,
                                      const json_t *changes, lope_error *error);

// A new array of {"number", "status", "error"}, by number.
lope_status lope_database_trials(lope_database *database, json_t **trials, lope_error *error);

// A new array of {"after_iteration", "key", "from", "to"}, from the oldest.
lope_status lope_database_changes(lope_database *database, int trial, json_t **changes,
                                  lope_error *error);

#endif
