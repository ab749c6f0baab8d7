// Formatting and parsing that ignore the host's locale.
#ifndef LOPE_BASE_TEXT_H
#define LOPE_BASE_TEXT_H

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>

#define LOPE_PRINTF(format_index, first_argument)                                                  \
    __attribute__((format(printf, format_index, first_argument)))

#define LOPE_COUNT(array) (sizeof(array) / sizeof((array)[0]))

// snprintf with a decimal point in every locale. Returns false if the text was cut to fit, which
// never happens inside a UTF-8 sequence.
bool lope_format(char *text, size_t size, const char *format, ...) LOPE_PRINTF(3, 4);
bool lope_format_list(char *text, size_t size, const char *format, va_list arguments)
    LOPE_PRINTF(3, 0);

// True if the whole of `text` is a number as strtod reads it in the C locale.
bool lope_parse_number(const char *text, double *value);

// A size for people, such as "1.5 GiB".
typedef struct lope_size_text {
    char text[24];
} lope_size_text;
lope_size_text lope_format_size(double bytes);

bool lope_starts_with(const char *text, const char *start);

// A copy that the caller frees, or NULL if memory ran out.
char *lope_copy_text(const char *text);

// The edits that turn one word into the other: insertions, deletions, changes and swaps of
// neighbours. Case is ignored. For "did you mean".
int lope_edit_distance(const char *first, const char *second);

#endif
