// What the learner's side of a crew and its threads share. Private to them.
#ifndef LOPE_ALGO_CREW_PARTS_H
#define LOPE_ALGO_CREW_PARTS_H

#include "algo/crew.h"
#include "algo/intake.h"
#include "base/monitor.h"

#include <stdatomic.h>

typedef struct lope_crew lope_crew;

// A parcel of samples, in the queue or spare.
typedef struct lope_delivery {
    struct lope_delivery *next;
    lope_parcel parcel;
    word steps;
    int64_t updates; // of the weights that it was sampled with
} lope_delivery;

// A parcel of weights. It is written only while nobody reads it and it is not the latest.
typedef struct lope_edition {
    lope_parcel parcel;
    int64_t number; // from 1
    word readers;
} lope_edition;

// What a runner is told at the start of each rollout.
typedef struct lope_orders {
    lope_edition *weights[LOPE_KINDS_OF_WEIGHTS];
    lope_counters counters;
    word pool_filled;
    int64_t renewals, restarts; // so far
} lope_orders;

typedef struct lope_crew_member {
    lope_runner runner;
    lope_crew *crew;
    lope_thread *thread;
    void *host_thread;
    lope_error failure;
    int64_t past_weights, restarts; // that it has taken up
    // In the monitor
    int64_t ticket; // the crew's `delivered` as of its own last parcel
    bool (*awaits)(const struct lope_crew_member *member); // or NULL
} lope_crew_member;

struct lope_crew {
    lope_intake intake; // the learner's alone, but for `config`, `half` and `batch_steps`
    const lope_host *host;
    lope_crew_member *members;
    word member_count;

    // A condition for each member, and then the learner's.
    lope_monitor *monitor;
    lope_orders orders;
    lope_edition *editions[LOPE_KINDS_OF_WEIGHTS]; // enough for every member to read its own
    // In order of arrival. Those past learner_queue_size stand for runners that wait for room.
    lope_delivery *first, *last, *spares;
    int64_t delivered, taken, learned; // parcels
    int64_t queued_steps;
    lope_crew_member *failed; // the first
    bool is_ending;
    atomic_bool is_sampling; // set in the monitor, and cleared or read anywhere

    lope_delivery *opened; // the learner's alone: the latest, into which a batch's findings point
};

// The body of a thread, whose context is its member.
void lope_crew_serve(void *context);

// The `interrupted` of a member's listener: waits while the crew is held.
bool lope_crew_gate(void *context);

// In the monitor: wakes the members that can now go on.
void lope_crew_wake(lope_crew *crew);

// In the monitor.
void lope_crew_keep_spare(lope_crew *crew, lope_delivery *delivery);

#endif
