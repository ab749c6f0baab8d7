// One policy of a run, with its settings. Most runs have one.
#ifndef LOPE_ALGO_PLAYER_H
#define LOPE_ALGO_PLAYER_H

#include "algo/policy.h"
#include "env/envs.h"
#include "store/snapshot.h"

// Starts as {0}, may be released at any stage, and must not move.
typedef struct lope_player {
    lope_policy policy;
    lope_training training; // owned
    bool trains;
    bool is_past;      // an earlier version of a policy, kept for self-play
    lope_spaces joint; // with a centralised critic, the policy's spaces
} lope_player;

// Defines the policy `name` for agents with `spaces`, which must outlive it. `seats` is NULL unless
// its critic may see them all. `past` is -1, or its place in the pool. `stored` is as for
// lope_model_create.
typedef struct lope_player_request {
    const lope_training *training;
    const char *name;
    int past;
    const lope_spaces *spaces;
    const lope_seats *seats;
    const json_t *joint; // in place of `seats`: what a checkpoint says that its critic sees
    const lope_snapshot *stored;
    const json_t *graphs; // or NULL: it is laid out as in lope_agent_graphs_json
    const lope_listener *listener;
} lope_player_request;

lope_status lope_player_create(lope_player *player, const lope_player_request *request,
                               lope_error *error);

// Defines the same policy again, for other hardware. It borrows the original's spaces.
lope_status lope_player_mirror(lope_player *player, const lope_player *original,
                               const lope_hardware *hardware, const lope_listener *listener,
                               lope_error *error);
void lope_player_release(lope_player *player);

// A new reference to {"observation", "action"}, with "joint_observation" if its critic has one.
json_t *lope_player_spaces_json(const lope_player *player);

// Copies an observation into a row of the policy's own, to the leaves from `first_leaf`.
void lope_place_observation(const lope_row_layout *from, const float *observation,
                            const lope_row_layout *to, size_t first_leaf, float *row);

#endif
