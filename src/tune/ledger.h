// The tuner's own use of experiment.db. Writes gather in one transaction until lope_ledger_commit.
#ifndef LOPE_TUNE_LEDGER_H
#define LOPE_TUNE_LEDGER_H

#include "base/folders.h"
#include "tune/database.h"

// Readies the database for many small commits. Call it before any write.
lope_status lope_ledger_open(lope_database *database, lope_error *error);
lope_status lope_ledger_commit(lope_database *database, lope_durability durability,
                               lope_error *error);

// Adds or replaces a trial's record, and keeps its point and notes.
lope_status lope_ledger_put_record(lope_database *database, int trial,
                                   const lope_trial_record *record, lope_error *error);

// For a trial that has a record. Both take over the value, and report NULL as a lack of memory.
lope_status lope_ledger_put_point(lope_database *database, int trial, json_t *point,
                                  lope_error *error);
lope_status lope_ledger_put_notes(lope_database *database, int trial, json_t *notes,
                                  lope_error *error);

// New references, each NULL if none was stored.
lope_status lope_ledger_history(lope_database *database, int trial, json_t **point, json_t **notes,
                                lope_error *error);

// Records that `trial`, as `record` still has it, takes the donor's state and these parameters.
lope_status lope_ledger_put_exploit(lope_database *database, int trial,
                                    const lope_trial_record *record, int donor,
                                    int64_t donor_iteration, const char *parameters,
                                    lope_error *error);

// The time that tuners have spent on the experiment.
lope_status lope_ledger_seconds(lope_database *database, double *seconds, lope_error *error);
lope_status lope_ledger_put_seconds(lope_database *database, double seconds, lope_error *error);

#endif
