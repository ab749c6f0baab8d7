// What a trial prints, and its errors, as files in its folder. Private to src/tune.
#ifndef LOPE_TUNE_OUTPUT_H
#define LOPE_TUNE_OUTPUT_H

#include "base/files.h"

#define LOPE_OUTPUT_FILE "output.log" // a plugin's stdout and stderr, or a program's stdout
#define LOPE_STDERR_FILE "stderr.log" // a program's
#define LOPE_ERROR_FILE "error.txt"

// How long the two logs were before this attempt at the trial.
typedef struct lope_output_mark {
    uint64_t output, errors;
} lope_output_mark;

lope_output_mark lope_mark_output(const char *folder);

// Extends the message with the last lines printed since the mark: stderr's, if it has any.
lope_status lope_quote_output(const char *folder, lope_output_mark mark, lope_error *error);

// Adds a line to error.txt, if it can.
void lope_keep_error(const char *folder, const char *message);

#endif
