// A run's policies and environments on a device, with the register of their state: what learning
// and evaluating both start from.
#ifndef LOPE_ALGO_AGENT_H
#define LOPE_ALGO_AGENT_H

#include "algo/player.h"

// Starts as {0}, and may be released at any stage.
typedef struct lope_agent {
    lope_peers *peers; // borrowed; set before it is created, if there are other learners
    lope_device *device;
    lope_envs *envs;
    // One for each of the environment's policies, in its order. For self-play, `pool_size` past
    // versions of each one that trains follow.
    lope_player *players;
    word policy_count, player_count, pool_size;
    lope_state state;
} lope_agent;

// Chooses the device: for learning, or with `stored`, for acting on that snapshot. Nothing is
// initialised yet, so that the caller can reserve its own memory first.
lope_status lope_agent_create(lope_agent *agent, const lope_training *training, word copies,
                              const lope_snapshot *stored, const lope_listener *listener,
                              lope_error *error);

// For a runner: the same policies, on a device of its own. `agent` has its environments already.
lope_status lope_agent_mirror(lope_agent *agent, const lope_agent *original,
                              const lope_hardware *hardware, const lope_listener *listener,
                              lope_error *error);

// The same on another machine, from the original's training and lope_agent_graphs_json.
lope_status lope_agent_rebuild(lope_agent *agent, const lope_training *training,
                               const json_t *graphs, const lope_listener *listener,
                               lope_error *error);

// A new reference to {PLAYER: its graph}, with null for one that the host computes.
json_t *lope_agent_graphs_json(const lope_agent *agent);

void lope_agent_release(lope_agent *agent);

// Seeds what the models that the host computes draw at random.
void lope_agent_seed_models(const lope_agent *agent, lope_key key);

// The place among the players of one past version of a policy that trains.
word lope_past_player(const lope_agent *agent, word policy, word past);

// A new reference to what a checkpoint keeps as "spaces": {"env", "observation", "action"}, or with
// several agents, {"env", "policies": {NAME: as lope_player_spaces_json}}.
json_t *lope_agent_spaces_json(const lope_agent *agent);

// Fails unless the snapshot was made with the same policies and spaces. Says whether the
// environment had the same name too.
lope_status lope_agent_check_spaces(const lope_agent *agent, const lope_snapshot *snapshot,
                                    bool *same_env, lope_error *error);

// Borrows the spaces of one policy from a checkpoint's, and sets `*name` if it is NULL and there is
// no choice. Otherwise the failure names those that there are.
lope_status lope_find_policy_spaces(const json_t *stored, const char **name, const json_t **spaces,
                                    lope_error *error);

#endif
