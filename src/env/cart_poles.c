// MultiAgentCartPole: a CartPole-v1 for each agent. The episode ends when every pole has fallen.
#include "env/builtin.h"

#include "formula/classic_control.h"
#include "formula/random.h"

#include <stdlib.h>

enum {
    VARIABLES = 4,
    TIME_LIMIT = 500,
    SOLVED = 475
};

typedef struct carts {
    int count;
    double (*states)[VARIABLES];
    lope_env_agent *agents;
    char (*names)[sizeof "agent_2147483647"];
} carts;

static void destroy(void *env) {
    carts *self = env;
    free(self->states);
    free(self->agents);
    free(self->names);
    free(self);
}

static const char *create(const char *config, void **env, lope_env_spec *spec) {
    carts *self = *env = calloc(1, sizeof *self);
    if (!self)
        return "out of memory";
    self->count = (int)strtol(config, NULL, 10);
    self->states = calloc((size_t)self->count, sizeof *self->states);
    self->agents = calloc((size_t)self->count, sizeof *self->agents);
    self->names = calloc((size_t)self->count, sizeof *self->names);
    if (!self->states || !self->agents || !self->names) {
        destroy(self);
        return "out of memory";
    }
    for (int i = 0; i < self->count; i++) {
        lope_format(self->names[i], sizeof *self->names, "agent_%d", i);
        self->agents[i].name = self->names[i];
    }
    *spec = (lope_env_spec){.observation_size = VARIABLES,
                            .discrete_actions = 2,
                            .max_episode_steps = TIME_LIMIT,
                            .reward_threshold = (double)SOLVED * self->count,
                            .state_size = (size_t)self->count * sizeof *self->states,
                            .agents = self->agents,
                            .agent_count = self->count};
    return NULL;
}

static const char *reset(void *env, uint64_t seed, lope_env_turn *turns) {
    carts *self = env;
    lope_key key = {(word)seed, (word)(seed >> 32)};
    for (int i = 0; i < self->count; i++) {
        for (word variable = 0; variable < VARIABLES; variable++) {
            double draw = (random_key(key, (word)i, variable).low + 0.5) / 2147483648.0 - 1;
            self->states[i][variable] = start_control(LOPE_CART_POLE, variable, draw);
        }
        observe_control(LOPE_CART_POLE, self->states[i], turns[i].observation, VARIABLES);
        turns[i].acts = true;
    }
    return NULL;
}

static const char *step(void *env, lope_env_turn *turns, lope_env_outcome *episode) {
    carts *self = env;
    episode->terminated = true;
    for (int i = 0; i < self->count; i++) {
        if (!turns[i].action)
            continue;
        control_step moved = advance_cart_pole(self->states[i], *turns[i].action, false);
        observe_control(LOPE_CART_POLE, self->states[i], turns[i].observation, VARIABLES);
        turns[i].outcome.reward = (float)moved.reward;
        turns[i].outcome.terminated = moved.terminated;
        turns[i].acts = !moved.terminated;
        episode->terminated &= moved.terminated;
    }
    return NULL;
}

static void save(const void *env, void *state) {
    const carts *self = env;
    memcpy(state, self->states, (size_t)self->count * sizeof *self->states);
}

static void load(void *env, const void *state) {
    carts *self = env;
    memcpy(self->states, state, (size_t)self->count * sizeof *self->states);
}

const lope_env_plugin lope_cart_poles = {.abi_version = LOPE_ENV_ABI_VERSION,
                                         .name = "MultiAgentCartPole",
                                         .create = create,
                                         .destroy = destroy,
                                         .save = save,
                                         .load = load,
                                         .reset_agents = reset,
                                         .step_agents = step};
