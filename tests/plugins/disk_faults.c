// Not an environment: loaded with LD_PRELOAD, it makes something happen at one exact call among
// those that change the disk (see moment.h). $FAULT is one of:
//   kill     SIGKILL, half way through if the call is a write
//   error    that call fails with EIO
//   short    a write takes only half of what it is given
//   full     likewise, and from then on all that needs space fails with ENOSPC
//   N        signal number N
//   N+MS     signal number N, and again after MS milliseconds
#define _GNU_SOURCE // NOLINT(bugprone-reserved-identifier)
#include "moment.h"

#include <errno.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/stat.h>

static void send_signals(void) {
    char *rest = NULL;
    int number = (int)strtol(fault, &rest, 10);
    if (is_fault("kill"))
        raise(SIGKILL);
    if (number > 0)
        raise(number);
    if (number > 0 && *rest) {
        usleep(1000 * (unsigned)strtol(rest, NULL, 10));
        raise(number);
    }
}

// A call's label is its name, of up to eight letters.
static bool is_call_due(const char *name) {
    uint64_t label = 0;
    memcpy(&label, name, strnlen(name, sizeof label));
    return is_due(label);
}

static bool is_full(void) {
    return shared->has_struck && is_fault("full");
}

static int refuse(void) {
    errno = is_fault("error") ? EIO : ENOSPC;
    return -1;
}

static bool fails(const char *name, bool needs_space) {
    bool is_now = is_call_due(name);
    if (is_now)
        send_signals();
    return (is_now && is_fault("error")) || (needs_space && is_full());
}

// `offset` is negative for a write at the file's position.
static ssize_t put(int file, const void *data, size_t size, off64_t offset) {
    if (is_full())
        return refuse();
    bool is_now = is_call_due(offset < 0 ? "write" : "pwrite");
    if (is_now && is_fault("error"))
        return refuse();
    size = is_now ? (size + 1) / 2 : size;
    ssize_t written =
        offset < 0 ? REAL(write)(file, data, size) : REAL(pwrite64)(file, data, size, offset);
    if (is_now)
        send_signals();
    return written;
}

static bool is_file(int descriptor) {
    struct stat status;
    return descriptor > STDERR_FILENO && fstat(descriptor, &status) == 0 && S_ISREG(status.st_mode);
}

static bool is_missing(const char *path) {
    return access(path, F_OK) != 0;
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
ssize_t write(int file, const void *data, size_t size) {
    return is_file(file) ? put(file, data, size, -1) : REAL(write)(file, data, size);
}

ssize_t pwrite64(int file, const void *data, size_t size, off64_t offset) {
    return put(file, data, size, offset);
}

int open(const char *path, int flags, ...) {
    va_list rest;
    va_start(rest, flags);
    mode_t mode = flags & O_CREAT ? va_arg(rest, mode_t) : 0;
    va_end(rest);
    bool writes = (flags & O_ACCMODE) != O_RDONLY && strcmp(path, "/dev/null") != 0;
    return writes && fails("open", is_missing(path)) ? refuse() : REAL(open)(path, flags, mode);
}

int open64(const char *path, int flags, ...) __attribute__((alias("open")));

int fsync(int file) {
    return fails("sync", true) ? refuse() : REAL(fsync)(file);
}

int fdatasync(int file) {
    return fsync(file);
}

int ftruncate(int file, off_t size) {
    return fails("truncate", false) ? refuse() : REAL(ftruncate)(file, size);
}

int ftruncate64(int file, off64_t size) {
    return ftruncate(file, size);
}

int mkdir(const char *path, mode_t mode) {
    return fails("mkdir", is_missing(path)) ? refuse() : REAL(mkdir)(path, mode);
}

int linkat(int from_folder, const char *from, int to_folder, const char *to, int flags) {
    return fails("link", true) ? refuse() : REAL(linkat)(from_folder, from, to_folder, to, flags);
}

int rename(const char *from, const char *to) {
    return fails("rename", false) ? refuse() : REAL(rename)(from, to);
}

int unlink(const char *path) {
    return fails("unlink", false) ? refuse() : REAL(unlink)(path);
}

int rmdir(const char *path) {
    return fails("rmdir", false) ? refuse() : REAL(rmdir)(path);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
