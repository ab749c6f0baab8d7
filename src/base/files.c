#include "base/files.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

struct lope_file {
    int descriptor;
    bool temporary;
    uint64_t size;
    lope_path path;
    lope_path name; // in messages: `path`, or the one that it was opened beside
};

static int open_descriptor(const char *path, int flags) {
    int descriptor = 0;
    do
        descriptor = open(path, flags | O_CLOEXEC | O_NOCTTY, 0666);
    while (descriptor < 0 && errno == EINTR);
    return descriptor;
}

// `*data` is the caller's to free whatever the status.
static lope_status read_to_end(int descriptor, const char *path, size_t limit, char **data,
                               size_t *size, lope_error *error) {
    size_t capacity = 0;
    for (;;) {
        if (*size == capacity) {
            capacity = 2 * capacity + 4096;
            char *grown = realloc(*data, capacity + 1);
            if (!grown)
                return lope_out_of_memory(error);
            *data = grown;
        }
        ssize_t got = read(descriptor, *data + *size, capacity - *size);
        if (got < 0 && errno == EINTR)
            continue;
        if (got < 0)
            return lope_fail_on_path(error, "read", path);
        *size += (size_t)got;
        (*data)[*size] = '\0';
        if (*size > limit)
            return lope_fail(error, LOPE_INVALID, "%s is larger than the %s allowed", path,
                             lope_format_size((double)limit).text);
        if (got == 0)
            return LOPE_OK;
    }
}

lope_status lope_read_file(const char *path, size_t limit, char **data, size_t *size,
                           lope_error *error) {
    *data = NULL;
    *size = 0;
    int descriptor = open_descriptor(path, O_RDONLY);
    if (descriptor < 0)
        return lope_fail_on_path(error, "read", path);
    lope_status status = read_to_end(descriptor, path, limit, data, size, error);
    close(descriptor);
    if (status != LOPE_OK) {
        free(*data);
        *data = NULL;
    }
    return status;
}

lope_status lope_replace_file(const char *path, const void *data, size_t size,
                              lope_durability durability, lope_error *error) {
    lope_file *file = NULL;
    LOPE_TRY(lope_file_open_beside(path, &file, error));
    lope_status status = lope_file_append(file, data, size, error);
    if (status == LOPE_OK)
        status = lope_file_publish(file, path, durability, error);
    lope_file_close(file);
    return status;
}

static lope_status open_in_mode(lope_file *file, lope_file_mode mode, lope_error *error) {
    const char *path = file->path.text, *name = file->name.text;
    const char *action = mode == LOPE_FILE_READ ? "read" : "write";
    int flags = mode == LOPE_FILE_READ ? O_RDONLY : O_RDWR | O_CREAT | O_APPEND;
    if (mode == LOPE_FILE_CREATE || mode == LOPE_FILE_TEMPORARY) {
        // Not O_TRUNC, which would write through a link, and into a backup made with hard links.
        if (unlink(path) != 0 && errno != ENOENT) // EISDIR and EPERM: something is in the way
            return lope_fail_on_path(error, action,
                                     errno == EISDIR || errno == EPERM ? path : name);
        flags |= O_EXCL;
    }
    file->descriptor = open_descriptor(path, flags | O_NONBLOCK); // a pipe must not hang
    if (file->descriptor < 0)
        return lope_fail_on_path(error, action, name);
    file->temporary = mode == LOPE_FILE_TEMPORARY;
    struct stat facts;
    if (fstat(file->descriptor, &facts) != 0)
        return lope_fail_on_path(error, action, name);
    if (!S_ISREG(facts.st_mode))
        return lope_fail(error, LOPE_STORAGE, "cannot %s %s: it is not a regular file", action,
                         path);
    file->size = (uint64_t)facts.st_size;
    return LOPE_OK;
}

