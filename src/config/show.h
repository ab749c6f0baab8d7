// JSON values and users' words as text, for files and messages.
#ifndef LOPE_CONFIG_SHOW_H
#define LOPE_CONFIG_SHOW_H

#include <jansson.h>

// json_dumps, but 0.99 comes out as 0.99 and not as 0.98999999999999999, unless some number in
// `value` needs every digit to be read back. The caller frees it. NULL if memory ran out.
char *lope_json_text(const json_t *value, size_t flags);

// One line with no control characters, ending in "..." if it was cut.
typedef struct lope_shown {
    char text[128];
} lope_shown;

lope_shown lope_show_text(const char *text);
lope_shown lope_show_value(const json_t *value);

#endif
