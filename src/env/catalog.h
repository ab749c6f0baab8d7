// Which environments there are, and what kind an `env` value names.
#ifndef LOPE_ENV_CATALOG_H
#define LOPE_ENV_CATALOG_H

#include "base/error.h"
#include "base/listener.h"

#include <jansson.h>

typedef struct lope_catalog_entry {
    const char *id;
    int observations;
    int actions; // choices if discrete, else dimensions
    bool discrete;
    int max_episode_steps;
    double reward_threshold; // NAN if there is none
    int agents; // by default. The spaces are each one's, and the threshold their sum's.
} lope_catalog_entry;

// Describes built-in environment number `index`. False past the last.
bool lope_catalog_entry_at(int index, lope_catalog_entry *entry);

// True if `env` is the path of a C plugin, which runs code when it is loaded.
bool lope_env_is_plugin(const char *env);

// True if using `env` loads a plugin or imports a module that it names.
bool lope_env_runs_code(const char *env);

// True if only the Python package could supply `env`: it is not built in, a plugin, an id that is
// known to be retired, or the name of an object in some script.
bool lope_env_needs_python(const char *env);

// LOPE_INVALID, naming the nearest known id, unless `env` is built in, a plugin's path, or known to
// the listener's host, which may import the module that it names. `listener` may be NULL.
lope_status lope_env_check_name(const char *env, const lope_listener *listener, lope_error *error);

// LOPE_INVALID if `env` is built in and does not take this env_config. A plugin checks its own.
lope_status lope_env_check_config(const char *env, const json_t *config, lope_error *error);

#endif
