// The library is linked statically, so functions here with the C library's symbol names take its
// calls. They reach the system by other routes.
#include "support.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

int faulty_open(const char *path, int flags, ...) __asm__("open");
ssize_t faulty_write(int descriptor, const void *data, size_t size) __asm__("write");
int faulty_fsync(int descriptor) __asm__("fsync");
int faulty_ftruncate(int descriptor, off_t size) __asm__("ftruncate");
int faulty_rename(const char *from, const char *to) __asm__("rename");
int faulty_mkdir(const char *path, mode_t mode) __asm__("mkdir");
int faulty_unlink(const char *path) __asm__("unlink");
int faulty_rmdir(const char *path) __asm__("rmdir");

enum {
    KILLED = 99
};

static fault_kind fault;
static int calls, faulty_call;
static char trace[4096];

static bool fails(bool needs_space) {
    int call = fault == FAULT_MEMORY || fault == FAULT_NONE ? -1 : calls++;
    if (fault == FAULT_KILL && call == faulty_call)
        _exit(KILLED);
    if ((fault == FAULT_ONCE && call == faulty_call) ||
        (fault == FAULT_DISK_FULL && call >= faulty_call && needs_space)) {
        errno = ENOSPC;
        return true;
    }
    return false;
}

static bool is_interrupted(void) {
    if (fault != FAULT_SIGNALS || calls++ % 3 != 0)
        return false;
    errno = EINTR;
    return true;
}

int faulty_open(const char *path, int flags, ...) {
    if (!(flags & O_CLOEXEC))
        abort(); // a child process would inherit it
    return fails(flags & O_CREAT) ? -1 : openat(AT_FDCWD, path, flags, 0666);
}

ssize_t faulty_write(int descriptor, const void *data, size_t size) {
    if (is_interrupted())
        return -1;
    if ((fault == FAULT_DISK_FULL || fault == FAULT_KILL) && calls == faulty_call && size > 1) {
        ssize_t written = syscall(SYS_write, descriptor, data, size / 2);
        fails(false);
        return written;
    }
    if (fault == FAULT_SIGNALS && size > 3)
        size = 3;
    return fails(true) ? -1 : syscall(SYS_write, descriptor, data, size);
}

// Notes the call, and spares the tests the wait for the disk.
int faulty_fsync(int descriptor) {
    if (is_interrupted() || fails(true))
        return -1;
    char link[64], path[4096] = "", here[4096];
    snprintf(link, sizeof link, "/proc/self/fd/%d", descriptor);
    if (readlink(link, path, sizeof path - 1) < 0 || !getcwd(here, sizeof here))
        return -1;
    size_t used = strlen(trace);
    lope_format(trace + used, sizeof trace - used, "sync %s; ",
                strlen(path) > strlen(here) ? path + strlen(here) + 1 : ".");
    return 0;
}

int faulty_ftruncate(int descriptor, off_t size) {
    return fails(false) ? -1 : (int)syscall(SYS_ftruncate, descriptor, size);
}

int faulty_rename(const char *from, const char *to) {
    size_t used = strlen(trace);
    lope_format(trace + used, sizeof trace - used, "rename %s %s; ", from, to);
    return fails(true) ? -1 : renameat(AT_FDCWD, from, AT_FDCWD, to);
}

int faulty_mkdir(const char *path, mode_t mode) {
    return fails(true) ? -1 : mkdirat(AT_FDCWD, path, mode);
}

int faulty_unlink(const char *path) {
    return fails(false) ? -1 : unlinkat(AT_FDCWD, path, 0);
}

int faulty_rmdir(const char *path) {
    return fails(false) ? -1 : unlinkat(AT_FDCWD, path, AT_REMOVEDIR);
}

static void *faulty_malloc(size_t size) {
    if (fault != FAULT_MEMORY || calls++ != faulty_call)
        return malloc(size);
    errno = ENOMEM;
    return NULL;
}

static bool run_until_killed(lope_status (*work)(void), lope_status *status) {
    pid_t child = fork();
    if (child == 0)
        _exit((int)work());
    fault = FAULT_NONE;
    int ending = 0;
    assert_int_equal(waitpid(child, &ending, 0), child);
    assert_true(WIFEXITED(ending));
    bool killed = WEXITSTATUS(ending) == KILLED;
    *status = killed ? LOPE_INTERRUPTED : (lope_status)WEXITSTATUS(ending);
    return killed;
}

bool run_with_fault(fault_kind kind, int call, lope_status (*work)(void), lope_status *status) {
    json_set_alloc_funcs(faulty_malloc, free);
    fault = kind;
    calls = 0;
    faulty_call = call;
    if (kind == FAULT_KILL)
        return run_until_killed(work, status);
    *status = work();
    fault = FAULT_NONE;
    return calls > call;
}

const char *take_trace(void) {
    static char taken[sizeof trace];
    memcpy(taken, trace, sizeof trace);
    trace[0] = '\0';
    return taken;
}
