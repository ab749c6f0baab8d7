// A TensorBoard event file of scalars, one record a row. Private to src/store.
#ifndef LOPE_STORE_EVENTS_H
#define LOPE_STORE_EVENTS_H

#include "store/flat_row.h"

typedef struct lope_events {
    lope_file *file;
    lope_buffer summary, record;
    uint32_t crc_table[256];

    // Until lope_events_publish: the file being replaced, if any, and its next unused record.
    lope_file *old;
    long long old_stamp;
    uint64_t old_offset;
} lope_events;

// Starts a file that TensorBoard cannot see yet. `events` is {0} before, and is closed whatever the
// status.
lope_status lope_events_create(lope_events *events, const char *folder, lope_error *error);

// A row added before publishing keeps the wall-clock time that the old file has for its step.
lope_status lope_events_append(lope_events *events, const lope_flat_row *row, int64_t step,
                               lope_error *error);

// Puts the file in the old one's place.
lope_status lope_events_publish(lope_events *events, const char *folder, lope_error *error);

void lope_events_close(lope_events *events);

#endif
