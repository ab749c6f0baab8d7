// A result row as a list of values named by their `/` paths. Private to src/store.
#ifndef LOPE_STORE_FLAT_ROW_H
#define LOPE_STORE_FLAT_ROW_H

#include "store/buffer.h"

#include <jansson.h>

// Starts as {0}, and is reused from row to row, so that logging stops allocating.
typedef struct lope_flat_row {
    size_t count;
    lope_buffer cells, names, prefix;
} lope_flat_row;

// The values are borrowed from `row`. Only objects are opened: a list is one value.
lope_status lope_flatten_row(lope_flat_row *flat, const json_t *row, lope_error *error);

const char *lope_flat_name(const lope_flat_row *flat, size_t index);
const json_t *lope_flat_value(const lope_flat_row *flat, size_t index);

void lope_flat_row_release(lope_flat_row *flat);

#endif
