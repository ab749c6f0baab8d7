// An exclusive lock on a file, which the system drops when its holder dies.
#ifndef LOPE_BASE_LOCK_H
#define LOPE_BASE_LOCK_H

#include "base/error.h"

typedef struct lope_lock lope_lock;

// Creates the file if it is missing, and never waits. While someone else holds the lock, in this
// process or another, it succeeds with `*lock` NULL. Use a file that serves no other purpose.
lope_status lope_lock_acquire(const char *path, lope_lock **lock, lope_error *error);

// Accepts NULL. The file stays: removing it would let two processes hold a lock each.
void lope_lock_release(lope_lock *lock);

// Takes no lock, so it never makes an acquire fail, and writes nothing. A missing file is not held.
lope_status lope_lock_is_held(const char *path, bool *held, lope_error *error);

#endif
