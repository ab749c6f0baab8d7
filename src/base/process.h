// Child processes. Each leads a group of its own, out of reach of the terminal's signals, and the
// system kills that whole group when this process ends, however it ends.
#ifndef LOPE_BASE_PROCESS_H
#define LOPE_BASE_PROCESS_H

#include "base/channel.h"

// The running executable.
lope_status lope_own_program(lope_path *path, lope_error *error);

#define LOPE_NULL_DEVICE "/dev/null"

// One of this process's environment variables, or NULL if it is not set.
const char *lope_variable_value(const char *name);

// A name with no slash is looked for in PATH.
lope_status lope_find_program(const char *name, lope_path *path, lope_error *error);

// Runs another program, found as for lope_launch, in this process. It returns only on failure.
lope_status lope_process_replace(const char *const *arguments, lope_error *error);

typedef struct lope_variable {
    const char *name;
    const char *value; // NULL removes it
} lope_variable;

typedef struct lope_launch {
    const char *const *arguments;   // ends in NULL; the first is looked for in PATH, by no shell
    const lope_variable *variables; // changes to this process's environment
    size_t variable_count;
    const lope_channel *input, *output; // NULL: the null device
    const char *error_file;             // stderr is appended to it; NULL: this process's stderr
    // It ends when this process does, by its own means, so that it can tidy up. The system does not
    // kill it, and the signals that ask a job to stop are blocked in it.
    bool ends_by_itself;
} lope_launch;

typedef struct lope_process lope_process;

// This process's standard streams must be open. A program that cannot be run is LOPE_INVALID.
lope_status lope_process_start(const lope_launch *launch, lope_process **process,
                               lope_error *error);

// True if it has ended, or does so within `seconds`. Its children may live on.
bool lope_process_ends_within(lope_process *process, double seconds);

// Both reach the whole group.
void lope_process_ask_to_end(lope_process *process);
void lope_process_kill(lope_process *process);

typedef struct lope_ending {
    bool is_success;
    char text[96];   // "exited with status 3", or "was killed by signal 11 (SIGSEGV)"
    int exit_status; // if it exited
} lope_ending;

lope_ending lope_killed_by(int signal);

// Kills what is left of the group, waits for the process and frees it. Accepts NULL.
lope_ending lope_process_finish(lope_process *process);

// A signal may cut it short.
void lope_sleep(double seconds);

#endif
