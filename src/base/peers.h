// The learners of one run, as one of them sees the others. All make the same calls in the same
// order. Once one has raised the alarm, or has died, every call fails on each with its error.
#ifndef LOPE_BASE_PEERS_H
#define LOPE_BASE_PEERS_H

#include "base/mpi.h"

typedef struct lope_peers {
    lope_place place;
    void *data;   // LOPE_EXCHANGE_BYTES, in which sums are taken
    float weight; // of this learner's gradient in their mean; its owner sets it

    lope_mpi *mpi; // one of these two
    struct lope_relay *relay;
    lope_error failure;
    long process; // that made it
} lope_peers;

// Joins the ranks that a launcher started. Or starts `size` - 1 more learners on this machine, by
// `command`, and is rank 0 itself.
lope_status lope_peers_join(lope_peers **peers, lope_error *error);
lope_status lope_peers_start(const char *const *command, int size, lope_peers **peers,
                             lope_error *error);

// The others must have heard an alarm, or be about to close too. Accepts NULL.
void lope_peers_close(lope_peers *peers);

// Tells the others of a failure, as soon as each next makes a call.
void lope_peers_alarm(lope_peers *peers, const lope_error *failure);

// The same, and closes them. Accepts NULL, and returns `status`.
lope_status lope_peers_abandon(lope_peers *peers, lope_status status, const lope_error *failure);

lope_status lope_peers_meet(lope_peers *peers, lope_error *error);

// Adds zeros to each of the others' sums, until they meet.
lope_status lope_peers_stand_by(lope_peers *peers, lope_error *error);

// Each leaves the sums over all learners in place of its numbers. The floats are in `peers->data`.
lope_status lope_peers_sum_floats(lope_peers *peers, size_t count, lope_error *error);
lope_status lope_peers_sum(lope_peers *peers, double *values, size_t count, lope_error *error);

// Copies bytes from one learner to another, or to LOPE_EVERY_RANK. All give the same `size`. Only
// those two use `bytes`.
lope_status lope_peers_carry(lope_peers *peers, int from, int to, void *bytes, size_t size,
                             lope_error *error);

#endif
