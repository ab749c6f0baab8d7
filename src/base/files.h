// Reading and writing files. A failure is LOPE_STORAGE, with the path and the system's reason.
// No child process inherits an open file.
#ifndef LOPE_BASE_FILES_H
#define LOPE_BASE_FILES_H

#include "base/folders.h"

#include <stdint.h>

#define LOPE_TEMPORARY_SUFFIX ".tmp"

// The whole of a file or pipe, followed by a NUL; the caller frees it. One longer than `limit`
// bytes is LOPE_INVALID.
lope_status lope_read_file(const char *path, size_t limit, char **data, size_t *size,
                           lope_error *error);

// Writes PATH.tmp and renames it, so `path` is always the old file or the new one.
lope_status lope_replace_file(const char *path, const void *data, size_t size,
                              lope_durability durability, lope_error *error);

// An open regular file, with no buffer of its own.
typedef struct lope_file lope_file;

typedef enum lope_file_mode {
    LOPE_FILE_READ,
    LOPE_FILE_APPEND,   // created if it is missing
    LOPE_FILE_CREATE,   // a new, empty file takes the place of any old one
    LOPE_FILE_TEMPORARY // likewise, and closing removes it unless it has been published
} lope_file_mode;

// Every mode can be read.
lope_status lope_file_open(const char *path, lope_file_mode mode, lope_file **file,
                           lope_error *error);

// Opens PATH.tmp as a temporary file, to be published as `path`, which its errors name.
lope_status lope_file_open_beside(const char *path, lope_file **file, lope_error *error);

// Accepts NULL.
void lope_file_close(lope_file *file);

const char *lope_file_path(const lope_file *file);

// The size when it was opened, and what has been changed since through this handle.
uint64_t lope_file_size(const lope_file *file);

// `got` is less than `size` only at the end of the file.
lope_status lope_file_read(lope_file *file, uint64_t offset, void *data, size_t size, size_t *got,
                           lope_error *error);

// A write that fails half way is taken back.
lope_status lope_file_append(lope_file *file, const void *data, size_t size, lope_error *error);

lope_status lope_file_truncate(lope_file *file, uint64_t size, lope_error *error);

// Returns once the contents are on the disk.
lope_status lope_file_sync(lope_file *file, lope_error *error);

// Renames the file to `path` in one step, replacing any file there. It stays open.
lope_status lope_file_publish(lope_file *file, const char *path, lope_durability durability,
                              lope_error *error);

// Asks that the next read of a synced file come from the disk, not from memory. Only a hint.
void lope_forget_cached_file(const char *path);

#endif
