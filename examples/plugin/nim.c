// A game for two as a plugin: take one, two or three sticks in turn. Whoever takes the last wins.
//
//   cc -O2 -shared -fPIC -I include examples/plugin/nim.c -o nim.so
//   lope train --run PPO --env ./nim.so --set config.self_play=true --stop '{timesteps_total: 1e5}'
//
// Observation  which of the three moves are allowed, and the sticks that are left
// Action       the sticks to take, less one
// Reward       1 to the winner and -1 to the loser, who gets it out of turn
#include <lope/env.h>

#include <stdlib.h>

enum {
    MOVES = 3,
    MOST_STICKS = 15
};

static const char *create(const char *config, void **env, lope_env_spec *spec) {
    (void)config;
    static const lope_env_agent players[] = {{.name = "first"}, {.name = "second"}};
    spec->agents = players;
    spec->agent_count = 2;
    spec->observation_space = "{\"type\": \"Dict\", \"spaces\": ["
                              "[\"action_mask\", {\"type\": \"MultiBinary\", \"shape\": [3]}],"
                              "[\"sticks\", {\"type\": \"Discrete\", \"n\": 16}]]}";
    spec->discrete_actions = MOVES;
    spec->state_size = sizeof(int);
    *env = calloc(1, sizeof(int));
    return *env ? NULL : "out of memory";
}

static void give_turn(int sticks, lope_env_turn *turn) {
    for (int move = 0; move < MOVES; move++)
        turn->observation[move] = move < sticks;
    turn->observation[MOVES] = (float)sticks;
    turn->acts = true;
}

static const char *reset(void *env, uint64_t seed, lope_env_turn *turns) {
    int *sticks = env;
    *sticks = 1 + (int)(seed % MOST_STICKS);
    turns[1].present = true; // it may lose before it has moved
    give_turn(*sticks, &turns[0]);
    return NULL;
}

static const char *step(void *env, lope_env_turn *turns, lope_env_outcome *episode) {
    int *sticks = env, player = turns[0].action ? 0 : 1;
    *sticks -= 1 + (int)turns[player].action[0];
    if (*sticks > 0) {
        give_turn(*sticks, &turns[1 - player]);
        return NULL;
    }
    turns[player].outcome.reward = 1;
    turns[1 - player].outcome.reward = -1;
    episode->terminated = true;
    return NULL;
}

static void save(const void *env, void *state) {
    *(int *)state = *(const int *)env;
}

static void load(void *env, const void *state) {
    *(int *)env = *(const int *)state;
}

const lope_env_plugin *lope_env_entry(void) {
    static const lope_env_plugin plugin = {.abi_version = LOPE_ENV_ABI_VERSION,
                                           .name = "Nim",
                                           .create = create,
                                           .destroy = free,
                                           .reset_agents = reset,
                                           .step_agents = step,
                                           .save = save,
                                           .load = load};
    return &plugin;
}
