// How long-running work talks to whoever started it, since the library never prints.
#ifndef LOPE_BASE_LISTENER_H
#define LOPE_BASE_LISTENER_H

#include "base/host.h"
#include "base/text.h"

typedef enum lope_level {
    LOPE_NOTE,   // what lope chose or did
    LOPE_WARNING // something the user may not expect
} lope_level;

// Either function may be NULL. Both are called only on the thread that called into lope.
typedef struct lope_listener {
    void *context;
    void (*say)(void *context, lope_level level, const char *message);
    bool (*interrupted)(void *context);
    const lope_host *host; // or NULL
} lope_listener;

// `listener` may be NULL in both.
void lope_say(const lope_listener *listener, lope_level level, const char *format, ...)
    LOPE_PRINTF(3, 4);
bool lope_is_interrupted(const lope_listener *listener);

// One with no tables if `listener` is NULL or has none.
const lope_host *lope_host_of(const lope_listener *listener);

#endif
