// Finding where a NaN or an infinity first appeared, without waiting for the device each update.
#ifndef LOPE_ALGO_WATCHDOG_H
#define LOPE_ALGO_WATCHDOG_H

#include "algo/algorithm.h"

typedef struct lope_watchdog {
    lope_watch_op op;
    const char *names[LOPE_MAX_WATCHED];
} lope_watchdog;

// `update` is where each update's number within its iteration is written.
void lope_watchdog_create(lope_watchdog *watchdog, lope_device *device, lope_address update);

// Watches one word. Add them in the order in which each is computed from those before.
void lope_watchdog_add(lope_watchdog *watchdog, lope_address address, const char *name);

// Adds the look to a pass of one row, at the end of an update.
void lope_watchdog_record(const lope_watchdog *watchdog, lope_program *program);

lope_status lope_watchdog_check(const lope_watchdog *watchdog, const lope_context *context,
                                lope_error *error);

#endif
