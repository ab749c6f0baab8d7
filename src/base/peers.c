#include "base/peers.h"

#include "base/memory.h"
#include "base/relay.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void release(lope_peers *peers) {
    if (peers->mpi)
        lope_mpi_exchange(peers->mpi, &(lope_exchange){.kind = LOPE_LEAVE}, NULL);
    if (peers->relay)
        lope_relay_close(peers->relay);
    else
        lope_free_pages(peers->data, LOPE_EXCHANGE_BYTES);
    free(peers);
}

static lope_status hand_over(lope_peers *made, lope_status status, lope_peers **peers) {
    made->process = getpid();
    if (status == LOPE_OK)
        *peers = made;
    else
        release(made);
    return status;
}

lope_status lope_peers_join(lope_peers **peers, lope_error *error) {
    lope_peers *made = calloc(1, sizeof *made);
    if (!made)
        return lope_out_of_memory(error);
    made->data = lope_allocate_pages(LOPE_EXCHANGE_BYTES);
    return hand_over(made,
                     made->data ? lope_mpi_join(&made->mpi, &made->place, error)
                                : lope_out_of_memory(error),
                     peers);
}

lope_status lope_peers_start(const char *const *command, int size, lope_peers **peers,
                             lope_error *error) {
    lope_peers *made = calloc(1, sizeof *made);
    if (!made)
        return lope_out_of_memory(error);
    made->place = (lope_place){.size = size, .local_size = size};
    return hand_over(made, lope_relay_open(command, size, &made->relay, &made->data, error), peers);
}

// A fork has the memory of its parent's peers, and no part in their exchanges.
static bool is_inherited(const lope_peers *peers) {
    return peers->process != getpid();
}

void lope_peers_close(lope_peers *peers) {
    if (peers && !is_inherited(peers))
        release(peers);
}

static lope_status exchange(lope_peers *peers, lope_exchange *asked, lope_error *error) {
    lope_error *failure = &peers->failure;
    if (is_inherited(peers))
        return lope_fail(error, LOPE_INVALID, "a forked process cannot use its parent's learners");
    if (failure->status == LOPE_OK && peers->mpi)
        lope_mpi_exchange(peers->mpi, asked, peers->data);
    else if (failure->status == LOPE_OK)
        lope_relay_exchange(peers->relay, asked, failure);
    if (failure->status == LOPE_OK && asked->kind == LOPE_ALARM) {
        memcpy(failure, peers->data, sizeof *failure);
        if (asked->from > 0)
            lope_prefix_error(failure, "learner %d: ", asked->from);
    }
    if (failure->status != LOPE_OK)
        *error = *failure;
    return failure->status;
}

void lope_peers_alarm(lope_peers *peers, const lope_error *failure) {
    if (!is_inherited(peers))
        memcpy(peers->data, failure, sizeof *failure);
    exchange(peers, &(lope_exchange){.kind = LOPE_ALARM}, &(lope_error){0});
}

lope_status lope_peers_abandon(lope_peers *peers, lope_status status, const lope_error *failure) {
    if (peers)
        lope_peers_alarm(peers, failure);
    lope_peers_close(peers);
    return status;
}

lope_status lope_peers_meet(lope_peers *peers, lope_error *error) {
    return exchange(peers, &(lope_exchange){.kind = LOPE_MEET}, error);
}

lope_status lope_peers_stand_by(lope_peers *peers, lope_error *error) {
    for (lope_exchange done = {0}; done.kind != LOPE_MEET;) {
        done = (lope_exchange){.kind = LOPE_WHATEVER};
        LOPE_TRY(exchange(peers, &done, error));
    }
    return LOPE_OK;
}

lope_status lope_peers_sum_floats(lope_peers *peers, size_t count, lope_error *error) {
    lope_exchange sum = {.kind = LOPE_SUM_FLOATS, .bytes = (int)(count * sizeof(float))};
    return exchange(peers, &sum, error);
}

// In as many exchanges as it takes.
static lope_status pass_through(lope_peers *peers, lope_exchange each, char *bytes, size_t size,
                                bool gives, bool takes, lope_error *error) {
    for (size_t done = 0; done < size; done += LOPE_EXCHANGE_BYTES) {
        size_t piece = size - done < LOPE_EXCHANGE_BYTES ? size - done : LOPE_EXCHANGE_BYTES;
        if (gives && !is_inherited(peers))
            memcpy(peers->data, bytes + done, piece);
        each.bytes = (int)piece;
        LOPE_TRY(exchange(peers, &each, error));
        if (takes)
            memcpy(bytes + done, peers->data, piece);
    }
    return LOPE_OK;
}

lope_status lope_peers_sum(lope_peers *peers, double *values, size_t count, lope_error *error) {
    return pass_through(peers, (lope_exchange){.kind = LOPE_SUM_DOUBLES}, (char *)values,
                        count * sizeof *values, true, true, error);
}

lope_status lope_peers_carry(lope_peers *peers, int from, int to, void *bytes, size_t size,
                             lope_error *error) {
    int rank = peers->place.rank;
    return pass_through(peers, (lope_exchange){LOPE_CARRY, 0, from, to}, bytes, size, rank == from,
                        rank != from && (rank == to || to == LOPE_EVERY_RANK), error);
}
