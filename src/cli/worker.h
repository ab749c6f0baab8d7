// The hidden command that runs trials for a tuner.
#ifndef LOPE_CLI_WORKER_H
#define LOPE_CLI_WORKER_H

#include "cli/console.h"

// Returns the exit status.
int lope_serve_as_worker(lope_console *console);

#endif
