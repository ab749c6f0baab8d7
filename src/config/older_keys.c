// Keys of RLlib's that are no options, and whose meaning depends on other settings.
#include "config/draft.h"
#include "config/idle.h"
#include "config/scalar.h"

#include <string.h>

enum {
    USUAL_SCREEN = 84
};

static const char *const paths[LOPE_OLDER_KEYS] = {
    [LOPE_FAKE_GPUS] = "config._fake_gpus",
    [LOPE_NO_DONE_AT_END] = "config.no_done_at_end",
    [LOPE_SOFT_HORIZON] = "config.soft_horizon",
    [LOPE_SCREEN_SIZE] = "config.model.dim",
};

// Gymnasium's, by the start of their ids.
typedef struct known_env {
    const char *start;
    int time_limit;
    bool terminates;
} known_env;

static const known_env known_envs[] = {
    {"Pendulum-v", 200, false},   {"HalfCheetah-v", 1000, false},
    {"Swimmer-v", 1000, false},   {"Reacher-v", 50, false},
    {"Pusher-v", 100, false},     {"CartPole-v0", 200, true},
    {"CartPole-v1", 500, true},   {"Acrobot-v", 500, true},
    {"MountainCar-v", 200, true}, {"MountainCarContinuous-v", 999, true},
    {"Hopper-v", 1000, true},     {"Walker2d-v", 1000, true},
    {"Ant-v", 1000, true},        {"Humanoid-v", 1000, true},
};

static const known_env *find_known(const char *env) {
    for (size_t index = 0; index < LOPE_COUNT(known_envs); index++)
        if (lope_starts_with(env, known_envs[index].start))
            return &known_envs[index];
    return NULL;
}

static bool never_terminates(const char *env, double horizon) {
    (void)horizon;
    return find_known(env) && !find_known(env)->terminates;
}

// RLlib's horizon was soft only if it came before the environment's own limit.
static bool ends_by(const char *env, double horizon) {
    return find_known(env) && find_known(env)->time_limit <= horizon;
}

static bool is_atari(const char *env, double horizon) {
    (void)horizon;
    return strstr(env, "ALE/") || strstr(env, "NoFrameskip-v") || strstr(env, "Deterministic-v");
}

// Whether `test` holds for each environment in `env`, which may be a search space.
static bool each_env(json_t *env, bool (*test)(const char *, double), double horizon) {
    bool holds = !json_is_string(env) || test(json_string_value(env), horizon);
    for (size_t index = 0; index < json_array_size(env); index++)
        holds = holds && each_env(json_array_get(env, index), test, horizon);
    for (void *at = json_object_iter(env); at; at = json_object_iter_next(env, at))
        holds = holds && each_env(json_object_iter_value(at), test, horizon);
    return holds;
}

bool lope_draft_keep_older(lope_draft *draft, const lope_given *given) {
    for (int key = 0; draft->algorithm != LOPE_PROGRAM && key < LOPE_OLDER_KEYS; key++) {
        if (strcmp(given->key, paths[key]) == 0) {
            draft->older[key] = json_is_null(given->node.value) ? (lope_given){0} : *given;
            return true;
        }
    }
    return false;
}

static lope_status read_switch(const lope_given *given, bool *is_on, lope_error *error) {
    *is_on = false;
    if (!given->layer || lope_as_boolean(given->node.value, is_on))
        return LOPE_OK;
    return lope_refuse_value(given, "true or false", error);
}

