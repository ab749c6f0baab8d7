#include "base/links.h"

#include "base/files.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

lope_stamp lope_stamp_of(const char *path) {
    struct stat facts;
    if (stat(path, &facts) != 0)
        return (lope_stamp){0};
    return (lope_stamp){facts.st_dev, facts.st_ino, (uint64_t)facts.st_size,
                        (uint64_t)facts.st_mtim.tv_sec * 1000000000 +
                            (uint64_t)facts.st_mtim.tv_nsec};
}

bool lope_has_stamp(const char *path, lope_stamp stamp) {
    lope_stamp found = lope_stamp_of(path);
    return found.size > 0 && memcmp(&found, &stamp, sizeof stamp) == 0;
}

bool lope_link_file(const char *from, const char *to) {
    return linkat(AT_FDCWD, from, AT_FDCWD, to, AT_SYMLINK_FOLLOW) == 0;
}

static lope_status copy_contents(lope_file *from, lope_file *to, lope_error *error) {
    char piece[1 << 16];
    for (size_t got = sizeof piece; got == sizeof piece;) {
        LOPE_TRY(lope_file_read(from, lope_file_size(to), piece, sizeof piece, &got, error));
        LOPE_TRY(lope_file_append(to, piece, got, error));
    }
    return lope_file_sync(to, error);
}

static lope_status copy_file(const char *from, const char *to, lope_error *error) {
    lope_file *source = NULL, *copy = NULL;
    lope_status status = lope_file_open(from, LOPE_FILE_READ, &source, error);
    if (status == LOPE_OK)
        status = lope_file_open(to, LOPE_FILE_CREATE, &copy, error);
    if (status == LOPE_OK)
        status = copy_contents(source, copy, error);
    lope_file_close(source);
    lope_file_close(copy);
    return status;
}

static lope_status link_entry(const char *from_folder, const char *to_folder, const char *name,
                              lope_error *error) {
    lope_path from, to;
    struct stat facts;
    LOPE_TRY(lope_path_join(&from, from_folder, name, error));
    LOPE_TRY(lope_path_join(&to, to_folder, name, error));
    if (lstat(from.text, &facts) != 0)
        return lope_fail_on_path(error, "look at", from.text);
    if (S_ISDIR(facts.st_mode))
        return lope_link_folder(from.text, to.text, error);
    if (linkat(AT_FDCWD, from.text, AT_FDCWD, to.text, 0) == 0)
        return LOPE_OK;
    return copy_file(from.text, to.text, error);
}

lope_status lope_link_folder(const char *from, const char *to, lope_error *error) {
    lope_names names;
    LOPE_TRY(lope_list_folder(from, &names, error));
    lope_status status = lope_remove_tree(to, error);
    if (status == LOPE_OK)
        status = lope_make_folders(to, LOPE_SURVIVES_POWER_CUT, error);
    for (size_t i = 0; status == LOPE_OK && i < names.count; i++)
        status = link_entry(from, to, names.names[i], error);
    lope_names_release(&names);
    return status == LOPE_OK ? lope_sync_folder(to, error) : status;
}
