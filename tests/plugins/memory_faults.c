// Not an environment: loaded with LD_PRELOAD, it fails one exact allocation (see moment.h), whether
// lope, a library or libc asks for it. $FAULT is one of:
//   once     that one fails
//   lasting  so does every later one of that process
#define _GNU_SOURCE // NOLINT(bugprone-reserved-identifier)
#include "moment.h"

#include <errno.h>

static bool is_starved;

static uint64_t hash_of_stack(void) {
    void *frames[MOST_FRAMES];
    uint64_t hash = 0;
    is_counting = false; // the first backtrace allocates
    for (int frame = backtrace(frames, MOST_FRAMES); frame-- > 0;)
        hash = (hash ^ hash >> 29 ^ (uintptr_t)frames[frame]) * 0x9E3779B97F4A7C15;
    is_counting = true;
    return hash;
}

EARLY static bool fails(void) {
    if (!is_counting || (!is_starved && !is_due(is_surveying() ? hash_of_stack() : 0)))
        return false;
    is_starved = is_fault("lasting");
    errno = ENOMEM;
    return true;
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
EARLY void *malloc(size_t size) {
    return fails() ? NULL : REAL(malloc)(size);
}

EARLY void *calloc(size_t count, size_t size) {
    return fails() ? NULL : REAL(calloc)(count, size);
}

EARLY void *realloc(void *block, size_t size) {
    return fails() ? NULL : REAL(realloc)(block, size);
}

EARLY void *mmap(void *at, size_t size, int access, int flags, int file, off_t offset) {
    return fails() ? MAP_FAILED : REAL(mmap)(at, size, access, flags, file, offset);
}

EARLY void *mmap64(void *at, size_t size, int access, int flags, int file, off64_t offset) {
    return mmap(at, size, access, flags, file, offset);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
