// A team of threads that run one function together.
#ifndef LOPE_BASE_THREADS_H
#define LOPE_BASE_THREADS_H

#include "base/error.h"

typedef struct lope_team lope_team;

// The caller counts as thread 0, so a team of one starts no thread.
lope_status lope_team_create(int size, lope_team **created, lope_error *error);
void lope_team_destroy(lope_team *team);

// Calls `work` once on each thread, and returns when all have returned.
void lope_team_run(lope_team *team, void (*work)(void *context, int thread), void *context);

// Inside `work`: returns when every thread has called it.
void lope_team_barrier(lope_team *team, int thread);

#endif
