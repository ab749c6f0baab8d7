// JSON text with numbers that people can read: 0.0003, where Jansson has 0.00029999999999999997.
#ifndef LOPE_STORE_JSON_TEXT_H
#define LOPE_STORE_JSON_TEXT_H

#include "store/buffer.h"

#include <jansson.h>

typedef enum lope_json_style {
    LOPE_JSON_EXACT,    // one line; every number reads back as it was
    LOPE_JSON_INDENTED, // the same numbers, with a line for each key
    LOPE_JSON_RESULT    // as in result.json: one line; fractions have at most nine digits
} lope_json_style;

void lope_buffer_add_json(lope_buffer *buffer, const json_t *value, lope_json_style style);

// Text that the caller frees, with no final line break, or NULL if memory ran out.
char *lope_json_text(const json_t *value, lope_json_style style);

#endif
