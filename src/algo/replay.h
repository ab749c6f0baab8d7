// One policy's replay buffer, in the host's memory. It takes the batches that a sampler fills, and
// draws minibatches onto the device.
//
// An observation is stored once, whether it is a transition's first or its last, and so is each
// frame of a stack. All of it is registered state.
#ifndef LOPE_ALGO_REPLAY_H
#define LOPE_ALGO_REPLAY_H

#include "algo/algorithm.h"

typedef struct lope_replay lope_replay;

// Observations as the policy saw them, a row each.
typedef struct lope_replay_view {
    lope_address observations; // [rows][observation.words], raw
    lope_address states;       // [rows][state_words]: as they were when it acted
    lope_address next;         // [rows] words: LOPE_NEXT_SAMPLE if the row after is the step after
} lope_replay_view;

// Where each draw is put. Rows are in sequences, as in lope_source. A sequence follows one agent,
// and goes on from a new draw where that one's trajectory ends.
typedef struct lope_minibatch {
    word rows;     // train_batch_size, rounded down to whole sequences
    word sequence; // model.max_seq_len if the policy unrolls, else 1
    lope_replay_view now;
    lope_replay_view then;  // n steps on, or fewer if no more are known; `now` after a true ending
    lope_address actions;   // [rows][action.words], as in lope_behaviour
    lope_address rewards;   // [rows]: the discounted sum over those steps
    lope_address discounts; // [rows]: gamma to the power of those steps; 0 after a true ending
    lope_address weights;   // [rows]: undo the priorities' bias, and are at most 1
} lope_minibatch;

// Says how much memory it will take, or refuses with the capacity that would fit. Reserves the
// minibatch and registers its state. `*made` is to be destroyed whatever the status.
lope_status lope_replay_create(const lope_context *context, lope_replay **made, lope_error *error);
void lope_replay_destroy(lope_replay *replay); // accepts NULL

// As the algorithm's `start`. What was restored may have had another capacity, n_step, gamma or
// number of copies, or other priorities.
lope_status lope_replay_start(lope_replay *replay, bool restored, lope_error *error);

const lope_minibatch *lope_replay_minibatch(const lope_replay *replay);

// Takes the context's batch. A trajectory that the last batch cut goes on in this one.
lope_status lope_replay_add(lope_replay *replay, lope_error *error);

// Transitions that it holds.
size_t lope_replay_size(const lope_replay *replay);

// False while one that started empty in the middle of a run is too small to learn from. How many of
// the run's steps a policy of several agents gets is not known, so that one is always ready.
bool lope_replay_is_ready(const lope_replay *replay);

// Fills the minibatch from what the key and the buffer's contents decide. Sets `*drawn` unless the
// buffer has nothing to draw.
lope_status lope_replay_draw(lope_replay *replay, lope_key key, bool *drawn, lope_error *error);

// If it is prioritised, gives the latest draw new priorities. `errors` is on the device:
// [tables][rows], and a row's error is the mean of their sizes.
lope_status lope_replay_prioritise(lope_replay *replay, lope_address errors, word tables,
                                   lope_error *error);

#endif
