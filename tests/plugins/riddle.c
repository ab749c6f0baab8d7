// One agent with a part of every kind in its spaces. Each of three choices earns 1 if it repeats a
// part of the observation. It refuses a masked choice. $PLUGIN_FAULT names a fault of its step.
#include <lope/env.h>

#include <stdlib.h>
#include <string.h>

// As docs/plugins.md lays them out: numbers, then choices, then bytes.
typedef struct row {
    float number, mask[7], choice;
    uint8_t bytes[6];
} row;

static bool has(const char *fault) {
    const char *chosen = getenv("PLUGIN_FAULT");
    return chosen && strcmp(chosen, fault) == 0;
}

static const char *create(const char *config, void **env, lope_env_spec *spec) {
    (void)config;
    spec->observation_space =
        "{\"type\": \"Dict\", \"spaces\": ["
        "[\"bytes\", {\"type\": \"Box\", \"shape\": [6], \"dtype\": \"uint8\"}],"
        "[\"choice\", {\"type\": \"Discrete\", \"n\": 3, \"start\": 10}],"
        "[\"number\", {\"type\": \"Box\", \"shape\": [1]}],"
        "[\"action_mask\", {\"type\": \"Box\", \"shape\": [7]}]]}";
    spec->action_space = "{\"type\": \"MultiDiscrete\", \"shape\": [3], \"nvec\": [2, 2, 3]}";
    spec->state_size = sizeof(row);
    *env = calloc(1, sizeof(row));
    return *env ? NULL : "out of memory";
}

static const char *reset(void *env, uint64_t seed, float *observation) {
    row *self = env;
    *self = (row){.number = seed & 1 ? 1 : -1,
                  .mask = {1, 1, 1, 1, 1, 1, 1},
                  .choice = (float)((seed >> 2) % 3),
                  .bytes = {255, 255, 255, 255, 0, seed & 2 ? 255 : 0}}; // they start like a NaN
    self->mask[4 + ((int)self->choice + 1 + (seed >> 40 & 1)) % 3] = 0;
    memcpy(observation, self, sizeof *self);
    return NULL;
}

static const char *step(void *env, const float *action, float *observation,
                        lope_env_outcome *outcome) {
    const row *self = env;
    row next = *self;
    if (self->mask[4 + (int)action[2]] == 0)
        return "the choice is masked";
    outcome->reward = (float)((action[0] == (self->number > 0)) +
                              (action[1] == (self->bytes[5] > 0)) + (action[2] == self->choice));
    outcome->terminated = !has("empty mask");
    next.choice = has("no such choice") ? 3 : next.choice;
    memset(next.mask, 0, sizeof next.mask);
    memcpy(observation, &next, sizeof next);
    return NULL;
}

static void save(const void *env, void *state) {
    *(row *)state = *(const row *)env;
}

static void load(void *env, const void *state) {
    *(row *)env = *(const row *)state;
}

const lope_env_plugin *lope_env_entry(void) {
    static const lope_env_plugin plugin = {.abi_version = LOPE_ENV_ABI_VERSION,
                                           .name = "Riddle",
                                           .create = create,
                                           .destroy = free,
                                           .reset = reset,
                                           .step = step,
                                           .save = save,
                                           .load = load};
    return &plugin;
}
