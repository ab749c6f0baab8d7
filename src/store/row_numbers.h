// The numbers in a line of result.json, found without building its tree. Private to src/store.
#ifndef LOPE_STORE_ROW_NUMBERS_H
#define LOPE_STORE_ROW_NUMBERS_H

#include "store/buffer.h"

typedef struct lope_row_number {
    size_t name;  // the offset in `names` of its `/` path
    double value; // NAN for a null
} lope_row_number;

// Starts as {0}, and is reused from line to line.
typedef struct lope_row_numbers {
    lope_row_number *items;
    size_t count, capacity;
    lope_buffer names, path, line;
} lope_row_numbers;

// Finds none unless the line is one whole JSON object. Text, truth values and lists are left out.
lope_status lope_find_row_numbers(lope_row_numbers *numbers, const char *line, size_t size,
                                  lope_error *error);

void lope_row_numbers_release(lope_row_numbers *numbers);

#endif
