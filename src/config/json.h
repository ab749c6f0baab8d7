// Stand-ins for those of Jansson's functions that misbehave when memory runs out. Its parser can
// then abort, write past a buffer or drop a character; json_copy and json_dumps can leave out a
// key and still succeed. For json_dumps, use lope_json_text (config/show.h). Avoid "s*" in
// json_pack, for the same reason.
#ifndef LOPE_CONFIG_JSON_H
#define LOPE_CONFIG_JSON_H

#include "base/error.h"

#include <jansson.h>

// json_loadb, with its flags JSON_DECODE_ANY, JSON_ALLOW_NUL and JSON_REJECT_DUPLICATES. Text that
// is not JSON is LOPE_INVALID, and the message says only what is wrong and where. `*value` is NULL
// after any failure.
lope_status lope_json_parse(const char *text, size_t size, size_t flags, json_t **value,
                            lope_error *error);

// The same up to a NUL, for a caller that has its own words for text that is missing or is not
// JSON: that leaves `*value` NULL, and only a lack of memory fails.
lope_status lope_json_try(const char *text, size_t flags, json_t **value, lope_error *error);

// A new object or array that shares the members of `value`, or a copy of any other value. NULL if
// memory ran out.
json_t *lope_json_copy(const json_t *value);

// JSON's null if the number is not finite. NULL if memory ran out.
json_t *lope_json_number(double number);

#endif
