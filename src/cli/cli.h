// The command line, as a function.
#ifndef LOPE_CLI_CLI_H
#define LOPE_CLI_CLI_H

#include "base/host.h"

// Returns the exit status. It prints, and it sets the process's signal handlers. `host` may be
// NULL.
int lope_cli_main(int argc, char **argv, const lope_host *host);

#endif
