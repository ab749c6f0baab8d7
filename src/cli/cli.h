// The command line, as a function.
#ifndef LOPE_CLI_CLI_H
#define LOPE_CLI_CLI_H

// Returns the exit status. It prints, and it sets the process's signal handlers.
int lope_cli_main(int argc, char **argv);

#endif
