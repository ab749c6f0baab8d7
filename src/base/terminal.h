// The standard streams, the terminal behind stderr, and the shell behind that.
#ifndef LOPE_BASE_TERMINAL_H
#define LOPE_BASE_TERMINAL_H

#include <stdbool.h>
#include <stdio.h>

typedef struct lope_terminal {
    bool live;    // lines can be redrawn: a terminal, not a dumb one, and not from the background
    bool colour;  // live, and NO_COLOR is not set
    bool unicode; // the environment names a UTF-8 locale
    int columns, rows;
} lope_terminal;

// As it is now: the size and `live` can change while a program runs.
lope_terminal lope_terminal_describe(void);

// The longest line that does not wrap, or 0 if the stream is no terminal of a known size.
int lope_stream_width(FILE *stream);

// Opens the null device on any standard stream that is closed. Otherwise the next file opened
// would take its number, and messages would be written into that file.
void lope_reserve_standard_streams(void);

// Sends whatever is printed on stdout, by a plugin for one, to stderr instead. Gives a token with
// which to undo that.
int lope_divert_stdout(void);
void lope_restore_stdout(int token);

// A path as one word of a shell command: quoted if need be, and never mistaken for a flag.
typedef struct lope_quoted {
    char text[4200];
} lope_quoted;
lope_quoted lope_quote_path(const char *path);

#endif
