// Folders and the names in them. A failure is LOPE_STORAGE, with the path and the system's reason.
#ifndef LOPE_BASE_FOLDERS_H
#define LOPE_BASE_FOLDERS_H

#include "base/path.h"

typedef enum lope_durability {
    LOPE_SURVIVES_KILL,     // costs nothing extra
    LOPE_SURVIVES_POWER_CUT // waits for the disk, about a millisecond for each file and folder
} lope_durability;

typedef enum lope_path_kind {
    LOPE_PATH_MISSING,
    LOPE_PATH_FILE,
    LOPE_PATH_FOLDER,
    LOPE_PATH_OTHER // a pipe, a device or a socket
} lope_path_kind;

// Follows links. A missing path is no failure.
lope_status lope_path_kind_of(const char *path, lope_path_kind *kind, lope_error *error);

// Makes `path` and its missing parents. One that is already there is no failure.
lope_status lope_make_folders(const char *path, lope_durability durability, lope_error *error);

// Makes one folder. `made` is false if the name was taken, so of two processes only one makes it.
lope_status lope_make_new_folder(const char *path, bool *made, lope_error *error);

// Return once the names in the folder, or in the folder that holds `path`, are on the disk.
lope_status lope_sync_folder(const char *path, lope_error *error);
lope_status lope_sync_parent(const char *path, lope_error *error);

// Likewise for every file and folder below `path`. Links are not followed.
lope_status lope_sync_contents(const char *path, lope_error *error);

// In one step. Replaces a file, but never a folder that holds something.
lope_status lope_rename(const char *from, const char *to, lope_error *error);

// Removes a file, or a folder and all that is in it. A link is removed, never followed. A missing
// path is no failure.
lope_status lope_remove_tree(const char *path, lope_error *error);

typedef struct lope_names {
    char **names; // in strcmp's order, without "." and ".."
    size_t count;
} lope_names;

// On success, release the result.
lope_status lope_list_folder(const char *path, lope_names *names, lope_error *error);
void lope_names_release(lope_names *names);

#endif
