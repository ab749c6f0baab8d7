// experiment.db: the state of each trial, and the settings changed along the way.
#ifndef LOPE_TUNE_DATABASE_H
#define LOPE_TUNE_DATABASE_H

#include "base/error.h"

#include <jansson.h>
#include <stdint.h>

#define LOPE_DATABASE_FILE "experiment.db"

typedef enum lope_trial_state {
    LOPE_TRIAL_PENDING,
    LOPE_TRIAL_RUNNING,
    LOPE_TRIAL_PAUSED,
    LOPE_TRIAL_INTERRUPTED,
    LOPE_TRIAL_FINISHED,
    LOPE_TRIAL_STOPPED,
    LOPE_TRIAL_FAILED,
    LOPE_TRIAL_STATES
} lope_trial_state;

// A row of the table of trials. A single run keeps only its state and its error there.
typedef struct lope_trial_record {
    lope_trial_state state;
    char *error;      // of its latest failure, or NULL
    char *parameters; // as they are now: the JSON of lope_space_realise, or NULL
    // Of its latest report. The score is the metric's own value, whatever the mode, or NAN.
    int64_t iterations, steps;
    double seconds, score;
    int failures;
    int64_t stops_at, inherits_at; // as in lope_job; 0: neither
    int64_t donates_at;            // the iteration of the state that PBT may clone; 0: none
} lope_trial_record;

// Starts as {0}, and owns its records' text.
typedef struct lope_trial_list {
    lope_trial_record *records; // by number
    size_t count, capacity;
} lope_trial_list;

void lope_trial_list_release(lope_trial_list *list);

const char *lope_trial_state_name(lope_trial_state state);

typedef struct lope_database lope_database;

// Writes a database, durably and in one step: of one running trial, or if `is_tuned` of none. Needs
// the folder's lock.
lope_status lope_database_create(const char *folder, bool is_tuned, lope_error *error);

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

// Fills an empty list, which the caller releases whatever the status.
lope_status lope_database_trials(lope_database *database, lope_trial_list *trials,
                                 lope_error *error);

// A new array, from the oldest, of {"trial", "after_iteration", "donor", "donor_iteration",
// "before", "after"}: each time PBT replaced a trial, with that trial's parameters on either side.
lope_status lope_database_lineage(lope_database *database, json_t **lineage, lope_error *error);

// A new array of {"after_iteration", "key", "from", "to"}, from the oldest.
lope_status lope_database_changes(lope_database *database, int trial, json_t **changes,
                                  lope_error *error);

#endif
