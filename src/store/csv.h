// A CSV file whose columns grow as new keys appear. Private to src/store.
#ifndef LOPE_STORE_CSV_H
#define LOPE_STORE_CSV_H

#include "store/flat_row.h"

typedef struct lope_csv {
    lope_file *file;
    json_t *columns;   // name: index, in order of first appearance
    lope_buffer cells; // the current row's value for each column, or NULL
    lope_buffer text, field;
} lope_csv;

// Starts an empty file. `csv` is {0} before, and is closed whatever the status.
lope_status lope_csv_create(lope_csv *csv, const char *path, lope_error *error);

// After a failure, it can only be closed.
lope_status lope_csv_append(lope_csv *csv, const lope_flat_row *row, lope_error *error);

void lope_csv_close(lope_csv *csv);

#endif
