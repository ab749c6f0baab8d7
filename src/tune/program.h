// A user's running program, and the lines by which it talks to lope. Private to src/tune.
#ifndef LOPE_TUNE_PROGRAM_H
#define LOPE_TUNE_PROGRAM_H

#include "base/listener.h"
#include "tune/executor.h"

typedef struct lope_program lope_program;

// `restore` is the checkpoint folder to start from, or NULL. `staging` is where it saves. The job
// must outlive the program.
lope_status lope_program_start(const lope_job *job, const char *restore, const char *staging,
                               lope_program **program, lope_error *error);

// Asks it to end, and soon kills it and its children. Accepts NULL.
void lope_program_end(lope_program *program);

typedef enum lope_line_kind {
    LOPE_LINE_REPORT,   // lope: {...}
    LOPE_LINE_CAN_SAVE, // lope: can_save
    LOPE_LINE_SAVED,    // lope: saved
    LOPE_LINE_EXIT      // no line: it exited with status 0
} lope_line_kind;

// Waits for the next line that is meant for lope, and logs the others. A report is a new
// reference. Any other exit is a failure. `listener`, unless it is NULL, can interrupt the wait.
lope_status lope_program_next(lope_program *program, const lope_listener *listener,
                              lope_line_kind *kind, json_t **report, lope_error *error);

// Sends a line, to a program that can save.
lope_status lope_program_request(lope_program *program, const char *line, lope_error *error);

// Parses the text after "lope:", which ends in a NUL. NaN and the infinities become null.
lope_status lope_parse_line(const char *text, size_t size, lope_line_kind *kind, json_t **report,
                            lope_error *error);

#endif
