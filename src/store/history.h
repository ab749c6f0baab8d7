// Every number in a trial's result.json, as one series a metric. Safe while the trial runs.
#ifndef LOPE_STORE_HISTORY_H
#define LOPE_STORE_HISTORY_H

#include "base/error.h"

#include <jansson.h>
#include <stdint.h>

typedef struct lope_reading {
    int64_t iteration;
    double value;
} lope_reading;

typedef struct lope_series {
    const char *name;       // its `/` path
    lope_reading *readings; // by rising iteration; a null is not one
    size_t count, capacity;
    size_t next; // the series that last came after it in a row
} lope_series;

// Starts as {0}. It is reused from trial to trial, and a metric keeps its place in `series`.
typedef struct lope_history {
    lope_series *series;
    size_t count, capacity;
    int64_t iterations; // of the last row, or 0
    json_t *places;     // in `series`, by name; it owns the names
} lope_history;

// Replaces the readings with those of the trial in `folder`. Passes over a line that is not a whole
// row, or whose iteration is not after the last.
lope_status lope_history_read(lope_history *history, const char *folder, lope_error *error);

// NULL unless this trial has a reading of it.
const lope_series *lope_history_find(const lope_history *history, const char *name);

void lope_history_release(lope_history *history);

#endif
