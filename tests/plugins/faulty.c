// An environment with the one fault that $PLUGIN_FAULT names, or none. Its episodes have 10 steps.
// A fault of `step` strikes at step 704 of copy 2, and a "late" fault of `reset` after its step
// 700.
#include <lope/env.h>

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    OBSERVATIONS = 3,
    FAULTY_COPY = 2,
    GOOD_EPISODES = 70,
    EPISODE_STEPS = 10
};

typedef struct walk {
    int steps;
    float position;
} walk;

typedef struct walker {
    int copy;
    walk now;
} walker;

static bool has(const char *fault) {
    const char *chosen = getenv("PLUGIN_FAULT");
    return chosen && strcmp(chosen, fault) == 0;
}

static void describe(int copy, lope_env_spec *spec) {
    static const float low[] = {-1, -1}, high[] = {1, 1}, crossed[] = {1, -2},
                       no_number[] = {1, NAN};
    spec->observation_size = has("no observations") ? 0 : OBSERVATIONS;
    spec->observation_size += has("sizes differ") && copy == FAULTY_COPY;
    spec->discrete_actions = has("both kinds of action") ? 4 : 0;
    spec->continuous_actions = has("no actions") ? 0 : has("negative actions") ? -2 : 2;
    spec->action_low = low;
    spec->action_high = has("crossed bounds") ? crossed : has("NaN bound") ? no_number : high;
    spec->max_episode_steps = has("negative limit") ? -5 : has("no limit") ? 0 : EPISODE_STEPS;
    spec->state_size = has("no state size") ? 0 : has("longer state") ? 64 : sizeof(walk);
}

static const char *create(const char *config, void **env, lope_env_spec *spec) {
    (void)config;
    static int copies;
    int copy = copies++;
    if (has("create") && copy == FAULTY_COPY)
        return "no licence for 100%s of the \x1b[2Jcopies";
    walker *self = *env = calloc(1, sizeof *self);
    if (!self)
        return "out of memory";
    self->copy = copy;
    describe(copy, spec);
    return NULL;
}

static void observe(const walker *self, float *observation) {
    for (int i = 0; i < OBSERVATIONS; i++)
        observation[i] = sinf(self->now.position + (float)i);
}

static bool is_at(const walker *self, int steps) {
    return self->copy == FAULTY_COPY && self->now.steps == steps;
}

static const char *reset(void *env, uint64_t seed, float *observation) {
    walker *self = env;
    self->now.position = (float)(seed % 1000) / 1000;
    observe(self, observation);
    bool is_first = is_at(self, 0), is_late = is_at(self, GOOD_EPISODES * EPISODE_STEPS);
    if ((is_first && has("first reset NaN")) || (is_late && has("late reset NaN")))
        observation[2] = NAN;
    bool fails = (is_first && has("first reset")) || (is_late && has("late reset"));
    return fails ? "the door is stuck" : NULL;
}

static const char *step(void *env, const float *action, float *observation,
                        lope_env_outcome *outcome) {
    walker *self = env;
    self->now.steps++;
    self->now.position += 0.1f * (action[0] - action[1]);
    outcome->reward = self->now.position;
    observe(self, observation);
    if (!is_at(self, GOOD_EPISODES * EPISODE_STEPS + 4))
        return NULL;
    if (has("NaN observation") || has("infinite observation"))
        observation[1] = has("NaN observation") ? NAN : -INFINITY;
    if (has("NaN reward") || has("infinite reward"))
        outcome->reward = has("NaN reward") ? NAN : INFINITY;
    if (has("NaN final observation")) {
        observation[0] = NAN;
        outcome->terminated = true;
    }
    if (has("huge observation"))
        observation[1] = 3e38f;
    if (has("huge reward"))
        outcome->reward = 3e38f;
    return has("step") ? "the motor burned out" : NULL;
}

static void save(const void *env, void *state) {
    *(walk *)state = ((const walker *)env)->now;
}

static void load(void *env, const void *state) {
    ((walker *)env)->now = *(const walk *)state;
}

const lope_env_plugin *lope_env_entry(void) {
    static lope_env_plugin plugin;
    plugin = (lope_env_plugin){
        .abi_version = has("no version") ? 0 : LOPE_ENV_ABI_VERSION + has("newer version"),
        .name = has("no name")        ? NULL
                : has("another name") ? "Runner"
                                      : "Walker",
        .create = create,
        .destroy = free,
        .reset = reset,
        .step = has("no step") ? NULL : step,
        .save = has("no save or load") ? NULL : save,
        .load = has("no save or load") || has("no load") ? NULL : load};
    return has("no plugin") ? NULL : &plugin;
}
