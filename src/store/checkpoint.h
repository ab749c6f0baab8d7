// One checkpoint, anywhere: a folder that holds state.safetensors.
#ifndef LOPE_STORE_CHECKPOINT_H
#define LOPE_STORE_CHECKPOINT_H

#include "store/safetensors.h"

#define LOPE_STATE_FILE "state.safetensors"

// Makes the folder if need be, and replaces its state file durably and in one step. The snapshot's
// bulks go beside it (store/chunks.h). Other files in the folder are left alone.
lope_status lope_checkpoint_save(const char *folder, const lope_snapshot *snapshot,
                                 lope_error *error);

// The state file that `path` means: itself if it is a file, or the one in it if it is a folder.
// `found` is false for a folder without one, such as a trial's. A missing path is LOPE_INVALID.
lope_status lope_checkpoint_find(const char *path, lope_path *file, bool *found, lope_error *error);

// Reads a checkpoint, named by its folder or its file, as lope_safetensors_read does. Its chunks
// are not read.
lope_status lope_checkpoint_load(const char *path, lope_snapshot *snapshot, lope_error *error);

// Reads a checkpoint back from the disk. LOPE_STORAGE unless its tensors are the snapshot's, and
// its chunks match their checksums.
lope_status lope_checkpoint_verify(const char *path, const lope_snapshot *snapshot,
                                   lope_error *error);

#endif
