// Moving registered state to and from a snapshot.
#ifndef LOPE_ALGO_TRANSFER_H
#define LOPE_ALGO_TRANSFER_H

#include "compute/state.h"
#include "store/snapshot.h"

// Fails with LOPE_DIVERGED if a tensor holds a NaN or an infinity. The bulks are borrowed.
lope_status lope_capture_state(lope_device *device, const lope_state *state,
                               lope_snapshot *snapshot, lope_error *error);

// True if the snapshot has every LOPE_PER_COPY entry, for the same number of copies.
bool lope_copies_fit(const lope_state *state, const lope_snapshot *snapshot);

// Restores every entry, the LOPE_PER_COPY ones only `with_copies`. The snapshot must have them all,
// and no other tensor whose name starts with `owned`, those of copies aside (NULL: any). If it does
// not fit, nothing is changed. Bulks are as lope_read_bulks leaves them.
lope_status lope_restore_state(lope_device *device, const lope_state *state,
                               const lope_snapshot *snapshot, bool with_copies, const char *owned,
                               lope_error *error);

#endif
