#include "tune/plugins.h"

#include "base/path.h"
#include "config/show.h"
#include "env/catalog.h"
#include "env/external.h"
#include "tune/hosting.h"

#include <string.h>

// The first environment in `env`, which may be a search space, for which `test` holds. Or NULL.
static const char *find_env(json_t *env, bool (*test)(const char *name)) {
    if (json_is_string(env))
        return test(json_string_value(env)) ? json_string_value(env) : NULL;
    const char *found = NULL;
    for (size_t i = 0; !found && i < json_array_size(env); i++)
        found = find_env(json_array_get(env, i), test);
    for (void *at = json_object_iter(env); !found && at; at = json_object_iter_next(env, at))
        found = find_env(json_object_iter_value(at), test);
    return found;
}

// Checks each environment in `env`, which may be a search space.
static lope_status check_names(json_t *env, const lope_listener *listener, lope_error *error) {
    if (json_is_string(env))
        return lope_env_check_name(json_string_value(env), listener, error);
    for (size_t i = 0; i < json_array_size(env); i++)
        LOPE_TRY(check_names(json_array_get(env, i), listener, error));
    for (void *at = json_object_iter(env); at; at = json_object_iter_next(env, at))
        LOPE_TRY(check_names(json_object_iter_value(at), listener, error));
    return LOPE_OK;
}

lope_status lope_check_environment(const lope_experiment *experiment, const lope_listener *listener,
                                   lope_error *error) {
    const lope_training *training = &experiment->training;
    if (experiment->tuning.user_code || !training->env)
        return LOPE_OK;
    lope_status status = check_names(json_object_get(experiment->document, "env"), listener, error);
    if (status != LOPE_OK)
        return status == LOPE_INVALID ? lope_experiment_blame(experiment, "env", error) : status;
    bool is_external = false;
    LOPE_TRY(lope_env_is_external(training, listener, &is_external, error));
    if (!is_external &&
        lope_env_check_config(training->env, training->env_config, error) != LOPE_OK)
        return lope_experiment_blame(experiment, "config.env_config", error);
    return LOPE_OK;
}

static bool is_any(const char *name) {
    (void)name;
    return true;
}

// A policy's name has neither.
static bool is_function(const char *name) {
    return strpbrk(name, ":<") != NULL;
}

// The run's, or any policy's own.
static bool has_custom_model(json_t *config) {
    bool found =
        find_env(json_object_get(json_object_get(config, "model"), "custom_model"), is_any);
    const char *name = NULL;
    json_t *policy = NULL;
    json_object_foreach(json_object_get(config, "policies"), name, policy) {
        found = found || has_custom_model(json_object_get(policy, "config"));
    }
    return found;
}

bool lope_needs_python(const lope_experiment *experiment) {
    json_t *config = json_object_get(experiment->document, "config");
    if (lope_hosted_key(&experiment->tuning))
        return true;
    return !experiment->tuning.user_code &&
           (find_env(json_object_get(experiment->document, "env"), lope_env_needs_python) ||
            has_custom_model(config) ||
            find_env(json_object_get(config, "policy_mapping_fn"), is_function) ||
            find_env(json_object_get(config, "callbacks"), is_any));
}

lope_status lope_anchor_plugin(lope_experiment *experiment, lope_error *error) {
    lope_training *training = &experiment->training;
    if (!json_is_string(json_object_get(experiment->document, "env")) ||
        !lope_env_is_plugin(training->env))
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

static bool holds_text(const json_t *value, const char *text) {
    bool holds = json_is_string(value) && strcmp(json_string_value(value), text) == 0;
    for (size_t i = 0; i < json_array_size(value); i++)
        holds = holds || holds_text(json_array_get(value, i), text);
    for (void *at = json_object_iter((json_t *)value); at;
         at = json_object_iter_next((json_t *)value, at))
        holds = holds || holds_text(json_object_iter_value(at), text);
    return holds;
}

static bool continues_name(char letter) {
    return (unsigned char)letter >= 0x80 || (letter >= '0' && letter <= '9') ||
           ((letter | 0x20) >= 'a' && (letter | 0x20) <= 'z') || letter == '_' || letter == '.';
}

// Whole, for whoever names my_models:Net has not named models:Net.
static bool mentions(const char *text, const char *name) {
    for (const char *at = strstr(text, name); at; at = strstr(at + 1, name))
        if ((at == text || !continues_name(at[-1])) && !continues_name(at[strlen(name)]))
            return true;
    return false;
}

static bool is_named_again(const char *name, const lope_sources *amendments) {
    if (holds_text(amendments->changes, name))
        return true;
    for (size_t i = 0; i < amendments->setting_count; i++)
        if (mentions(amendments->settings[i], name))
            return true;
    return amendments->config && mentions(amendments->config, name);
}

// Looks everywhere, since a search space or a mutation may hold these keys too. `key` is the one
// that `value` lies under, or NULL. From `policies` down to a `model`, a key may be a policy's
// name.
static lope_status refuse_modules(json_t *value, const char *key, bool is_in_policies,
                                  const lope_sources *amendments, lope_error *error) {
    const char *name = json_string_value(value);
    if (key && name && strchr(name, ':') && !lope_starts_with(name, "<python ") &&
        !is_named_again(name, amendments))
        return lope_fail(error, LOPE_INVALID,
                         "this run names %s as its %s, and importing that module runs its code; if "
                         "you trust it, add --trust, or name it yourself with --set",
                         lope_show_text(name).text, key);
    for (size_t i = 0; i < json_array_size(value); i++)
        LOPE_TRY(refuse_modules(json_array_get(value, i), key, is_in_policies, amendments, error));
    const char *inner = NULL;
    json_t *member = NULL;
    json_object_foreach(value, inner, member) {
        bool names_code = strstr(inner, "callbacks") || strstr(inner, "custom_model") ||
                          strstr(inner, "policy_mapping_fn");
        bool is_users_own =
            strcmp(inner, "env_config") == 0 || strcmp(inner, "custom_model_config") == 0;
        bool are_names =
            strstr(inner, "policies") || (is_in_policies && strcmp(inner, "model") != 0);
        if (key || is_in_policies || !is_users_own)
            LOPE_TRY(
                refuse_modules(member, names_code ? inner : key, are_names, amendments, error));
    }
    return LOPE_OK;
}

lope_status lope_require_trust(const lope_experiment *experiment, const char *stored_env,
                               const lope_sources *amendments, bool trust, lope_error *error) {
    if (!trust && experiment->training.run)
        LOPE_TRY(refuse_modules(experiment->document, NULL, false, amendments, error));
    json_t *named = json_object_get(experiment->document, "env");
    const char *env = find_env(named, lope_env_runs_code);
    bool is_another = env && json_is_string(named) && stored_env && strcmp(env, stored_env) != 0;
    if (trust || amendments->env || is_another || !env || holds_text(amendments->changes, env))
        return LOPE_OK;
    if (!lope_env_is_plugin(env))
        return lope_fail(error, LOPE_INVALID,
                         "this run names the environment %s, and importing its module runs its "
                         "code; if you trust it, add --trust, or name it yourself with --env",
                         lope_show_text(env).text);
    return lope_fail(error, LOPE_INVALID,
                     "this run names the plugin %s, and loading a plugin runs its code; if you "
                     "trust it, add --trust, or name the plugin yourself with --env",
                     env);
}
