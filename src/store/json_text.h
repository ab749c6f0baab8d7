// JSON text, added to a buffer.
#ifndef LOPE_STORE_JSON_TEXT_H
#define LOPE_STORE_JSON_TEXT_H

#include "store/buffer.h"

#include <jansson.h>

typedef enum lope_json_style {
    LOPE_JSON_EXACT,    // one line; every number reads back as it was
    LOPE_JSON_INDENTED, // the same numbers, with a line for each value
    LOPE_JSON_RESULT    // as in result.json: one line; fractions have at most nine digits
} lope_json_style;

// NULL counts as a lack of memory.
void lope_buffer_add_json(lope_buffer *buffer, const json_t *value, lope_json_style style);

#endif
