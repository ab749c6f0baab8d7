// Raising and passing on errors.
#ifndef LOPE_BASE_ERROR_H
#define LOPE_BASE_ERROR_H

#include "base/text.h"
#include "lope/error.h"

void lope_set_error(lope_error *error, lope_status status, const char *format, ...)
    LOPE_PRINTF(3, 4);

// Fills `error` and yields `status`. A macro, so that analysers see that a failure is not LOPE_OK.
#define lope_fail(error, status, ...) (lope_set_error(error, status, __VA_ARGS__), (status))

#define lope_out_of_memory(error) lope_fail(error, LOPE_MEMORY, "out of memory")

// Puts text before the message, and returns the error's status.
lope_status lope_prefix_error(lope_error *error, const char *format, ...) LOPE_PRINTF(2, 3);

// Puts text after the message, and returns the error's status.
lope_status lope_extend_error(lope_error *error, const char *format, ...) LOPE_PRINTF(2, 3);

// Returns a failed status to the caller. For functions that hold nothing to release.
#define LOPE_TRY(call)                                                                             \
    do {                                                                                           \
        lope_status tried = (call);                                                                \
        if (tried != LOPE_OK)                                                                      \
            return tried;                                                                          \
    } while (0)

#endif
