// A result, or a value in one, as result.json spells it: on one line, with counts exact, and
// fractions to at most nine digits. Several times faster than Jansson's writer.
#ifndef LOPE_STORE_RESULT_TEXT_H
#define LOPE_STORE_RESULT_TEXT_H

#include "store/buffer.h"

#include <jansson.h>

void lope_buffer_add_result(lope_buffer *buffer, const json_t *value);

#endif
