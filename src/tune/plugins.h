// The environment that a run names: checking it, finding a plugin from anywhere, and loading one
// only with consent.
#ifndef LOPE_TUNE_PLUGINS_H
#define LOPE_TUNE_PLUGINS_H

#include "config/experiment.h"

// Checks `env` and `env_config` as far as that needs no environment to be made. The listener's host
// may import a module that `env` names, so ask for trust first.
lope_status lope_check_environment(const lope_experiment *experiment, const lope_listener *listener,
                                   lope_error *error);

// True if it names an environment, a model or callbacks that only the Python package could supply.
bool lope_needs_python(const lope_experiment *experiment);

// Makes a plugin's path absolute, so that what is stored works from any working directory.
lope_status lope_anchor_plugin(lope_experiment *experiment, lope_error *error);

// Refuses if `experiment` would run code that only a stored file chose. `stored_env` is the `env`
// of that file, and `amendments` is what the user gave.
lope_status lope_require_trust(const lope_experiment *experiment, const char *stored_env,
                               const lope_sources *amendments, bool trust, lope_error *error);

#endif
