// What the two fault libraries share: finding the one call at which something is to happen.
//   $FAULT        what happens
//   $FAULT_AT     the call's number, from 0
//   $FAULT_IN     "worker" counts the calls of a tuner's workers, and not those of the command
//   $FAULT_BOARD  a file that holds a `board`, through which processes count together
//   $FAULT_TRACE  a file that gets the stack of that call
#ifndef LOPE_TESTS_MOMENT_H
#define LOPE_TESTS_MOMENT_H

#include <dlfcn.h>
#include <execinfo.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

// For what may be called while a sanitizer is still starting.
#define EARLY __attribute__((no_sanitize("address", "undefined", "thread")))

// The function that this library's hides.
#define REAL(name)                                                                                 \
    (__extension__({                                                                               \
        static void *found;                                                                        \
        (__typeof__(&(name)))(found ? found : (found = dlsym(RTLD_NEXT, #name)));                  \
    }))

enum {
    MOST_LABELS = 1 << 20,
    MOST_FRAMES = 64,
    CLOCK_SLOWING = 100
};

typedef struct board {
    int64_t calls, has_struck;
    uint64_t labels[]; // without $FAULT_AT, what each call was
} board;

static board own_board, *shared = &own_board;
static const char *fault = "";
static int64_t due = -1;
static bool is_counting;

static bool is_fault(const char *name) {
    return strcmp(fault, name) == 0;
}

__attribute__((constructor)) static void read_orders(int count, char **words) {
    const char *at = getenv("FAULT_AT"), *role = getenv("FAULT_IN"), *path = getenv("FAULT_BOARD");
    fault = getenv("FAULT") ? getenv("FAULT") : "kill";
    due = at ? strtoll(at, NULL, 10) : -1;
    if (path) {
        int file = REAL(open)(path, O_RDWR);
        shared = REAL(mmap)(NULL, sizeof(board) + MOST_LABELS * sizeof(uint64_t),
                            PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
        if (shared == MAP_FAILED)
            abort();
        close(file);
    }
    bool is_worker = count > 1 && strcmp(words[1], "worker") == 0;
    is_counting = is_worker == (role && strcmp(role, "worker") == 0);
}

static void write_trace(const char *path) {
    void *frames[MOST_FRAMES];
    is_counting = false;
    int file = REAL(open)(path, O_WRONLY | O_CREAT | O_TRUNC, 0666);
    backtrace_symbols_fd(frames, backtrace(frames, MOST_FRAMES), file);
    close(file);
    is_counting = true;
}

static bool is_surveying(void) {
    return due < 0 && shared != &own_board;
}

// Counts a call.
static bool is_due(uint64_t label) {
    if (!is_counting)
        return false;
    int64_t call = __atomic_fetch_add(&shared->calls, 1, __ATOMIC_RELAXED);
    if (is_surveying() && call < MOST_LABELS)
        shared->labels[call] = label;
    if (call != due)
        return false;
    shared->has_struck = true;
    if (getenv("FAULT_TRACE"))
        write_trace(getenv("FAULT_TRACE"));
    return true;
}

// A tuner commits ten times a second, which would give a call another number on a busy machine.
// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
EARLY int clock_gettime(clockid_t clock, struct timespec *time) {
    int result = REAL(clock_gettime)(clock, time);
    if (result == 0 && clock == CLOCK_MONOTONIC && shared != &own_board) {
        int64_t slow = ((int64_t)time->tv_sec * 1000000000 + time->tv_nsec) / CLOCK_SLOWING;
        *time = (struct timespec){slow / 1000000000, slow % 1000000000};
    }
    return result;
}

#endif
