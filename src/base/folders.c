#include "base/folders.h"

#include "base/files.h"
#include "base/memory.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static bool was_missing(void) {
    return errno == ENOENT || errno == ENOTDIR;
}

lope_status lope_path_kind_of(const char *path, lope_path_kind *kind, lope_error *error) {
    struct stat facts;
    *kind = LOPE_PATH_MISSING;
    if (stat(path, &facts) != 0)
        return was_missing() ? LOPE_OK : lope_fail_on_path(error, "look at", path);
    if (S_ISDIR(facts.st_mode))
        *kind = LOPE_PATH_FOLDER;
    else
        *kind = S_ISREG(facts.st_mode) ? LOPE_PATH_FILE : LOPE_PATH_OTHER;
    return LOPE_OK;
}

lope_status lope_make_new_folder(const char *path, bool *made, lope_error *error) {
    *made = mkdir(path, 0777) == 0;
    return *made || errno == EEXIST ? LOPE_OK : lope_fail_on_path(error, "make the folder", path);
}

// The parent is there already.
static lope_status ensure_folder(const char *path, lope_durability durability, lope_error *error) {
    lope_path_kind kind = LOPE_PATH_MISSING;
    LOPE_TRY(lope_path_kind_of(path, &kind, error));
    if (kind == LOPE_PATH_MISSING) {
        bool made = false;
        LOPE_TRY(lope_make_new_folder(path, &made, error));
        if (durability == LOPE_SURVIVES_POWER_CUT)
            LOPE_TRY(lope_sync_parent(path, error));
        LOPE_TRY(lope_path_kind_of(path, &kind, error));
    }
    if (kind != LOPE_PATH_FOLDER)
        return lope_fail(error, LOPE_STORAGE, "cannot make the folder %s: a file has that name",
                         path);
    return LOPE_OK;
}

lope_status lope_make_folders(const char *path, lope_durability durability, lope_error *error) {
    lope_path part;
    LOPE_TRY(lope_path_set(&part, path, error));
    for (char *end = strchr(part.text, '/'); end; end = strchr(end + 1, '/')) {
        if (end == part.text)
            continue;
        *end = '\0';
        LOPE_TRY(ensure_folder(part.text, durability, error));
        *end = '/';
    }
    return ensure_folder(path, durability, error);
}

lope_status lope_sync_folder(const char *path, lope_error *error) {
    int descriptor = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (descriptor < 0) // a folder that may be written but not listed cannot be synced by anyone
        return errno == EACCES ? LOPE_OK : lope_fail_on_path(error, "write to the folder", path);
    int result = 0;
    do
        result = fsync(descriptor);
    while (result != 0 && errno == EINTR);
    // Some network file systems have no way to sync a folder.
    bool done = result == 0 || errno == EINVAL || errno == ENOTSUP;
    lope_status status = done ? LOPE_OK : lope_fail_on_path(error, "write to the folder", path);
    close(descriptor);
    return status;
}

lope_status lope_sync_parent(const char *path, lope_error *error) {
    lope_path parent;
    LOPE_TRY(lope_path_parent(&parent, path, error));
    return lope_sync_folder(parent.text, error);
}

lope_status lope_rename(const char *from, const char *to, lope_error *error) {
    return rename(from, to) == 0 ? LOPE_OK : lope_fail_on_path(error, "put in place", to);
}

// `path` is longer while this runs. One buffer serves every level, to spare the stack.
static lope_status visit_contents(lope_path *path, lope_status (*visit)(lope_path *, lope_error *),
                                  lope_error *error) {
    lope_names names;
    LOPE_TRY(lope_list_folder(path->text, &names, error));
    size_t length = strlen(path->text);
    lope_status status = LOPE_OK;
    for (size_t i = 0; i < names.count && status == LOPE_OK; i++) {
        status = lope_path_join(path, path->text, names.names[i], error);
        if (status == LOPE_OK)
            status = visit(path, error);
        path->text[length] = '\0';
    }
    lope_names_release(&names);
    return status;
}

static lope_status sync_tree(lope_path *path, lope_error *error) {
    struct stat facts;
    if (lstat(path->text, &facts) != 0)
        return lope_fail_on_path(error, "look at", path->text);
    if (S_ISDIR(facts.st_mode)) {
        LOPE_TRY(visit_contents(path, sync_tree, error));
        return lope_sync_folder(path->text, error);
    }
    if (!S_ISREG(facts.st_mode))
        return LOPE_OK;
    lope_file *file = NULL;
    LOPE_TRY(lope_file_open(path->text, LOPE_FILE_READ, &file, error));
    lope_status status = lope_file_sync(file, error);
    lope_file_close(file);
    return status;
}

lope_status lope_sync_contents(const char *path, lope_error *error) {
    lope_path tree;
    LOPE_TRY(lope_path_set(&tree, path, error));
    return visit_contents(&tree, sync_tree, error);
}

static lope_status remove_below(lope_path *path, lope_error *error) {
    struct stat facts;
    if (lstat(path->text, &facts) != 0)
        return was_missing() ? LOPE_OK : lope_fail_on_path(error, "remove", path->text);
    if (S_ISDIR(facts.st_mode))
        LOPE_TRY(visit_contents(path, remove_below, error));
    if ((S_ISDIR(facts.st_mode) ? rmdir(path->text) : unlink(path->text)) != 0 && !was_missing())
        return lope_fail_on_path(error, "remove", path->text);
    return LOPE_OK;
}

lope_status lope_remove_tree(const char *path, lope_error *error) {
    lope_path tree;
    LOPE_TRY(lope_path_set(&tree, path, error));
    // With a trailing separator, the system would follow a link.
    for (size_t length = strlen(path); length > 1 && path[length - 1] == '/'; length--)
        tree.text[length - 1] = '\0';
    return remove_below(&tree, error);
}

static lope_status read_names(DIR *folder, const char *path, lope_names *names, lope_error *error) {
    size_t capacity = 0;
    for (;;) {
        errno = 0;
        const struct dirent *entry = readdir(folder);
        if (!entry)
            return errno == 0 ? LOPE_OK : lope_fail_on_path(error, "list", path);
        if (strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0)
            continue;
        if (!lope_make_room(&names->names, &capacity, names->count + 1, sizeof *names->names))
            return lope_out_of_memory(error);
        char *name = lope_copy_text(entry->d_name);
        if (!name)
            return lope_out_of_memory(error);
        names->names[names->count++] = name;
    }
}

static int compare_names(const void *first, const void *second) {
    return strcmp(*(char *const *)first, *(char *const *)second);
}

lope_status lope_list_folder(const char *path, lope_names *names, lope_error *error) {
    *names = (lope_names){0};
    DIR *folder = opendir(path); // close-on-exec, as POSIX requires
    if (!folder)
        return lope_fail_on_path(error, "list", path);
    lope_status status = read_names(folder, path, names, error);
    closedir(folder);
    if (status != LOPE_OK)
        lope_names_release(names);
    else if (names->count > 1)
        qsort(names->names, names->count, sizeof *names->names, compare_names);
    return status;
}

void lope_names_release(lope_names *names) {
    for (size_t i = 0; i < names->count; i++)
        free(names->names[i]);
    free(names->names);
    *names = (lope_names){0};
}
