// Environments that the host steps, one call a copy, with every value checked before it is used.
#ifndef LOPE_ENV_HOSTED_H
#define LOPE_ENV_HOSTED_H

#include "base/library.h"
#include "env/envs.h"
#include "lope/env.h"

// Takes over `library`, even on failure. It may be NULL.
lope_status lope_hosted_envs_create(const lope_env_plugin *plugin, lope_library *library,
                                    const char *config, const lope_envs_request *request,
                                    lope_envs **created, lope_error *error);

#endif
