// Ranks that lope starts itself, with mpirun, on this machine. The process that starts them does
// not join MPI, which could end it and would take it only once. Rank 0 stands in for it: that
// relay makes its exchanges, in memory that the two share.
#ifndef LOPE_BASE_RELAY_H
#define LOPE_BASE_RELAY_H

#include "base/mpi.h"

typedef struct lope_relay lope_relay;

// Runs `command` as each of `size` ranks, which end when this process does, however it ends.
// `*data` is what exchanges use. `*opened` is to be closed whatever the status.
lope_status lope_relay_open(const char *const *command, int size, lope_relay **opened, void **data,
                            lope_error *error);

// Fails if a rank has died.
lope_status lope_relay_exchange(lope_relay *relay, lope_exchange *exchange, lope_error *error);

// Accepts NULL.
void lope_relay_close(lope_relay *relay);

// The rest is for the entry point of `command`, and changes the process.

// Whether lope_relay_open started this process.
bool lope_is_relayed(void);

// Makes it end with the process that started it. Rank 0 then relays until that one leaves.
lope_status lope_relay_serve(lope_error *error);

#endif
