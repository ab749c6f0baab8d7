// A second name for files that nobody changes in place.
#ifndef LOPE_BASE_LINKS_H
#define LOPE_BASE_LINKS_H

#include "base/error.h"

#include <stdint.h>

// Tells a file from every other, and from itself once it has been written to.
typedef struct lope_stamp {
    uint64_t device, number, size, changed;
} lope_stamp;

// All zeros if there is no such file.
lope_stamp lope_stamp_of(const char *path);
bool lope_has_stamp(const char *path, lope_stamp stamp);

// False if it cannot be done, or `to` is taken.
bool lope_link_file(const char *from, const char *to);

// Makes `to` a folder with all that `from` holds, durably: as hard links, or as copies where the
// file system has none. Whatever was at `to` is removed first. Its parent must exist.
lope_status lope_link_folder(const char *from, const char *to, lope_error *error);

#endif
