// Loading a user's C environment (lope/env.h).
#ifndef LOPE_ENV_PLUGIN_H
#define LOPE_ENV_PLUGIN_H

#include "env/envs.h"

lope_status lope_plugin_envs_create(const lope_envs_request *request, lope_envs **envs,
                                    lope_error *error);

#endif
