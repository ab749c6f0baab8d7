// The commands, and what they share.
#ifndef LOPE_CLI_COMMAND_H
#define LOPE_CLI_COMMAND_H

#include "cli/amounts.h"
#include "cli/arguments.h"
#include "cli/console.h"
#include "tune/run.h"
#include "tune/tuner.h"

enum {
    LOPE_EXIT_FAILED = 1,  // a run failed
    LOPE_EXIT_REFUSED = 2, // bad usage, config, file or device
    LOPE_EXIT_SIGNAL = 128 // plus the signal's number
};

typedef struct lope_command {
    lope_syntax syntax;
    const char *summary;     // a few words
    const char *description; // a paragraph
    const char *example;
    // Returns the exit status. Under --json it leaves console->output or ->overview, and prints
    // nothing on stdout.
    int (*run)(const lope_arguments *arguments, lope_console *console);
} lope_command;

extern const lope_command lope_train_command, lope_resume_command, lope_status_command,
    lope_evaluate_command, lope_inspect_command, lope_export_command, lope_report_command,
    lope_doctor_command, lope_list_command;

// Prints the error, and gives the exit status that goes with it.
int lope_report_error(lope_console *console, const lope_error *error);

// Takes over `output`, as what --json prints, and gives the exit status. NULL is a lack of memory.
int lope_report_output(lope_console *console, json_t *output);

// Trains until the run ends, showing progress, then closes it and gives the exit status.
int lope_follow_run(lope_run *run, lope_console *console);
int lope_follow_tuner(lope_tuner *tuner, lope_console *console);
lope_amount lope_show_interruption(const lope_console *console);

// Each starts or resumes a run or a tuner, whichever the experiment is, and follows it. The first
// takes over `experiment`. `console->folder` is set once there is one.
int lope_start_and_follow(lope_experiment *experiment, const char *out,
                          const lope_listener *listener, lope_console *console);
int lope_resume_and_follow(const char *folder, const lope_sources *amendments, bool trust,
                           const lope_listener *listener, lope_console *console);

// Checks an experiment against the launcher, if one started this process. A rank that is not the
// first then learns until the run is over, and ends in LOPE_HAS_FOLLOWED.
lope_status lope_take_rank(const lope_experiment *experiment, lope_console *console,
                           lope_error *error);

// All ranks usually meet the same mistake. So any but the first waits a little before it speaks,
// and this is true if the launcher ends it meanwhile.
bool lope_leaves_error_to_leader(void);

// `lope worker`, when lope has started it as a learner.
int lope_serve_as_rank(lope_console *console);

// The command that starts a worker: the host's, or else this program again.
typedef struct lope_worker_words {
    lope_path program;
    const char *own[3];
    const char *const *words;
} lope_worker_words;

lope_status lope_find_worker(const lope_host *host, lope_worker_words *worker, lope_error *error);

#endif
