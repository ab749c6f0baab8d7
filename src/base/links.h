// A second name for files that nobody changes in place.
#ifndef LOPE_BASE_LINKS_H
#define LOPE_BASE_LINKS_H

#include "base/error.h"

// Makes `to` a folder with all that `from` holds, durably: as hard links, or as copies where the
// file system has none. Whatever was at `to` is removed first. Its parent must exist.
lope_status lope_link_folder(const char *from, const char *to, lope_error *error);

#endif
