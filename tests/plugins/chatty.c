// An environment that prints on stdout, and whose steps fail while $CHATTY_FAILS is set.
#include "lope/env.h"

#include <stdio.h>
#include <stdlib.h>

static const char *create(const char *config, void **env, lope_env_spec *spec) {
    printf("chatty was given %s\n", config);
    *env = NULL;
    spec->observation_size = 1;
    spec->discrete_actions = 2;
    spec->max_episode_steps = 10;
    return NULL;
}

static void destroy(void *env) {
    (void)env;
    puts("chatty says goodbye");
}

static const char *reset(void *env, uint64_t seed, float *observation) {
    (void)env;
    observation[0] = (float)(seed % 2);
    return NULL;
}

static const char *step(void *env, const float *action, float *observation,
                        lope_env_outcome *outcome) {
    (void)env;
    observation[0] = outcome->reward = action[0];
    return getenv("CHATTY_FAILS") ? "the \033[31mengine\nis on fire" : NULL;
}

const lope_env_plugin *lope_env_entry(void) {
    static const lope_env_plugin plugin = {.abi_version = LOPE_ENV_ABI_VERSION,
                                           .name = "chatty",
                                           .create = create,
                                           .destroy = destroy,
                                           .reset = reset,
                                           .step = step};
    return &plugin;
}
