// Reading a trial's result.json, which another process may be appending to. A missing file has no
// rows, and a line that is not a whole row is passed over.
#ifndef LOPE_STORE_RESULTS_H
#define LOPE_STORE_RESULTS_H

#include "base/error.h"

#include <jansson.h>
#include <stdint.h>

#define LOPE_RESULT_FILE "result.json"

// A new reference to the last row, or NULL if there is none. Reads only the end of the file.
lope_status lope_results_last(const char *folder, json_t **row, lope_error *error);

// Borrows a row. `end` is the offset just past it, before its line break. Any status but LOPE_OK
// ends the walk, and is returned.
typedef lope_status lope_row_visitor(void *context, const json_t *row, uint64_t end,
                                     lope_error *error);

// Visits the rows in order, holding one in memory at a time.
lope_status lope_results_each(const char *folder, lope_row_visitor *visit, void *context,
                              lope_error *error);

// The same for every line, unparsed and with no line break. The last may be torn or empty.
typedef lope_status lope_line_visitor(void *context, const char *line, size_t size, uint64_t end,
                                      lope_error *error);
lope_status lope_results_each_line(const char *folder, lope_line_visitor *visit, void *context,
                                   lope_error *error);

// The row's "training_iteration", or -1 if it is not a row.
int64_t lope_row_iteration(const json_t *row);

#endif
