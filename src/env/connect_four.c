// ConnectFour, with the agents, observations and rewards of PettingZoo's connect_four_v3.
#include "env/builtin.h"

#include <stdlib.h>

enum {
    ROWS = 6,
    COLUMNS = 7,
    COLUMN_BITS = ROWS + 1 // from the bottom. The last stays clear, so that no line wraps round.
};

// The mask, and then from the top row down, a pair for each cell: mine, the other's.
static const char observation_space[] =
    "{\"type\": \"Dict\", \"spaces\": ["
    "[\"action_mask\", {\"type\": \"Box\", \"shape\": [7]}],"
    "[\"observation\", {\"type\": \"Box\", \"shape\": [6, 7, 2]}]]}";

typedef struct board {
    uint64_t pieces[2];
} board;

static const char *create(const char *config, void **env, lope_env_spec *spec) {
    (void)config;
    static const lope_env_agent players[] = {{.name = "player_0"}, {.name = "player_1"}};
    spec->observation_space = observation_space;
    spec->discrete_actions = COLUMNS;
    spec->max_episode_steps = ROWS * COLUMNS;
    spec->state_size = sizeof(board);
    spec->agents = players;
    spec->agent_count = 2;
    *env = calloc(1, sizeof(board));
    return *env ? NULL : "out of memory";
}

static int height_of(const board *self, int column) {
    uint64_t stack = (self->pieces[0] | self->pieces[1]) >> (column * COLUMN_BITS);
    return __builtin_ctzll(~stack | 1u << ROWS);
}

static bool has_four(uint64_t pieces) {
    static const int strides[] = {1, COLUMN_BITS - 1, COLUMN_BITS, COLUMN_BITS + 1};
    uint64_t fours = 0;
    for (size_t i = 0; i < LOPE_COUNT(strides); i++) {
        uint64_t pairs = pieces & pieces >> strides[i];
        fours |= pairs & pairs >> 2 * strides[i];
    }
    return fours != 0;
}

// The one who waits may do nothing. Says whether there is a move.
static bool give_turn(const board *self, lope_env_turn *turns, int player) {
    for (int column = 0; column < COLUMNS; column++) {
        bool is_open = height_of(self, column) < ROWS;
        turns[player].observation[column] = is_open;
        turns[1 - player].observation[column] = 0;
        turns[player].acts |= is_open;
    }
    return turns[player].acts;
}

static const char *reset(void *env, uint64_t seed, lope_env_turn *turns) {
    (void)seed;
    *(board *)env = (board){0};
    turns[1].present = true;
    give_turn(env, turns, 0);
    return NULL;
}

static const char *step(void *env, lope_env_turn *turns, lope_env_outcome *episode) {
    board *self = env;
    int player = turns[0].action ? 0 : 1, other = 1 - player;
    if (!turns[player].action)
        return "it is nobody's turn";
    int column = (int)*turns[player].action, height = height_of(self, column);
    if (height == ROWS)
        return "the column is full";
    self->pieces[player] |= (uint64_t)1 << (column * COLUMN_BITS + height);
    int cell = COLUMNS + 2 * ((ROWS - 1 - height) * COLUMNS + column);
    turns[player].observation[cell] = turns[other].observation[cell + 1] = 1;
    bool has_won = has_four(self->pieces[player]);
    turns[player].outcome.reward = has_won ? 1 : 0;
    turns[other].outcome.reward = has_won ? -1 : 0;
    episode->terminated = !give_turn(self, turns, other) || has_won;
    return NULL;
}

static void save(const void *env, void *state) {
    *(board *)state = *(const board *)env;
}

static void load(void *env, const void *state) {
    *(board *)env = *(const board *)state;
}

const lope_env_plugin lope_connect_four = {.abi_version = LOPE_ENV_ABI_VERSION,
                                           .name = "ConnectFour",
                                           .create = create,
                                           .destroy = free,
                                           .save = save,
                                           .load = load,
                                           .reset_agents = reset,
                                           .step_agents = step};
