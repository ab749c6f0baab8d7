// Reads config.policies into the one form that config/policies.h describes, and checks the options
// that name policies against it.
#include "config/draft.h"
#include "config/idle.h"
#include "config/policies.h"
#include "config/scalar.h"

#include <string.h>

enum {
    SELF_PLAY_KEYS = 2, // besides the interval
    OLD_SETTINGS = 4    // in 2021: class, observation space, action space and config
};

static lope_status check_name(const lope_given *given, const char *name, lope_error *error) {
    static const char letters[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-";
    if (!*name || *name == '-' || name[strspn(name, letters)] ||
        strlen(name) > LOPE_LONGEST_POLICY_NAME)
        return lope_given_fail(given, error,
                               "\"%s\" cannot name a policy: use up to %d letters, digits, _ and "
                               "-, and do not start with -",
                               lope_show_text(name).text, LOPE_LONGEST_POLICY_NAME);
    if (lope_is_one_of(name, "past envs episodes progress"))
        return lope_given_fail(given, error,
                               "%s cannot name a policy: checkpoints use past, envs, episodes and "
                               "progress for other things",
                               name);
    return LOPE_OK;
}

static lope_status read_own_option(const lope_draft *draft, const lope_option *option,
                                   const lope_given *given, json_t *settings, lope_error *error) {
    if (!lope_option_is_per_policy(option))
        return lope_given_fail(given, error,
                               "%s is the same for every policy, so give it as %s; a policy has "
                               "only its own learning and model options",
                               lope_show_text(given->key).text, option->path);
    if (json_is_null(given->node.value) && !option->null_means)
        return LOPE_OK;
    if (lope_tree_get(settings, option->path))
        return lope_given_fail(given, error, "%s sets this policy's %s a second time",
                               lope_show_text(given->key).text, strchr(option->path, '.') + 1);
    json_t *value = NULL;
    if (lope_holds_space(given->node.value)) {
        LOPE_TRY(lope_draft_check_spaces(draft, option, given, error));
        value = json_incref(given->node.value);
    } else if (lope_option_read(option, given->node, NULL, &value) == LOPE_INVALID) {
        return lope_refuse_value(given, lope_option_allowed(option).text, error);
    }
    return lope_tree_put(settings, option->path, value, error);
}

// `given` lies in a policy's settings, under a key that has `skipped` bytes before its "config".
static lope_status read_own(const lope_draft *draft, const lope_given *given, size_t skipped,
                            json_t *settings, lope_error *error) {
    lope_given in_config = *given;
    lope_format(in_config.key, sizeof in_config.key, "%s", given->key + skipped);
    lope_option option;
    if (lope_option_find(draft->algorithm, in_config.key, &option) >= 0)
        return read_own_option(draft, &option, given, settings, error);
    const char *reason = lope_idle_reason(draft->algorithm, in_config.key, given->node.value);
    if (reason)
        return lope_draft_note_idle(draft, given, reason, error);
    if (!lope_is_section(draft->algorithm, in_config.key))
        return lope_refuse_key(&in_config, draft->algorithm, error) == LOPE_OK
                   ? LOPE_OK
                   : lope_extend_error(error, " (in %.*s)", (int)skipped - 1, given->key);
    if (lope_space_keyword(given->node.value)) // each trial checks its own
        return lope_tree_put(settings, in_config.key, json_incref(given->node.value), error);
    if (!json_is_object(given->node.value) && !json_is_null(given->node.value))
        return lope_refuse_value(given, "a mapping of keys to values", error);
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach(given->node.value, key, value) {
        lope_given member = lope_given_member(given, key);
        LOPE_TRY(read_own(draft, &member, skipped, settings, error));
    }
    return LOPE_OK;
}

static lope_status read_setting(const lope_draft *draft, const lope_given *given, const char *key,
                                json_t *settings, lope_error *error) {
    if (strcmp(key, "config") == 0)
        return read_own(draft, given, strlen(given->key) - strlen(key), settings, error);
    if (lope_is_one_of(key, "observation_space action_space"))
        return json_is_null(given->node.value)
                   ? LOPE_OK
                   : lope_tree_put(settings, key, json_incref(given->node.value), error);
    if (strcmp(key, "policy_class") != 0)
        return lope_given_fail(given, error,
                               "unknown key %s; a policy's own options go under its key config",
                               lope_show_text(given->key).text);
    if (json_is_null(given->node.value))
        return LOPE_OK;
    return lope_given_fail(given, error, "%s is %s, but every policy is of the run's algorithm",
                           given->key, lope_node_show(given->node).text);
}

static lope_status read_settings(const lope_draft *draft, const lope_given *given, json_t *settings,
                                 lope_error *error) {
    static const char *const old_keys[OLD_SETTINGS] = {"policy_class", "observation_space",
                                                       "action_space", "config"};
    bool is_old = json_array_size(given->node.value) == OLD_SETTINGS;
    if (!is_old && !json_is_null(given->node.value) && !lope_is_branch(given->node.value))
        return lope_refuse_value(given, "null, or settings such as {config: {lr: 0.001}}", error);
    for (size_t i = 0; is_old && i < OLD_SETTINGS; i++) {
        lope_given member = lope_given_member(given, old_keys[i]);
        member.node.value = json_array_get(given->node.value, i);
        member.node.marks = json_array_get(given->node.marks, i);
        LOPE_TRY(read_setting(draft, &member, old_keys[i], settings, error));
    }
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach(given->node.value, key, value) {
        lope_given member = lope_given_member(given, key);
        LOPE_TRY(read_setting(draft, &member, key, settings, error));
    }
    return LOPE_OK;
}

static lope_status add_policy(const lope_given *given, const char *name, json_t *policies,
                              lope_error *error) {
    LOPE_TRY(check_name(given, name, error));
    if (json_object_get(policies, name))
        return lope_given_fail(given, error, "%s lists %s twice", given->key, name);
    return lope_tree_put(policies, name, json_object(), error);
}

static lope_status read_policies(const lope_draft *draft, const lope_given *given, json_t *policies,
                                 lope_error *error) {
    static const char allowed[] = "a list of names, or a mapping from each name to its settings";
    json_t *written = given->node.value, *value = NULL;
    if (!json_is_array(written) && !lope_is_branch(written) && !json_is_null(written))
        return lope_refuse_value(given, allowed, error);
    for (size_t i = 0; i < json_array_size(written); i++) {
        const char *name = lope_node_item_text(given->node, i);
        LOPE_TRY(name ? add_policy(given, name, policies, error)
                      : lope_refuse_value(given, allowed, error));
    }
    const char *name = NULL;
    json_object_foreach(written, name, value) {
        lope_given member = lope_given_member(given, name);
        LOPE_TRY(add_policy(&member, name, policies, error));
        LOPE_TRY(read_settings(draft, &member, json_object_get(policies, name), error));
    }
    return LOPE_OK;
}

lope_status lope_draft_merge_policies(const lope_draft *draft, json_t **merged, lope_given *given,
                                      lope_error *error) {
    if (!json_is_object(given->node.value)) {
        json_decref(*merged);
        *merged = NULL;
    }
    json_t *policies = json_object();
    lope_status status =
        policies ? read_policies(draft, given, policies, error) : lope_out_of_memory(error);
    if (status == LOPE_OK && !lope_tree_merge(merged, policies))
        status = lope_out_of_memory(error);
    json_decref(policies);
    LOPE_TRY(status);
    given->node = (lope_node){*merged, NULL, given->node.line};
    if (json_object_size(*merged) <= LOPE_MAX_POLICIES)
        return LOPE_OK;
    return lope_given_fail(given, error, "%s has %zu policies, but may have at most %d", given->key,
                           json_object_size(*merged), LOPE_MAX_POLICIES);
}

static lope_status check_known(const lope_given *given, json_t *policies, const json_t *named,
                               lope_error *error) {
    const char *name = json_string_value(named), *separator = "";
    if (json_object_size(policies) > 0 ? json_object_get(policies, name) != NULL
                                       : strcmp(name, LOPE_POLICY_NAME) == 0)
        return LOPE_OK;
    (void)lope_given_fail(given, error, "%s names the policy %s, but config.policies %s",
                          given->key, lope_show_text(name).text,
                          json_object_size(policies) > 0 ? "has only " : "is not given");
    for (void *at = json_object_iter(policies); at; at = json_object_iter_next(policies, at)) {
        lope_extend_error(error, "%s%s", separator, json_object_iter_key(at));
        separator = ", ";
    }
    return LOPE_INVALID;
}

// `path` holds the names of policies, in a list or a mapping.
static lope_status check_all_known(lope_draft *draft, const json_t *document, const char *path,
                                   lope_error *error) {
    json_t *policies = lope_tree_get(document, LOPE_POLICIES_KEY),
           *names = lope_tree_get(document, path);
    const lope_given *given = lope_draft_given(draft, path);
    if (lope_holds_space(names))
        return LOPE_OK;
    for (size_t i = 0; i < json_array_size(names); i++)
        LOPE_TRY(check_known(given, policies, json_array_get(names, i), error));
    for (void *at = json_object_iter(names); at; at = json_object_iter_next(names, at))
        LOPE_TRY(check_known(given, policies, json_object_iter_value(at), error));
    return LOPE_OK;
}

// Any setting of self-play asks for it, unless the interval is given as 0.
static lope_status derive_self_play(lope_draft *draft, lope_experiment *experiment,
                                    lope_error *error) {
    static const char interval[] = "config.self_play.interval";
    static const char *const others[SELF_PLAY_KEYS] = {"config.self_play.pool_size",
                                                       "config.self_play.latest_share"};
    bool is_asked = false;
    for (size_t i = 0; i < SELF_PLAY_KEYS; i++)
        is_asked |= lope_draft_given(draft, others[i])->layer != NULL;
    if (!is_asked || lope_draft_given(draft, interval)->layer)
        return LOPE_OK;
    lope_option option;
    lope_option_find(draft->algorithm, interval, &option);
    experiment->training.config.self_play.interval = option.true_means;
    return lope_tree_put(experiment->document, interval, json_integer(option.true_means), error);
}

lope_status lope_draft_derive_policies(lope_draft *draft, lope_experiment *experiment,
                                       lope_error *error) {
    LOPE_TRY(check_all_known(draft, experiment->document, "config.policy_mapping_fn", error));
    LOPE_TRY(check_all_known(draft, experiment->document, "config.policies_to_train", error));
    return derive_self_play(draft, experiment, error);
}

lope_status lope_check_each_policy(const lope_training *training, lope_error *error) {
    json_t *policies = json_object_get(training->options, "policies");
    for (void *at = json_object_iter(policies); at && training->run;
         at = json_object_iter_next(policies, at)) {
        lope_training own;
        LOPE_TRY(lope_training_of_policy(training, json_object_iter_key(at), &own, error));
        lope_training_release(&own);
    }
    return LOPE_OK;
}
