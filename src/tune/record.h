// What a trial has done so far: its last row, its logs and its checkpoints, and the rules for when
// to write which. lope's own algorithms and users' programs share it. Private to src/tune.
#ifndef LOPE_TUNE_RECORD_H
#define LOPE_TUNE_RECORD_H

#include "store/logs.h"
#include "store/shelf.h"
#include "tune/goal.h"
#include "tune/verdict.h"

// Starts as {experiment, listener}.
typedef struct lope_record {
    const lope_experiment *experiment;
    lope_listener listener;
    lope_goal goal;
    int64_t stops_at;   // above 0: a scheduler makes this iteration the last
    bool cannot_save;   // a program that only prints
    bool chooses_saves; // a function: `cannot_save` is of the last row, which is saved if it can be
    bool ended_itself;  // a program said that it was done, or exited
    lope_path folder;
    json_t *id;
    lope_shelf *shelf;
    lope_logs *logs;
    json_t *row;              // the last, or NULL
    const lope_rule *reached; // by that row
    double saved_at;          // lope_seconds() at the last checkpoint
} lope_record;

// Lists the checkpoints in a folder, which need not exist. Its name is the trial's id.
lope_status lope_record_open(lope_record *record, const char *folder, lope_error *error);
void lope_record_close(lope_record *record);

// Reads the latest checkpoint, which must exist, and takes its row as the last. The caller
// releases the snapshot whatever the status.
lope_status lope_record_load(lope_record *record, lope_snapshot *snapshot, lope_path *path,
                             lope_error *error);

// Adds to an error about the latest checkpoint how to resume from the one before.
lope_status lope_record_name_way_back(const lope_record *record, lope_error *error);

// Fails unless the latest checkpoint's name agrees with the `position` that it holds.
lope_status lope_record_check_name(const lope_record *record, lope_position position,
                                   lope_error *error);

// After loading: finds whether an earlier run reached the goal or `stops_at`.
lope_status lope_record_find_end(lope_record *record, lope_error *error);

// Makes the folder, removes what a kill left, and cuts the logs back to `iterations`. Takes over
// `params`, and reports NULL as a lack of memory.
lope_status lope_record_begin(lope_record *record, json_t *params, int64_t iterations,
                              lope_error *error);

bool lope_record_is_saved(const lope_record *record, lope_position position);
bool lope_record_interval_has_passed(const lope_record *record);
bool lope_record_is_finished(const lope_record *record);
bool lope_record_is_stopped(const lope_record *record);
bool lope_row_says_done(const json_t *row);

// What becomes of the last row.
typedef struct lope_plan {
    bool is_last, saves;
    lope_checkpoint_kind kind;
} lope_plan;

lope_plan lope_record_plan(const lope_record *record, lope_verdict verdict);

// Adds `checkpoint`, `trial_id` and `done` to the last row.
lope_status lope_record_label(lope_record *record, lope_plan plan, lope_error *error);

// Labels the last row, logs it, and then saves `snapshot` if the plan says so.
lope_status lope_record_log(lope_record *record, lope_plan plan, lope_snapshot *snapshot,
                            lope_error *error);

lope_status lope_record_save(lope_record *record, lope_snapshot *snapshot, lope_position position,
                             lope_checkpoint_kind kind, lope_error *error);

// The latest whole checkpoint's folder. False if there is none.
bool lope_record_checkpoint(const lope_record *record, lope_path *path);

#endif
