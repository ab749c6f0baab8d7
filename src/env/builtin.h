// The built-in environments. Those with one agent step on the device, and their dynamics are in
// formula/. The others are written as plugins.
#ifndef LOPE_ENV_BUILTIN_H
#define LOPE_ENV_BUILTIN_H

#include "env/catalog.h"
#include "env/envs.h"
#include "lope/env.h"

typedef struct lope_builtin {
    lope_catalog_entry entry;
    const char *option; // the one key that its env_config may have, or NULL
    double option_default;
    bool option_is_flag;
    word kind;
    float action_bounds[2];
    const lope_env_plugin *plugin; // in place of `kind`. Its config is the option's value: a count.
} lope_builtin;

extern const lope_env_plugin lope_cart_poles, lope_connect_four;

// NULL if there is none.
const lope_builtin *lope_builtin_named(const char *id);

// The value of its option under an env_config, which may have no other key.
lope_status lope_builtin_option(const lope_builtin *builtin, const json_t *config, double *option,
                                lope_error *error);

lope_status lope_builtin_envs_create(const lope_builtin *builtin, const lope_envs_request *request,
                                     lope_envs **created, lope_error *error);

#endif
