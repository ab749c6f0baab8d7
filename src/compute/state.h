// The register of everything that a run must keep. Whatever saves, restores or moves a run walks
// this one list, so none of them can forget a part.
#ifndef LOPE_COMPUTE_STATE_H
#define LOPE_COMPUTE_STATE_H

#include "base/bulk.h"
#include "base/tensor.h"
#include "compute/device.h"

typedef enum lope_scope {
    LOPE_SHARED,      // the same on every learner
    LOPE_MERGED,      // statistics that learners pool
    LOPE_PER_LEARNER, // each has its own; a new one starts with the first's
    LOPE_PER_COPY, // a row for each environment copy; dropped if the copies are not the same ones
    LOPE_RECENT    // a window, oldest first; restoring another length keeps the newest
} lope_scope;

#define LOPE_COPY_PREFIX "envs/" // begins the name of every LOPE_PER_COPY entry

typedef struct lope_state_entry {
    char name[256];
    lope_dtype dtype;
    lope_shape shape;
    lope_scope scope;
    void *host;           // where it is, or NULL if it is on the device:
    lope_address address; // there,
    size_t strides[4];    // and if these are not zero, with these steps in words along each axis
    bool *changed;        // unless NULL, it is set whenever the entry is written
    bool may_be_infinite; // a user's own buffer
} lope_state_entry;

// Starts as {0}.
typedef struct lope_state {
    lope_state_entry *entries;
    size_t count, capacity;
    lope_bulk **bulks; // what is too large to copy
    size_t bulk_count, bulk_capacity;
    bool out_of_memory; // while registering; reported when it is used
} lope_state;

// Registers `entry` under a name. The storage must outlive the register.
void lope_state_add(lope_state *state, lope_state_entry entry, const char *name_format, ...)
    LOPE_PRINTF(3, 4);
void lope_state_add_bulk(lope_state *state, lope_bulk *bulk);
void lope_state_release(lope_state *state);

// Both move the entry's elements as a dense row-major array.
lope_status lope_state_read(lope_device *device, const lope_state_entry *entry, void *to,
                            lope_error *error);
lope_status lope_state_write(lope_device *device, const lope_state_entry *entry, const void *from,
                             lope_error *error);

#endif
