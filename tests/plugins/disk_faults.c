// Not an environment: loaded with LD_PRELOAD, it makes something happen at one exact moment.
// The calls that change the disk are numbered from 0. At number $FAULT_AT, $FAULT decides:
//   kill     SIGKILL, half way through if the call is a write
//   full     from then on, all that needs space fails with ENOSPC
//   N        signal number N
//   N+MS     signal number N, and again after MS milliseconds
#define _GNU_SOURCE // NOLINT(bugprone-reserved-identifier)
#include <dlfcn.h>
#include <errno.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define REAL(name) ((__typeof__(&(name)))dlsym(RTLD_NEXT, #name))

static long calls;
static bool is_full;

static bool is_due(void) {
    const char *at = getenv("FAULT_AT");
    return at && calls++ == strtol(at, NULL, 10);
}

static void strike(void) {
    const char *fault = getenv("FAULT");
    if (!fault || strcmp(fault, "kill") == 0) {
        raise(SIGKILL);
    } else if (strcmp(fault, "full") == 0) {
        is_full = true;
    } else {
        char *rest = NULL;
        int number = (int)strtol(fault, &rest, 10);
        raise(number);
        if (*rest) {
            usleep(1000 * (unsigned)strtol(rest, NULL, 10));
            raise(number);
        }
    }
}

// Counts a call, and tells whether it is to fail.
static bool fails(bool needs_space) {
    if (is_due())
        strike();
    if (is_full && needs_space)
        errno = ENOSPC;
    return is_full && needs_space;
}

static bool is_file(int descriptor) {
    struct stat status;
    return descriptor > STDERR_FILENO && fstat(descriptor, &status) == 0 && S_ISREG(status.st_mode);
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
ssize_t write(int descriptor, const void *data, size_t size) {
    if (!is_file(descriptor))
        return REAL(write)(descriptor, data, size);
    if (is_full) {
        errno = ENOSPC;
        return -1;
    }
    if (!is_due())
        return REAL(write)(descriptor, data, size);
    ssize_t written = REAL(write)(descriptor, data, (size + 1) / 2);
    strike();
    return written;
}

ssize_t pwrite64(int descriptor, const void *data, size_t size, off64_t offset) {
    return fails(true) ? -1 : REAL(pwrite64)(descriptor, data, size, offset);
}

int mkdir(const char *path, mode_t mode) {
    return fails(access(path, F_OK) != 0) ? -1 : REAL(mkdir)(path, mode);
}

int rename(const char *from, const char *to) {
    return fails(false) ? -1 : REAL(rename)(from, to);
}

int unlink(const char *path) {
    return fails(false) ? -1 : REAL(unlink)(path);
}

int rmdir(const char *path) {
    return fails(false) ? -1 : REAL(rmdir)(path);
}

int ftruncate(int descriptor, off_t size) {
    return fails(false) ? -1 : REAL(ftruncate)(descriptor, size);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
