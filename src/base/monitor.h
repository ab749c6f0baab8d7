// Threads that each go their own way, and what they need to wait for each other without spinning.
#ifndef LOPE_BASE_MONITOR_H
#define LOPE_BASE_MONITOR_H

#include "base/error.h"

typedef struct lope_thread lope_thread;

// It has the caller's signal mask, which any process that it starts inherits in turn.
lope_status lope_thread_start(void (*work)(void *context), void *context, lope_thread **started,
                              lope_error *error);
void lope_thread_join(lope_thread *thread); // frees it, and accepts NULL

// A mutex with numbered conditions.
typedef struct lope_monitor lope_monitor;

lope_status lope_monitor_create(size_t conditions, lope_monitor **created, lope_error *error);
void lope_monitor_destroy(lope_monitor *monitor); // accepts NULL

// Whether this process is a fork of the one that made it, and so has none of its threads.
bool lope_monitor_is_inherited(const lope_monitor *monitor);

void lope_monitor_enter(lope_monitor *monitor);
void lope_monitor_leave(lope_monitor *monitor);

// Leaves the monitor until it is woken, until lope_seconds reaches `deadline` (which may be
// INFINITY), or for no reason.
void lope_monitor_wait(lope_monitor *monitor, size_t condition, double deadline);
void lope_monitor_wake(lope_monitor *monitor, size_t condition);

#endif
