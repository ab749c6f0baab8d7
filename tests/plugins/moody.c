// An environment that does as env_config.mood says at its step 100: "crash", "hang" or "diverge".
// If $MOODY_DIARY names a file, it does so only while that is missing, and notes there the step of
// every state that it loads afterwards. Use one copy.
#include <lope/env.h>

#include <math.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    BAD_STEP = 100,
    EPISODE_STEPS = 8
};

typedef struct moody {
    int steps;
    bool crashes, hangs, diverges;
} moody;

static const char *create(const char *config, void **env, lope_env_spec *spec) {
    moody *self = *env = calloc(1, sizeof *self);
    if (!self)
        return "out of memory";
    self->crashes = strstr(config, "crash") != NULL;
    self->hangs = strstr(config, "hang") != NULL;
    self->diverges = strstr(config, "diverge") != NULL;
    spec->observation_size = 1;
    spec->discrete_actions = 2;
    spec->max_episode_steps = EPISODE_STEPS;
    spec->state_size = sizeof self->steps;
    return NULL;
}

static const char *reset(void *env, uint64_t seed, float *observation) {
    (void)env;
    *observation = (float)(seed % 8);
    return NULL;
}

static bool may_misbehave(void) {
    const char *path = getenv("MOODY_DIARY");
    FILE *diary = path ? fopen(path, "wx") : NULL;
    return diary ? fclose(diary) == 0 : !path;
}

static const char *step(void *env, const float *action, float *observation,
                        lope_env_outcome *outcome) {
    moody *self = env;
    *observation = (float)(++self->steps % EPISODE_STEPS);
    outcome->reward = action[0];
    bool is_calm = !self->crashes && !self->hangs && !self->diverges;
    if (self->steps != BAD_STEP || is_calm || !may_misbehave())
        return NULL;
    if (self->crashes)
        raise(SIGKILL);
    if (self->hangs)
        for (;;)
            pause();
    outcome->reward = NAN;
    return NULL;
}

static void save(const void *env, void *state) {
    *(int *)state = ((const moody *)env)->steps;
}

static void load(void *env, const void *state) {
    ((moody *)env)->steps = *(const int *)state;
    const char *path = getenv("MOODY_DIARY");
    FILE *diary = path && access(path, F_OK) == 0 ? fopen(path, "a") : NULL;
    if (diary) {
        fprintf(diary, "%d\n", *(const int *)state);
        fclose(diary);
    }
}

const lope_env_plugin *lope_env_entry(void) {
    static const lope_env_plugin plugin = {
        LOPE_ENV_ABI_VERSION, "Moody", create, free, reset, step, .save = save, .load = load};
    return &plugin;
}
