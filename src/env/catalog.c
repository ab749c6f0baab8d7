#include "env/catalog.h"

#include "config/show.h"
#include "env/builtin.h"
#include "env/external.h"

#define FLAG(name) .option = (name), .option_is_flag = true

static const lope_builtin builtins[] = {
    {{"CartPole-v0", 4, 2, true, 200, 195, 1}, FLAG("sutton_barto_reward"), .kind = LOPE_CART_POLE},
    {{"CartPole-v1", 4, 2, true, 500, 475, 1}, FLAG("sutton_barto_reward"), .kind = LOPE_CART_POLE},
    {{"StatelessCartPole-v1", 2, 2, true, 500, 475, 1},
     FLAG("sutton_barto_reward"),
     .kind = LOPE_CART_POLE},
    {{"Pendulum-v1", 3, 1, false, 200, NAN, 1},
     "g",
     10,
     .kind = LOPE_PENDULUM,
     .action_bounds = {-2, 2}},
    {{"Acrobot-v1", 6, 3, true, 500, -100, 1}, .kind = LOPE_ACROBOT},
    {{"MountainCar-v0", 2, 3, true, 200, -110, 1}, "goal_velocity", .kind = LOPE_MOUNTAIN_CAR},
    {{"MountainCarContinuous-v0", 2, 1, false, 999, 90, 1},
     "goal_velocity",
     .kind = LOPE_MOUNTAIN_CAR_CONTINUOUS,
     .action_bounds = {-1, 1}},
    {{"MultiAgentCartPole", 4, 2, true, 500, 950, 2}, "num_agents", 2, .plugin = &lope_cart_poles},
    {{"ConnectFour", 91, 7, true, 42, NAN, 2}, .plugin = &lope_connect_four},
};

bool lope_catalog_entry_at(int index, lope_catalog_entry *entry) {
    if (index < 0 || (size_t)index >= LOPE_COUNT(builtins))
        return false;
    *entry = builtins[index].entry;
    return true;
}

const lope_builtin *lope_builtin_named(const char *id) {
    for (size_t i = 0; i < LOPE_COUNT(builtins); i++)
        if (strcmp(id, builtins[i].entry.id) == 0)
            return &builtins[i];
    return NULL;
}

bool lope_env_is_plugin(const char *env) {
    const char *extension = strrchr(env, '.');
    return extension && (strcmp(extension, ".so") == 0 || strcmp(extension, ".dylib") == 0 ||
                         strcmp(extension, ".dll") == 0);
}

static bool is_object(const char *env) {
    return lope_starts_with(env, "<python ");
}

bool lope_env_runs_code(const char *env) {
    if (lope_env_is_plugin(env))
        return true;
    if (is_object(env))
        return false;
    // With a hyphen it is an id, and cannot be the name of a class.
    bool is_id = strchr(env, '-') != NULL;
    if (strchr(env, ':'))
        return !(is_id && lope_starts_with(env, "gymnasium:"));
    return strchr(env, '.') && !is_id;
}

// The id that has replaced `env`, or NULL. The Python package asks Gymnasium instead.
static const char *successor_of(const char *env) {
    static const char *const current[] = {"Acrobot-v1",
                                          "BipedalWalker-v3",
                                          "BipedalWalkerHardcore-v3",
                                          "Blackjack-v1",
                                          "CarRacing-v3",
                                          "FrozenLake-v1",
                                          "LunarLander-v3",
                                          "LunarLanderContinuous-v3",
                                          "FrozenLake8x8-v1",
                                          "Pendulum-v1"};
    for (size_t i = 0; i < LOPE_COUNT(current); i++) {
        size_t last = strlen(current[i]) - 1;
        if (strlen(env) == last + 1 && strncmp(env, current[i], last) == 0 && env[last] >= '0' &&
            env[last] < current[i][last])
            return current[i];
    }
    return NULL;
}

bool lope_env_needs_python(const char *env) {
    return !lope_builtin_named(env) && !lope_env_is_plugin(env) && !successor_of(env) &&
           !is_object(env);
}

lope_status lope_env_check_name(const char *env, const lope_listener *listener, lope_error *error) {
    if (lope_builtin_named(env) || lope_env_is_plugin(env))
        return LOPE_OK;
    const lope_host *host = lope_host_of(listener);
    if (host->envs)
        return host->envs->check(host->context, env, error);
    if (successor_of(env))
        return lope_fail(error, LOPE_INVALID, "the environment %s is retired; its successor is %s",
                         env, successor_of(env));
    if (is_object(env))
        return lope_fail(error, LOPE_INVALID,
                         "the environment is %s, and lope stores no code: pass the same object "
                         "again from Python, or name it with --env module:Class",
                         lope_show_text(env).text);
    const char *nearest = builtins[0].entry.id;
    for (size_t i = 1; i < LOPE_COUNT(builtins); i++) // on a tie, the later version
        if (lope_edit_distance(env, builtins[i].entry.id) <= lope_edit_distance(env, nearest))
            nearest = builtins[i].entry.id;
    return lope_fail(error, LOPE_INVALID,
                     "unknown environment '%.200s'; the nearest built-in one is %s. Allowed: an id "
                     "from `lope list envs`, or the path of a C plugin (.so). A Gymnasium id or "
                     "module:Class needs lope's Python package: run `pip install .` in lope's "
                     "source folder",
                     env, nearest);
}

lope_status lope_env_check_config(const char *env, const json_t *config, lope_error *error) {
    const lope_builtin *builtin = lope_builtin_named(env);
    double option = 0;
    return builtin ? lope_builtin_option(builtin, config, &option, error) : LOPE_OK;
}
