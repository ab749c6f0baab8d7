// The window of recent episodes. The device gathers them in a ring, and the host takes them from
// there once an iteration. Or the host adds them itself.
#ifndef LOPE_ALGO_EPISODES_H
#define LOPE_ALGO_EPISODES_H

#include "algo/batch.h"

typedef struct lope_episode_summary {
    size_t count;
    double return_mean, return_std, return_min, return_max, length_mean; // NAN if there are none
} lope_episode_summary;

// Entries of length 0 are empty.
lope_episode_summary lope_summarise_episodes(const float *returns, const word *lengths,
                                             size_t count);

// Starts as {0}.
typedef struct lope_episode_window {
    lope_episodes_op op;
    float *returns; // [op.capacity], oldest first
    word *lengths;
    int64_t lifetime;
    word (*added)[2]; // since they were last taken: a return's bits, and a length
    size_t added_count, added_capacity;
} lope_episode_window;

// `owner` is NULL for whole episodes, or else names whose share of them it holds.
lope_status lope_window_create(lope_episode_window *window, lope_device *device, word capacity,
                               const char *owner, lope_state *state, lope_error *error);
void lope_window_release(lope_episode_window *window);

// Records the passes that gather the episodes of a rollout.
void lope_window_record(const lope_episode_window *window, lope_program *program,
                        const lope_batch *batch);

// Moves what the device has gathered into the window.
lope_status lope_window_take(lope_episode_window *window, lope_device *device, lope_error *error);

// The same two steps for the host's episodes.
lope_status lope_window_add(lope_episode_window *window, float total_return, word length,
                            lope_error *error);
void lope_window_take_added(lope_episode_window *window);

#endif
