// Several learners of one run, a process each. The first leads: it is the lope_learner that its
// caller drives, and it passes each call on as an order to the others, which follow. Private to the
// learner's files.
#ifndef LOPE_ALGO_COHORT_H
#define LOPE_ALGO_COHORT_H

#include "algo/learner_parts.h"
#include "base/peers.h"
#include "store/buffer.h"

typedef struct lope_cohort {
    lope_peers *peers;
    json_t *options;    // the training's, with this learner's share of the runners
    double *reports;    // [learners][report_width]: what each has sampled for this update
    double *episodes;   // [2][capacity]: the newest of all learners'
    int64_t *lifetimes; // of the windows, when they were last pooled
    // The leader keeps a copy of each follower's bulks, for checkpoints: [learners - 1][own_bulks].
    lope_bulk *mirrors;
    size_t own_bulks, mirror_count;
} lope_cohort;

typedef enum lope_order {
    LOPE_ORDER_ITERATE,
    LOPE_ORDER_CAPTURE,
    LOPE_ORDER_RESTORE,
    LOPE_ORDER_SET_WEIGHTS,
    LOPE_ORDER_END
} lope_order;

static inline bool lope_learner_follows(const lope_learner *learner) {
    return learner->cohort && learner->cohort->peers->place.rank > 0;
}

static inline bool lope_learner_leads(const lope_learner *learner) {
    return learner->cohort && !lope_learner_follows(learner);
}

// cohort.c

// lope_learner_create for several learners.
lope_status lope_cohort_create(const lope_training *training, const lope_listener *listener,
                               lope_learner **created, lope_error *error);

// Before a learner is assembled, and after it is initialised. The first takes over `peers`.
lope_status lope_cohort_enrol(lope_learner *learner, lope_peers *peers, lope_error *error);
lope_status lope_cohort_begin(lope_learner *learner, lope_error *error);

// Before a learner's parts are released, and after. Both accept one that has no cohort.
void lope_cohort_dismiss(lope_learner *learner);
void lope_cohort_release(lope_cohort *cohort);

lope_status lope_cohort_order(lope_learner *learner, lope_order order, lope_error *error);

// Passes a failure on to the other learners, if there are any, and returns `status`.
lope_status lope_cohort_tell(const lope_learner *learner, lope_status status,
                             const lope_error *error);

// As lope_peers_carry, of as many bytes as the sender's buffer holds.
lope_status lope_carry_buffer(lope_peers *peers, int from, int to, lope_buffer *buffer,
                              lope_error *error);

// cohort_updates.c: every learner calls these.

lope_status lope_cohort_prepare_updates(lope_learner *learner, lope_error *error);
lope_status lope_cohort_begin_iteration(lope_learner *learner, lope_error *error);

// Has each policy learn from all learners' batches, and sets `*steps` to their steps together.
lope_status lope_cohort_update(lope_learner *learner, bool has_batch, int64_t *steps,
                               lope_error *error);

// Leaves `*wish` true if it was on any learner.
lope_status lope_cohort_agree(lope_learner *learner, bool *wish, lope_error *error);
lope_status lope_cohort_end_iteration(lope_learner *learner, bool is_finished, lope_error *error);

// cohort_state.c

lope_status lope_cohort_make_mirrors(lope_learner *learner, lope_error *error);

// Gives one learner's state to those that `take` it: one policy's shared state, or with `policy`
// NULL, all but the environments'.
lope_status lope_cohort_spread(lope_learner *learner, int from, const lope_policy *policy,
                               bool takes, lope_error *error);

// Adds what only the followers have to the leader's snapshot. They give NULL.
lope_status lope_cohort_capture(lope_learner *learner, lope_snapshot *snapshot, lope_error *error);

// Once the learner has a snapshot's state, and before it starts again. It may have no cohort.
lope_status lope_cohort_restored(lope_learner *learner, const lope_snapshot *snapshot,
                                 const lope_listener *listener, lope_error *error);

// The leader sends each follower its part of a snapshot, which that one receives into an empty one.
lope_status lope_cohort_send(lope_learner *learner, lope_order order, const lope_snapshot *snapshot,
                             lope_error *error);
lope_status lope_cohort_receive(lope_learner *learner, lope_snapshot *snapshot, lope_error *error);

#endif
