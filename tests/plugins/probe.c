// An environment that writes down every transition, so that tests can redo what lope did with them.
// Actions decide only the reward: runs with one seed see the same observations and endings.
//
// env_config holds integers, all 0 by default:
//   observations          their size
//   choices, dimensions   of an action: one of the two
//   bounded               the dimensions have the bounds below
//   limit                 max_episode_steps
//   spike                 copy 0 has a huge observation at this step, then a huge reward
//
// The Nth copy created appends to copy-N.bin in the working directory. A transition is these
// floats: observation, action, reward, terminated, truncated, earlier steps of the episode, next
// observation.
#include <lope/env.h>

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    MOST_OBSERVATIONS = 40,
    MOST_DIMENSIONS = 5
};

static const float low[MOST_DIMENSIONS] = {-1, 2, -INFINITY, -0.25f, -INFINITY};
static const float high[MOST_DIMENSIONS] = {3, 2.5f, 0.5f, INFINITY, INFINITY};

typedef struct progress {
    uint64_t random;
    int episode_steps, steps;
    float observation[MOST_OBSERVATIONS];
} progress;

typedef struct probe {
    int observations, choices, dimensions, spike;
    FILE *log;
    progress now;
} probe;

static int option(const char *config, const char *name) {
    const char *key = strstr(config, name);
    return key ? (int)strtol(key + strlen(name) + strlen("\":"), NULL, 10) : 0;
}

static const char *create(const char *config, void **env, lope_env_spec *spec) {
    static int copies;
    probe made = {.observations = option(config, "observations"),
                  .choices = option(config, "choices"),
                  .dimensions = option(config, "dimensions"),
                  .spike = copies == 0 ? option(config, "spike") : 0};
    if (made.observations > MOST_OBSERVATIONS || made.dimensions > MOST_DIMENSIONS)
        return "a space is too large";
    probe *self = *env = malloc(sizeof *self);
    if (!self)
        return "out of memory";
    char name[32];
    snprintf(name, sizeof name, "copy-%d.bin", copies++);
    made.log = fopen(name, "ab");
    if (!made.log) {
        free(self);
        return "cannot open the log";
    }
    *self = made;

    spec->observation_size = made.observations;
    spec->discrete_actions = made.choices;
    spec->continuous_actions = made.dimensions;
    spec->max_episode_steps = option(config, "limit");
    spec->state_size = sizeof(progress);
    if (option(config, "bounded")) {
        spec->action_low = low;
        spec->action_high = high;
    }
    return NULL;
}

static void destroy(void *env) {
    fclose(((probe *)env)->log);
    free(env);
}

// From 0 to 1, by Knuth's 64-bit linear congruential generator.
static float draw(progress *now) {
    now->random = now->random * 6364136223846793005u + 1442695040888963407u;
    return (float)(now->random >> 40) / 0x1p24f;
}

// Each element wanders about a mean of its own, with a spread of its own.
static void wander(probe *self) {
    for (int i = 0; i < self->observations; i++) {
        float push = (float)(1 + i % 3) * (draw(&self->now) - 0.5f) + 0.3f * (float)(i % 4 - 1);
        self->now.observation[i] = 0.5f * self->now.observation[i] + push;
    }
}

static const char *reset(void *env, uint64_t seed, float *observation) {
    probe *self = env;
    self->now = (progress){.random = seed, .steps = self->now.steps};
    wander(self);
    memcpy(observation, self->now.observation, (size_t)self->observations * sizeof(float));
    return NULL;
}

static float reward_for(const probe *self, const float *action) {
    const float *seen = self->now.observation;
    if (self->choices)
        return 0.5f + cosf(action[0] + 2 * seen[0]);
    float reward = 0.5f;
    for (int i = 0; i < self->dimensions; i++)
        reward += cosf(action[i] - seen[i % self->observations]);
    return reward;
}

static const char *step(void *env, const float *action, float *observation,
                        lope_env_outcome *outcome) {
    probe *self = env;
    progress *now = &self->now;
    size_t size = (size_t)self->observations;
    fwrite(now->observation, sizeof(float), size, self->log);
    fwrite(action, sizeof(float), self->choices ? 1 : (size_t)self->dimensions, self->log);

    // Fields are set only when true, which relies on the outcome being zeroed.
    outcome->reward += reward_for(self, action);
    float fate = draw(now);
    outcome->terminated |= fate < 0.1f;
    outcome->truncated |= fate > 0.06f && fate < 0.16f;
    wander(self);
    if (++now->steps == self->spike) {
        now->observation[0] = 30;
        outcome->terminated = outcome->truncated = false;
    } else if (self->spike && now->steps == self->spike + 1) {
        outcome->reward = -500;
        outcome->terminated = true;
    }
    memcpy(observation, now->observation, size * sizeof(float));

    const float facts[] = {outcome->reward, outcome->terminated, outcome->truncated,
                           (float)now->episode_steps++};
    fwrite(facts, sizeof facts, 1, self->log);
    fwrite(observation, sizeof(float), size, self->log);
    return ferror(self->log) ? "cannot write the log" : NULL;
}

static void save(const void *env, void *state) {
    *(progress *)state = ((const probe *)env)->now;
}

static void load(void *env, const void *state) {
    ((probe *)env)->now = *(const progress *)state;
}

const lope_env_plugin *lope_env_entry(void) {
    static const lope_env_plugin plugin = {
        LOPE_ENV_ABI_VERSION, "Probe", create, destroy, reset, step, .save = save, .load = load};
    return &plugin;
}
