// A user's own code as a trial, whether a program or a host's trainable: its reports become rows,
// and its files checkpoints. Private to src/tune.
#ifndef LOPE_TUNE_REPORTER_H
#define LOPE_TUNE_REPORTER_H

#include "tune/trainable.h"

// Starts as {0}, but for `write_files`.
typedef struct lope_reporter {
    lope_record record;
    // Has the code save into the shelf's staging folder, which is empty.
    lope_status (*write_files)(struct lope_reporter *self, lope_snapshot *snapshot,
                               lope_error *error);
    lope_path restore; // empty if it starts afresh
    bool has_reported; // since it was started
    double seconds;    // in iterations, over every start
    double timed_from; // lope_seconds() when this iteration began
} lope_reporter;

// As in lope_trainable. Close the record whatever the status.
lope_status lope_reporter_open(lope_reporter *self, const lope_job *job,
                               const lope_listener *listener, lope_error *error);
lope_status lope_reporter_begin(lope_reporter *self, lope_error *error);

// Takes over the report.
lope_status lope_reporter_make_row(lope_reporter *self, json_t *report, lope_error *error);

// Logs that row, with a checkpoint if one is due.
lope_status lope_reporter_log(lope_reporter *self, lope_verdict verdict, lope_error *error);

// After a row: saves if that is possible and needed, and gives LOPE_INTERRUPTED.
lope_status lope_reporter_leave(lope_reporter *self, lope_error *error);

// Stores that the code ended by itself, after the last row.
lope_status lope_reporter_record_end(lope_record *record, lope_error *error);

#endif
