// Which environments there are, and what kind an `env` value names.
#ifndef LOPE_ENV_CATALOG_H
#define LOPE_ENV_CATALOG_H

#include "base/error.h"

#include <jansson.h>

typedef struct lope_catalog_entry {
    const char *id;
    int observations;
    int actions; // choices if discrete, else dimensions
    bool discrete;
    int max_episode_steps;
    double reward_threshold; // NAN if there is none
} lope_catalog_entry;

// Describes built-in environment number `index`. False past the last.
bool lope_catalog_entry_at(int index, lope_catalog_entry *entry);

// True if `env` is the path of a C plugin, which runs code when it is loaded.
bool lope_env_is_plugin(const char *env);

// LOPE_INVALID, naming the nearest known id, unless `env` is built in or a plugin's path.
// Loads nothing.
lope_status lope_env_check_name(const char *env, lope_error *error);

// LOPE_INVALID if `env` is built in and does not take this env_config. A plugin checks its own.
lope_status lope_env_check_config(const char *env, const json_t *config, lope_error *error);

#endif
