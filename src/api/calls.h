// What the public functions share.
#ifndef LOPE_API_CALLS_H
#define LOPE_API_CALLS_H

#include "base/error.h"

// Every public function works on an error of its own, since the caller's may be NULL.
static inline lope_status lope_hand_back(lope_status status, const lope_error *own,
                                         lope_error *error) {
    if (status != LOPE_OK && error)
        *error = *own;
    return status;
}

static inline lope_status lope_require(const void *argument, const char *name, lope_error *error) {
    return argument ? LOPE_OK : lope_fail(error, LOPE_INVALID, "`%s` must not be NULL", name);
}

#endif
