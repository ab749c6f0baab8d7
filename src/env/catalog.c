#include "env/catalog.h"

#include "env/builtin.h"

static const lope_builtin builtins[] = {
    {{"CartPole-v0", 4, 2, true, 200, 195}, "sutton_barto_reward", 0, true, LOPE_CART_POLE, {0}},
    {{"CartPole-v1", 4, 2, true, 500, 475}, "sutton_barto_reward", 0, true, LOPE_CART_POLE, {0}},
    {{"Pendulum-v1", 3, 1, false, 200, NAN}, "g", 10, false, LOPE_PENDULUM, {-2, 2}},
    {{"Acrobot-v1", 6, 3, true, 500, -100}, NULL, 0, false, LOPE_ACROBOT, {0}},
    {{"MountainCar-v0", 2, 3, true, 200, -110}, "goal_velocity", 0, false, LOPE_MOUNTAIN_CAR, {0}},
    {{"MountainCarContinuous-v0", 2, 1, false, 999, 90},
     "goal_velocity",
     0,
     false,
     LOPE_MOUNTAIN_CAR_CONTINUOUS,
     {-1, 1}},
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

lope_status lope_env_check_name(const char *env, lope_error *error) {
    if (lope_builtin_named(env) || lope_env_is_plugin(env))
        return LOPE_OK;
    const char *nearest = builtins[0].entry.id;
    for (size_t i = 1; i < LOPE_COUNT(builtins); i++) // on a tie, the later version
        if (lope_edit_distance(env, builtins[i].entry.id) <= lope_edit_distance(env, nearest))
            nearest = builtins[i].entry.id;
    return lope_fail(error, LOPE_INVALID,
                     "unknown environment '%.200s'; the nearest built-in one is %s. Allowed: an id "
                     "from `lope list envs`, or the path of a C plugin (.so)",
                     env, nearest);
}

lope_status lope_env_check_config(const char *env, const json_t *config, lope_error *error) {
    const lope_builtin *builtin = lope_builtin_named(env);
    double option = 0;
    return builtin ? lope_builtin_option(builtin, config, &option, error) : LOPE_OK;
}