static lope_status translate_gpus(lope_draft *draft, lope_error *error) {
    static const char *const counts[] = {"config.num_gpus", "config.num_gpus_per_learner"};
    const lope_given *fake = &draft->older[LOPE_FAKE_GPUS];
    bool are_fake = false, is_used = false;
    LOPE_TRY(read_switch(fake, &are_fake, error));
    for (size_t index = 0; index < LOPE_COUNT(counts); index++) {
        lope_given *given = lope_draft_given(draft, counts[index]);
        double count = 0;
        if (!lope_as_number(given->node.value, &count) || count <= 0)
            continue;
        if (are_fake && !lope_given_is_older(fake, given)) {
            is_used = true;
            LOPE_TRY(lope_draft_note_idle(draft, given, "_fake_gpus asks for the CPU.", error));
            LOPE_TRY(lope_draft_replace(draft, given, json_integer(0), error));
        } else if (index == 0 && count > 1) {
            lope_given excess = *given;
            lope_format(excess.key, sizeof excess.key, "%s above 1", given->key);
            LOPE_TRY(lope_draft_note_idle(
                draft, &excess, "A learner uses one GPU for its whole batch: see num_learners.",
                error));
            LOPE_TRY(lope_draft_replace(draft, given, json_integer(1), error));
        }
    }
    return is_used ? LOPE_OK : lope_draft_note_idle(draft, fake, LOPE_NO_MACHINERY, error);
}

static lope_status check_endings(lope_draft *draft, json_t *env, lope_error *error) {
    const lope_given *endless = &draft->older[LOPE_NO_DONE_AT_END],
                     *soft = &draft->older[LOPE_SOFT_HORIZON];
    bool is_endless = false, is_soft = false;
    LOPE_TRY(read_switch(endless, &is_endless, error));
    LOPE_TRY(read_switch(soft, &is_soft, error));
    if (is_endless && !each_env(env, never_terminates, 0))
        return lope_given_fail(endless, error,
                               "%s is true, but lope gives no value to what follows a termination. "
                               "Remove it if this environment never terminates: an episode that a "
                               "time limit ends is always bootstrapped",
                               endless->key);
    const json_t *horizon = lope_draft_given(draft, "config.horizon")->node.value;
    double steps = 0;
    if (is_soft && horizon && !json_is_null(horizon) &&
        !(lope_as_number(horizon, &steps) && each_env(env, ends_by, steps)))
        return lope_given_fail(soft, error,
                               "%s is true, but lope resets the environment at config.horizon. "
                               "Remove it to accept that, or remove the horizon",
                               soft->key);
    LOPE_TRY(lope_draft_note_idle(draft, endless, LOPE_ALREADY_SO, error));
    return lope_draft_note_idle(draft, soft, LOPE_ALREADY_SO, error);
}

static lope_status translate_screen(lope_draft *draft, json_t *env, lope_error *error) {
    static const char path[] = "config.env_config", key[] = "screen_size";
    const lope_given *size = &draft->older[LOPE_SCREEN_SIZE], *kept = lope_draft_given(draft, path);
    double side = 0;
    if (!size->layer)
        return LOPE_OK;
    if (json_object_get(kept->node.value, key) && !lope_given_is_older(kept, size))
        return lope_draft_note_idle(draft, size, "config.env_config.screen_size takes precedence.",
                                    error);
    if (!each_env(env, is_atari, 0) || lope_space_keyword(kept->node.value)) {
        if (lope_as_number(size->node.value, &side) && side == USUAL_SCREEN)
            return lope_draft_note_idle(draft, size, LOPE_ALREADY_SO, error);
        return lope_given_fail(size, error,
                               "%s is %s, but lope resizes only Atari's screens: for those, give "
                               "%s.%s",
                               size->key, lope_node_show(size->node).text, path, key);
    }
    int index = lope_option_find(draft->algorithm, path, &(lope_option){0});
    json_t **merged = &draft->mappings[index];
    *merged = *merged ? *merged : json_object();
    if (json_object_set(*merged, key, size->node.value) != 0)
        return lope_out_of_memory(error);
    if (!kept->layer)
        draft->options[index] = *size;
    draft->options[index].node = (lope_node){*merged, NULL, kept->node.line};
    return LOPE_OK;
}

lope_status lope_draft_translate(lope_draft *draft, lope_error *error) {
    json_t *env = lope_draft_given(draft, "env")->node.value;
    LOPE_TRY(lope_draft_join_sides(draft, error));
    LOPE_TRY(translate_gpus(draft, error));
    LOPE_TRY(check_endings(draft, env, error));
    return translate_screen(draft, env, error);
}
