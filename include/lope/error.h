// How every lope function reports failure: a status, and a message that names the bad value.
#ifndef LOPE_ERROR_H
#define LOPE_ERROR_H

typedef enum lope_status {
    LOPE_OK = 0,
    LOPE_INVALID = 1,     // bad usage, config or file contents
    LOPE_STORAGE = 2,     // a file could not be read or written
    LOPE_DEVICE = 3,      // the device asked for is missing or failed
    LOPE_MEMORY = 4,      // host or device memory ran out
    LOPE_DIVERGED = 5,    // a NaN or an infinity appeared
    LOPE_ENVIRONMENT = 6, // the user's environment failed
    LOPE_INTERRUPTED = 7  // the caller asked to stop; nothing is lost
} lope_status;

// Owned by the caller, and written only when a call fails.
typedef struct lope_error {
    lope_status status;
    char message[1024];
} lope_error;

#endif