static lope_status open_named(const char *name, const char *suffix, lope_file_mode mode,
                              lope_file **file, lope_error *error) {
    *file = calloc(1, sizeof **file);
    if (!*file)
        return lope_out_of_memory(error);
    (*file)->descriptor = -1;
    lope_status status = lope_path_set(&(*file)->name, name, error);
    if (status == LOPE_OK)
        status = lope_path_extend(&(*file)->path, name, suffix, error);
    if (status == LOPE_OK)
        status = open_in_mode(*file, mode, error);
    if (status != LOPE_OK) {
        lope_file_close(*file);
        *file = NULL;
    }
    return status;
}

lope_status lope_file_open(const char *path, lope_file_mode mode, lope_file **file,
                           lope_error *error) {
    return open_named(path, "", mode, file, error);
}

lope_status lope_file_open_beside(const char *path, lope_file **file, lope_error *error) {
    return open_named(path, LOPE_TEMPORARY_SUFFIX, LOPE_FILE_TEMPORARY, file, error);
}

void lope_file_close(lope_file *file) {
    if (!file)
        return;
    if (file->descriptor >= 0)
        close(file->descriptor);
    if (file->temporary)
        unlink(file->path.text);
    free(file);
}

const char *lope_file_path(const lope_file *file) {
    return file->path.text;
}

uint64_t lope_file_size(const lope_file *file) {
    return file->size;
}

lope_status lope_file_read(lope_file *file, uint64_t offset, void *data, size_t size, size_t *got,
                           lope_error *error) {
    for (*got = 0; *got < size;) {
        ssize_t count =
            pread(file->descriptor, (char *)data + *got, size - *got, (off_t)(offset + *got));
        if (count == 0)
            break;
        if (count > 0)
            *got += (size_t)count;
        else if (errno != EINTR)
            return lope_fail_on_path(error, "read", file->name.text);
    }
    return LOPE_OK;
}

lope_status lope_file_append(lope_file *file, const void *data, size_t size, lope_error *error) {
    for (size_t done = 0; done < size;) {
        ssize_t count = write(file->descriptor, (const char *)data + done, size - done);
        if (count >= 0) {
            done += (size_t)count;
        } else if (errno != EINTR) {
            lope_error later; // the first failure is the one to report
            lope_set_path_error(error, "write", file->name.text);
            lope_file_truncate(file, file->size, &later);
            return LOPE_STORAGE;
        }
    }
    file->size += size;
    return LOPE_OK;
}

lope_status lope_file_truncate(lope_file *file, uint64_t size, lope_error *error) {
    while (ftruncate(file->descriptor, (off_t)size) != 0)
        if (errno != EINTR)
            return lope_fail_on_path(error, "shorten", file->name.text);
    file->size = size;
    return LOPE_OK;
}

lope_status lope_file_sync(lope_file *file, lope_error *error) {
    while (fsync(file->descriptor) != 0)
        if (errno != EINTR)
            return lope_fail_on_path(error, "write", file->name.text);
    return LOPE_OK;
}

lope_status lope_file_publish(lope_file *file, const char *path, lope_durability durability,
                              lope_error *error) {
    lope_path target;
    LOPE_TRY(lope_path_set(&target, path, error));
    if (durability == LOPE_SURVIVES_POWER_CUT)
        LOPE_TRY(lope_file_sync(file, error));
    LOPE_TRY(lope_rename(file->path.text, target.text, error));
    file->path = file->name = target;
    file->temporary = false;
    return durability == LOPE_SURVIVES_POWER_CUT ? lope_sync_parent(target.text, error) : LOPE_OK;
}

void lope_forget_cached_file(const char *path) {
    int descriptor = open_descriptor(path, O_RDONLY | O_NONBLOCK);
    if (descriptor < 0)
        return;
#ifdef POSIX_FADV_DONTNEED
    posix_fadvise(descriptor, 0, 0, POSIX_FADV_DONTNEED);
#endif
    close(descriptor);
}
