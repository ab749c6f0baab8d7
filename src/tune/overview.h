// How an experiment stands. Safe while another process trains, and loads no plugin.
#ifndef LOPE_TUNE_OVERVIEW_H
#define LOPE_TUNE_OVERVIEW_H

#include "base/path.h"
#include "config/experiment.h"
#include "tune/database.h"

typedef struct lope_overview {
    lope_path folder; // absolute
    lope_experiment experiment;
    lope_trial_list trials;  // those drawn so far; none is running unless a process runs it
    int best;                // a trial's number, or -1 if there is none
    lope_database *database; // NULL if a kill came before it was made
    json_t *lineage;         // owned; NULL until lope_overview_lineage has read it
    lope_listener listener;
} lope_overview;

// Reads experiment.json and the database, and no trial's folder. `listener` may be NULL, and is
// copied.
lope_status lope_overview_open(const char *folder, const lope_listener *listener,
                               lope_overview **overview, lope_error *error);
void lope_overview_close(lope_overview *overview); // accepts NULL

// Borrows the array of lope_database_lineage, with trials' ids in place of their numbers. NULL
// unless the scheduler is PBT.
lope_status lope_overview_lineage(lope_overview *overview, const json_t **lineage,
                                  lope_error *error);

// A new reference to a trial's tuned values as they are now, or to null if it has none.
json_t *lope_overview_parameters(const lope_overview *overview, size_t number);

// A new reference to {"id", "status", "error", "dir", "parameters", "config", "changes", "last",
// "checkpoint", "best_checkpoint"}, with "schedule" under PBT. The trial need not be drawn yet.
// Paths are absolute, and hold the file system's bytes whether or not those are UTF-8.
lope_status lope_overview_trial(lope_overview *overview, int number, json_t **trial,
                                lope_error *error);

// By score under `mode`. A trial without one ranks below the rest, and a failed trial below that.
bool lope_trial_outranks(const lope_trial_record *first, const lope_trial_record *second,
                         lope_order mode);

// The earliest trial that none outranks, or -1 if the list is empty.
int lope_best_trial(const lope_trial_list *trials, lope_order mode);

// How many trials are in each state. Those not drawn yet are pending.
void lope_count_trials(const lope_experiment *experiment, const lope_trial_list *trials,
                       int64_t counts[LOPE_TRIAL_STATES]);

#endif
