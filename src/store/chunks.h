// The files beside a state file that hold its bulks (base/bulk.h): a safetensors file for each
// chunk, named after its header's checksum. The state file's metadata lists them.
//
// A name thus means one content. A new file never disturbs the checkpoint that it is to replace,
// and a chunk that has not changed is linked to from the last, unread.
#ifndef LOPE_STORE_CHUNKS_H
#define LOPE_STORE_CHUNKS_H

#include "store/safetensors.h"

#define LOPE_CHUNKS_KEY "chunks"
#define LOPE_CHUNK_PREFIX "replay_"
#define LOPE_UNFINISHED_CHUNK "replay" LOPE_TEMPORARY_SUFFIX

typedef struct lope_chunk_name {
    char text[40];
} lope_chunk_name;

lope_chunk_name lope_name_chunk(const char *checksum);

// Puts the snapshot's bulks in the folder durably, and then appends the snapshot, with the list of
// them, to the empty state file.
lope_status lope_write_state(const char *folder, lope_file *file, const lope_snapshot *snapshot,
                             lope_error *error);

// Removes the chunks that the folder's state file does not list, as far as it can.
void lope_sweep_chunks(const char *folder);

// Replaces the bulks' rows by those of the checkpoint that the snapshot was loaded from, or by the
// newest that fit. One that it lacks is left empty, and so are all if the snapshot was captured and
// not loaded. After LOPE_INVALID they are as they were.
lope_status lope_read_bulks(const lope_snapshot *snapshot, lope_bulk *const *bulks, size_t count,
                            lope_error *error);

// Reads from the disk every chunk that a loaded snapshot lists, and checks it.
lope_status lope_verify_chunks(const lope_snapshot *snapshot, lope_error *error);

#endif
