// Writing a trial's logs: params.json, result.json, progress.csv and TensorBoard events.
#ifndef LOPE_STORE_LOGS_H
#define LOPE_STORE_LOGS_H

#include "base/error.h"
#include "base/listener.h"

#include <jansson.h>
#include <stdint.h>

typedef struct lope_logs lope_logs;

// Writes params.json, and brings the other logs to exactly the rows up to `iterations`: 0 for a new
// trial, the checkpoint's on resume. The folder must exist. `listener` may be NULL.
lope_status lope_logs_open(const char *folder, const json_t *params, int64_t iterations,
                           const lope_listener *listener, lope_logs **logs, lope_error *error);

// Accepts NULL. Nothing is buffered, so nothing can fail.
void lope_logs_close(lope_logs *logs);

// `row` is an object with an integer "training_iteration". Other processes see it at once.
lope_status lope_logs_append(lope_logs *logs, const json_t *row, lope_error *error);

// Makes the rows so far survive a power cut; free if there are no new ones. Call it before each
// checkpoint. Once an append or a sync has failed, every later one fails in the same way, so a
// checkpoint never gets ahead of its rows.
lope_status lope_logs_sync(lope_logs *logs, lope_error *error);

#endif
