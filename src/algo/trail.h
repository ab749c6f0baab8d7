// The host's books of one policy's samples, where agents move in turns. Private to src/algo.
//
// A sample is open from its action until its agent is next due or has left, and all the rewards in
// between are its own. Each agent's samples form a chain.
#ifndef LOPE_ALGO_TRAIL_H
#define LOPE_ALGO_TRAIL_H

#include "algo/batch.h"

typedef struct lope_footstep {
    word before, after; // in its chain, or NONE
    word next;          // as in lope_record_op
    word seat;          // of its agent
    bool is_truncated;  // it is cut where its agent left
    bool is_abandoned;  // or where its copy was lost, so what came of it is unknown
    bool is_lifted;     // it belongs to a later rollout
    float reward, discounted_return;
} lope_footstep;

// Starts as {.batch}.
typedef struct lope_trail {
    lope_batch *batch;
    lope_footstep *steps;
    size_t capacity;
    word count, cuts;
    word *words; // room for what goes to the device
    size_t word_capacity;
} lope_trail;

void lope_trail_release(lope_trail *trail);

// Makes room for so many more samples, on the device too.
lope_status lope_trail_make_room(lope_trail *trail, word samples, lope_error *error);

// Opens the next sample, for which there is room. `before` is the agent's last, or NONE.
word lope_trail_open(lope_trail *trail, word seat, word before);

// Ends a chain at `sample`, which is then bootstrapped from this observation and state.
lope_status lope_trail_cut(lope_trail *trail, word sample, const float *observation,
                           const float *state, lope_error *error);

// The words that hold an open sample: its reward so far, and what was known at its choice.
size_t lope_lifted_words(lope_batch *batch);

// Takes an open sample out of this rollout, and puts it down in the next.
lope_status lope_trail_lift(lope_trail *trail, word sample, float *lifted, lope_error *error);
lope_status lope_trail_put_down(lope_trail *trail, const float *lifted, word seat, word *sample,
                                lope_error *error);

// Once no sample is open: makes the batch whole, and leaves the trail empty.
lope_status lope_trail_finish(lope_trail *trail, lope_error *error);

#endif
