// A host's environment whose runners a test can watch, block and break.
//
// Its episodes have 5 steps that pay 1 each, and end in turn by termination and by truncation. An
// observation is the runner's number, the copy's, and the steps that it has taken.
#ifndef LOPE_TESTS_CORRIDORS_H
#define LOPE_TESTS_CORRIDORS_H

#include "base/listener.h"

#include <stdatomic.h>

enum {
    MOST_CORRIDORS = 4
};

// One batch of copies.
typedef struct corridor {
    atomic_int steps, resets;
    atomic_int blocks_at, fails_at; // the step, from 1; 0: none
    atomic_bool is_blocked, is_dismissed;
} corridor;

// Starts as {0}.
typedef struct corridors {
    corridor all[MOST_CORRIDORS];
    int opened, closed;
    bool idles; // each reset takes a step of its own
    atomic_bool interrupts;
    lope_host host;
} corridors;

lope_listener corridors_listener(corridors *world);

void pause_briefly(void);

// ctest's timeout ends a wait that is in vain.
#define AWAIT(condition)                                                                           \
    while (!(condition))                                                                           \
    pause_briefly()

#endif
