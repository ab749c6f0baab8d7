#include "tune/plugins.h"

#include "base/path.h"
#include "env/catalog.h"

#include <string.h>

lope_status lope_check_environment(const lope_experiment *experiment, lope_error *error) {
    const lope_training *training = &experiment->training;
    if (lope_env_check_name(training->env, error) != LOPE_OK)
        return lope_experiment_blame(experiment, "env", error);
    if (lope_env_check_config(training->env, training->env_config, error) != LOPE_OK)
        return lope_experiment_blame(experiment, "config.env_config", error);
    return LOPE_OK;
}

lope_status lope_anchor_plugin(lope_experiment *experiment, lope_error *error) {
    lope_training *training = &experiment->training;
    if (!lope_env_is_plugin(training->env))
        return LOPE_OK;
    lope_path path;
    LOPE_TRY(lope_path_absolute(&path, training->env, error));
    json_t *env = json_string(path.text);
    if (!env) {
        lope_set_error(error, LOPE_INVALID, "%s cannot be stored: the path is not UTF-8",
                       path.text);
        return lope_experiment_blame(experiment, "env", error);
    }
    if (json_object_set_new(training->document, "env", env) != 0)
        return lope_out_of_memory(error);
    training->env = json_string_value(env);
    if (json_object_set(experiment->document, "env", env) != 0)
        return lope_out_of_memory(error);
    return LOPE_OK;
}

lope_status lope_require_trust(const lope_experiment *experiment, const char *stored_env,
                               const lope_sources *amendments, bool trust, lope_error *error) {
    const char *env = experiment->training.env;
    bool named_by_user = amendments->env || (stored_env && strcmp(env, stored_env) != 0);
    if (trust || named_by_user || !lope_env_is_plugin(env))
        return LOPE_OK;
    return lope_fail(error, LOPE_INVALID,
                     "this run names the plugin %s, and loading a plugin runs its code; if you "
                     "trust it, add --trust, or name the plugin yourself with --env",
                     env);
}
