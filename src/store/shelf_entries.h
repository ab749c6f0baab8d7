// A shelf's list in memory. Private to src/store.
#ifndef LOPE_STORE_SHELF_ENTRIES_H
#define LOPE_STORE_SHELF_ENTRIES_H

#include "store/shelf.h"

struct lope_shelf {
    lope_path folder;
    int num_to_keep;
    char *score_attribute; // or NULL
    bool lower_is_better;
    bool is_staged; // the next checkpoint's folder exists, with files in it
    lope_listener listener;
    lope_checkpoint_entry *entries; // by position
    size_t count, capacity;
};

// Only the one spelling counts, so a user's "checkpoint_000012_copy" is left alone.
bool lope_parse_checkpoint_name(const char *name, lope_position *position);

// Room comes first, so that recording a checkpoint that is already on the disk cannot fail.
lope_status lope_shelf_make_room(lope_shelf *shelf, lope_error *error);

// Replaces any entry at the same position, and returns the index.
size_t lope_shelf_record(lope_shelf *shelf, const lope_checkpoint_entry *entry);

// Settles the kind and score of an entry about to be saved, and adds to the snapshot's metadata
// what listing will need.
lope_status lope_shelf_label(const lope_shelf *shelf, lope_checkpoint_entry *entry,
                             const json_t *result, lope_snapshot *snapshot, lope_error *error);

bool lope_shelf_outranks(const lope_shelf *shelf, const lope_checkpoint_entry *first,
                         const lope_checkpoint_entry *second);

#endif
