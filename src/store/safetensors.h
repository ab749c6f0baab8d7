// A snapshot as a safetensors file, with a format version and checksums in its metadata.
#ifndef LOPE_STORE_SAFETENSORS_H
#define LOPE_STORE_SAFETENSORS_H

#include "base/files.h"
#include "store/snapshot.h"

enum {
    LOPE_CHECKPOINT_FORMAT = 1
};

// As the format spells it, such as "F32".
const char *lope_dtype_name(lope_dtype dtype);

// Appends to an empty file. Equal snapshots give equal bytes, in whatever order they were filled.
lope_status lope_safetensors_write(lope_file *file, const lope_snapshot *snapshot,
                                   lope_error *error);

// Fills an empty snapshot, which is left empty on failure. A damaged, truncated, foreign or newer
// file is LOPE_INVALID, and the message says which. The metadata gains "lope_format".
lope_status lope_safetensors_read(const char *path, lope_snapshot *snapshot, lope_error *error);

// Likewise, but reads and checks only the header and the file's length, and adds no tensors.
lope_status lope_safetensors_read_metadata(const char *path, lope_snapshot *snapshot,
                                           lope_error *error);

// Writing and reading that also give the header's checksum, which stands for the whole file.
lope_status lope_safetensors_write_summed(lope_file *file, const lope_snapshot *snapshot,
                                          char (*checksum)[LOPE_CHECKSUM_DIGITS + 1],
                                          lope_error *error);
lope_status lope_safetensors_read_summed(const char *path, lope_snapshot *snapshot,
                                         char (*checksum)[LOPE_CHECKSUM_DIGITS + 1],
                                         lope_error *error);

// Accepts NULL.
bool lope_is_checksum(const char *text);

#endif
