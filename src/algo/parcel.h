// One rollout on its way from a runner to the learner, as plain words in the host's memory.
#ifndef LOPE_ALGO_PARCEL_H
#define LOPE_ALGO_PARCEL_H

#include "algo/episodes.h"

// Starts as {0}. It is read in the order in which it was packed, and reused by zeroing `size` and
// `position`.
typedef struct lope_parcel {
    word *words;
    size_t size, capacity;
    size_t position; // of the next word to be read
} lope_parcel;

void lope_parcel_release(lope_parcel *parcel);

// Adds words, which may move the earlier ones. NULL if memory ran out.
word *lope_parcel_extend(lope_parcel *parcel, size_t words);

// NULL if fewer are left.
word *lope_parcel_take(lope_parcel *parcel, size_t words);

// Every entry of a register, which has the same layout on both sides.
size_t lope_state_words(const lope_state *state);
lope_status lope_pack_state(lope_parcel *parcel, lope_device *device, const lope_state *state,
                            lope_error *error);
lope_status lope_unpack_state(lope_parcel *parcel, lope_device *device, const lope_state *state,
                              lope_error *error);

// The newest `finished` episodes of a window. Those that it no longer has are only counted.
lope_status lope_pack_episodes(lope_parcel *parcel, const lope_episode_window *window,
                               word finished, lope_error *error);
lope_status lope_unpack_episodes(lope_parcel *parcel, lope_episode_window *window,
                                 lope_error *error);

// With `for_filters`, of the samples only what the filters learn from.
lope_status lope_pack_batch(lope_parcel *parcel, lope_batch *batch, bool for_filters,
                            lope_error *error);

// Joins rollouts into one batch, whose trajectories are listed. Starts as {.batch, .for_filters}.
typedef struct lope_joiner {
    lope_batch *batch;
    bool for_filters;
    word rows, samples, trajectories, cuts; // so far
    word *list, *starts;
    size_t list_capacity, starts_capacity;
} lope_joiner;

lope_status lope_unpack_batch(lope_parcel *parcel, lope_joiner *joiner, lope_error *error);

// Unpacking trusts its parcel. For one from another machine, these pass over the same words, and
// say whether every size, index and choice in them is one that can be used.
bool lope_check_episodes(lope_parcel *parcel);
bool lope_check_batch(lope_parcel *parcel, const lope_joiner *joiner, word *samples);

// Makes the batch whole, and then does what lope_joiner_clear does.
lope_status lope_joiner_finish(lope_joiner *joiner, lope_error *error);
void lope_joiner_clear(lope_joiner *joiner);
void lope_joiner_release(lope_joiner *joiner);

#endif
