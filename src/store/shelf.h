// The checkpoints in a trial's folder: listing them, adding to them, and keeping the right ones.
#ifndef LOPE_STORE_SHELF_H
#define LOPE_STORE_SHELF_H

#include "base/listener.h"
#include "store/checkpoint.h"

typedef struct lope_position {
    int64_t iterations; // finished
    int64_t updates;    // of the unfinished iteration
} lope_position;

typedef enum lope_checkpoint_kind {
    LOPE_CHECKPOINT_SAFETY,    // the first, by time or at a signal: goes once a later one is whole
    LOPE_CHECKPOINT_SCHEDULED, // by frequency or at the end: obeys num_to_keep
    LOPE_CHECKPOINT_UNREADABLE // only ever listed: never removed, and never the best
} lope_checkpoint_kind;

typedef struct lope_checkpoint_name {
    char text[56];
} lope_checkpoint_name;

// "checkpoint_000012", or "checkpoint_000012_0003" in the middle of an iteration.
lope_checkpoint_name lope_name_checkpoint(lope_position position);

typedef struct lope_checkpoint_entry {
    lope_checkpoint_name name; // of its folder, within the trial's
    lope_position position;
    lope_checkpoint_kind kind;
    double score; // NAN if there is no score attribute, or its result has no such number
} lope_checkpoint_entry;

typedef struct lope_retention {
    int num_to_keep;             // 0: all
    const char *score_attribute; // a metric's name; NULL ranks by recency
    bool lower_is_better;
} lope_retention;

typedef struct lope_shelf lope_shelf;

// Lists the checkpoints and changes nothing, so it is safe while another process trains. A missing
// folder has none. `retention` and `listener` may be NULL, and are copied.
lope_status lope_shelf_open(const char *folder, const lope_retention *retention,
                            const lope_listener *listener, lope_shelf **shelf, lope_error *error);

// Accepts NULL.
void lope_shelf_close(lope_shelf *shelf);

// Entries run from the oldest, and last until the next save or tidy. NULL where there is none.
size_t lope_shelf_count(const lope_shelf *shelf);
const lope_checkpoint_entry *lope_shelf_entry(const lope_shelf *shelf, size_t index);
const lope_checkpoint_entry *lope_shelf_latest(const lope_shelf *shelf);

// By score. NaN ranks last, and on a tie the later wins.
const lope_checkpoint_entry *lope_shelf_best(const lope_shelf *shelf);

// The entry's folder, for lope_checkpoint_load and lope_checkpoint_verify.
lope_status lope_shelf_path(const lope_shelf *shelf, const lope_checkpoint_entry *entry,
                            lope_path *path, lope_error *error);

// The rest is for the one process that runs the trial.

// Removes what a killed run left half written or half removed, and what retention no longer keeps.
// Call it on resume, after the latest checkpoint has loaded.
lope_status lope_shelf_tidy(lope_shelf *shelf, lope_error *error);

// Makes an empty folder, always at the same path, whose files become part of the next checkpoint
// that is saved. That checkpoint must be at a new position.
lope_status lope_shelf_stage(lope_shelf *shelf, lope_error *error);
lope_status lope_shelf_staging_path(const lope_shelf *shelf, lope_path *path, lope_error *error);

// Writes a checkpoint durably, then removes those that retention no longer keeps; one that cannot
// be removed gets a warning. The trial's folder must exist. Sync the logs first.
// `result` is the row of the iteration just finished, or NULL. It and the kind are added to the
// snapshot's metadata, as "result" and "kind".
// Saving at a position again replaces that checkpoint; a scheduled one stays scheduled, and keeps
// its row if `result` is NULL.
lope_status lope_shelf_save(lope_shelf *shelf, lope_snapshot *snapshot, lope_position position,
                            lope_checkpoint_kind kind, const json_t *result, lope_error *error);

#endif
