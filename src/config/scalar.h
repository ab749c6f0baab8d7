// What a single word or number in an experiment means.
#ifndef LOPE_CONFIG_SCALAR_H
#define LOPE_CONFIG_SCALAR_H

#include <jansson.h>
#include <stdbool.h>

// True if `text` is one of `words`, which have a space between each two. ASCII case is ignored.
bool lope_is_one_of(const char *text, const char *words);

// A new reference to the value of unquoted UTF-8 text. NULL if memory ran out.
json_t *lope_plain_scalar(const char *text);

// These read a finite JSON number, or a string that spells one. An integer may be written 1e6.
bool lope_as_number(const json_t *value, double *number);
bool lope_as_integer(const json_t *value, json_int_t *integer);

// Reads true or false, or a string such as "yes" or "off".
bool lope_as_boolean(const json_t *value, bool *flag);

// A new reference: an integer if `number` is whole, else a real.
json_t *lope_tidy_number(double number);

#endif
