// Paths, in fixed storage so that building one needs no freeing.
#ifndef LOPE_BASE_PATH_H
#define LOPE_BASE_PATH_H

#include "base/error.h"

typedef struct lope_path {
    char text[4096];
} lope_path;

// In all of these, an argument may be the result's own text. A path that does not fit is
// LOPE_INVALID.
lope_status lope_path_set(lope_path *path, const char *text, lope_error *error);
lope_status lope_path_extend(lope_path *path, const char *text, const char *suffix,
                             lope_error *error);
lope_status lope_path_join(lope_path *path, const char *folder, const char *name,
                           lope_error *error);

// From the root, without "." parts or doubled and trailing separators. It need not exist. Links are
// not followed, so ".." stays.
lope_status lope_path_absolute(lope_path *path, const char *text, lope_error *error);

// By the text alone: "a/b/" gives "a", "a" gives "." and "/" gives "/".
lope_status lope_path_parent(lope_path *path, const char *text, lope_error *error);

// By the text alone: "a/b/" gives "b".
lope_status lope_path_last_part(lope_path *path, const char *text, lope_error *error);

bool lope_path_is_absolute(const char *text);

// For src/base, straight after a system call fails: "cannot ACTION PATH: REASON", with a remedy
// where there is one.
void lope_set_path_error(lope_error *error, const char *action, const char *path);
#define lope_fail_on_path(error, action, path)                                                     \
    (lope_set_path_error(error, action, path), LOPE_STORAGE)

#endif
