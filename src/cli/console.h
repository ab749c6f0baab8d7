// All that the command line prints. No control character in a message reaches a stream as it is.
#ifndef LOPE_CLI_CONSOLE_H
#define LOPE_CLI_CONSOLE_H

#include "base/error.h"
#include "base/listener.h"
#include "store/buffer.h"
#include "tune/overview.h"

#include <jansson.h>
#include <stdio.h>

// Starts as {0}, but for the host, the words and the flags.
typedef struct lope_console {
    const lope_host *host; // in the command built from C, it has no tables
    char **words;          // those after the program's name, and then NULL
    bool quiet, json;
    bool in_script;     // lope.tune called: remedies are Python's, and errors are not printed
    lope_error failure; // the last that was reported
    lope_path folder;   // of the experiment that is followed
    int diversion;      // while a command runs: the token of lope_divert_stdout, or -1
    bool holding;       // messages wait, so that a summary comes first and an error comes alone
    lope_buffer held;   // each is a level, the text and a NUL
    bool has_view;      // a live view lies below the cursor
    json_t *output;     // owned: what --json prints at the end
    // Owned. --json prints it in place of `output`, of which it keeps only the "error".
    lope_overview *overview;
} lope_console;

// One line.
void lope_print(FILE *stream, const char *format, ...) LOPE_PRINTF(2, 3);

// Indented, and broken between words to fit 80 columns.
void lope_print_paragraph(FILE *stream, int indent, const char *text);

// The same, with `label` in the first line's indent.
void lope_print_labelled(FILE *stream, const char *label, int indent, const char *text);

// On stdout. A byte that is not UTF-8 comes out as a lone surrogate, as in Python's os.fsdecode.
lope_status lope_print_json(const json_t *value, lope_error *error);

// The same for a value that lies `depth` levels inside another, with no line break after it.
// `before` comes first, as it is. A failure prints nothing, and NULL is a lack of memory.
lope_status lope_print_json_part(const char *before, const json_t *value, int depth,
                                 lope_error *error);

// One line on stderr. `tell` is silent under --quiet.
void lope_console_tell(lope_console *console, const char *format, ...) LOPE_PRINTF(2, 3);
void lope_console_insist(lope_console *console, const char *format, ...) LOPE_PRINTF(2, 3);

// Prints the library's notes and warnings, and tells it of a signal to stop.
lope_listener lope_console_listener(lope_console *console);

// Prints the messages held so far, and holds no more.
void lope_console_stop_holding(lope_console *console);

// Shows `frame`, which is `rows` whole lines, in place of the last. The next message removes it.
void lope_console_draw(lope_console *console, const lope_buffer *frame, int rows);

// When progress is next due, where it cannot be redrawn: ever more rarely. Times are lope_seconds.
double lope_next_plain_line(double started, double now);

void lope_console_release(lope_console *console);

#endif
