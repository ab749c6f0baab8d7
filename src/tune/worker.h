// The process at the other end of an executor.
#ifndef LOPE_TUNE_WORKER_H
#define LOPE_TUNE_WORKER_H

#include "base/error.h"
#include "base/host.h"

// Runs the jobs that come on stdin, until the executor goes. For a program's entry point: it takes
// over the standard streams. `host` may be NULL.
lope_status lope_worker_serve(const lope_host *host, lope_error *error);

#endif
