#include "config/policies.h"

#include "config/draft.h"
#include "config/scalar.h"
#include "config/show.h"

#include <string.h>

static const char *const policy_keys[] = {"policies", "policy_mapping_fn", "policies_to_train"};

bool lope_policy_is_trained(const lope_training *training, const char *policy) {
    const json_t *trained = json_object_get(training->options, "policies_to_train");
    for (size_t i = 0; i < json_array_size(trained); i++) {
        const char *name = json_string_value(json_array_get(trained, i));
        if (name && strcmp(name, policy) == 0)
            return true;
    }
    return !json_is_array(trained);
}

const char *lope_mapping_function(const lope_training *training) {
    return json_string_value(json_object_get(training->options, "policy_mapping_fn"));
}

static const char *after_letter(const char *text) {
    while ((*++text & 0xC0) == 0x80)
        ;
    return text;
}

// A * stands for any text, and a ? for one letter.
static bool matches(const char *pattern, const char *name) {
    const char *after_star = NULL, *covered = NULL;
    while (*name) {
        if (*pattern == '*') {
            after_star = ++pattern;
            covered = name;
        } else if (*pattern == '?' || *pattern == *name) {
            name = *pattern++ == '?' ? after_letter(name) : name + 1;
        } else if (after_star) {
            pattern = after_star;
            name = covered = after_letter(covered);
        } else {
            return false;
        }
    }
    return !pattern[strspn(pattern, "*")];
}

lope_status lope_policy_of_agent(const lope_training *training, const char *agent,
                                 const char **policy, lope_error *error) {
    json_t *policies = json_object_get(training->options, "policies"),
           *patterns = json_object_get(training->options, "policy_mapping_fn"), *target = NULL;
    const char *pattern = NULL;
    json_object_foreach(patterns, pattern, target) {
        *policy = json_string_value(target);
        if (matches(pattern, agent))
            return LOPE_OK;
    }
    if (json_object_size(patterns) > 0)
        return lope_fail(error, LOPE_INVALID,
                         "the agent %s matches no pattern of config.policy_mapping_fn, which is %s",
                         lope_show_text(agent).text, lope_show_value(patterns).text);
    void *own = json_object_size(policies) == 1 ? json_object_iter(policies)
                                                : json_object_iter_at(policies, agent);
    *policy = own ? json_object_iter_key(own) : LOPE_POLICY_NAME;
    if (own || json_object_size(policies) == 0)
        return LOPE_OK;
    return lope_fail(error, LOPE_INVALID,
                     "no policy is named after the agent %s, so config.policy_mapping_fn must say "
                     "which plays it: {PATTERN: POLICY}",
                     lope_show_text(agent).text);
}

static bool same_keys(json_t *first, json_t *second) {
    void *one = json_object_iter(first), *other = json_object_iter(second);
    while (one && other && !strcmp(json_object_iter_key(one), json_object_iter_key(other))) {
        one = json_object_iter_next(first, one);
        other = json_object_iter_next(second, other);
    }
    return !one && !other;
}

bool lope_policies_agree(const json_t *options, const json_t *others) {
    json_t *mapping = json_object_get(options, "policy_mapping_fn"),
           *other = json_object_get(others, "policy_mapping_fn");
    return json_equal(mapping, other) && same_keys(mapping, other) &&
           same_keys(json_object_get(options, "policies"), json_object_get(others, "policies"));
}

// RLlib's files for one agent often spell out these defaults.
static bool names_only_the_default(json_t *value) {
    const char *first = json_is_array(value) ? json_string_value(json_array_get(value, 0))
                                             : json_object_iter_key(json_object_iter(value));
    size_t count = json_array_size(value) + json_object_size(value);
    return count == 0 || (count == 1 && first && strcmp(first, LOPE_POLICY_NAME) == 0);
}

lope_status lope_refuse_several_agents(const lope_training *training, const char *env,
                                       lope_error *error) {
    const lope_config *config = &training->config;
    const char *key = config->self_play.interval > 0    ? "self_play"
                      : config->centralized_critic      ? "centralized_critic"
                      : config->max_agents > 1          ? "max_agents"
                      : lope_mapping_function(training) ? "policy_mapping_fn"
                                                        : NULL;
    for (size_t i = LOPE_COUNT(policy_keys); i-- > 0;)
        if (!names_only_the_default(json_object_get(training->options, policy_keys[i])))
            key = policy_keys[i];
    if (!key)
        return LOPE_OK;
    return lope_fail(error, LOPE_INVALID,
                     "config.%s needs a multi-agent environment, and %s has one agent", key, env);
}

// Removes from the run's model what a policy's own choice of a network replaces.
static void give_way(json_t *model, const json_t *own) {
    static const struct {
        const char *key, *replaced;
    } choices[] = {
        {"layers",
         "layers custom_model fcnet_hiddens post_fcnet_hiddens conv_filters use_lstm use_gru"},
        {"custom_model", "layers use_lstm use_gru num_framestacks"},
        {"fcnet_hiddens", "layers"},
        {"use_lstm", "use_gru"},
        {"use_gru", "use_lstm"},
    };
    for (size_t i = 0; i < LOPE_COUNT(choices); i++) {
        const json_t *chosen = json_object_get(own, choices[i].key);
        if (!chosen || json_is_null(chosen) || json_is_false(chosen))
            continue;
        const char *key = NULL;
        json_t *value = NULL;
        void *next = NULL;
        json_object_foreach_safe(model, next, key, value) {
            if (lope_is_one_of(key, choices[i].replaced))
                json_object_del(model, key);
        }
    }
}

lope_status lope_training_of_policy(const lope_training *training, const char *policy,
                                    lope_training *own, lope_error *error) {
    const json_t *policies = json_object_get(training->options, "policies");
    json_t *changes = json_object_get(json_object_get(policies, policy), "config");
    if (json_object_size(changes) == 0) {
        *own = *training;
        json_incref(own->document);
        return LOPE_OK;
    }
    json_t *document = json_deep_copy(training->document),
           *config = json_object_get(document, "config");
    for (size_t i = 0; i < LOPE_COUNT(policy_keys); i++) // or loading it would come back here
        json_object_del(config, policy_keys[i]);
    give_way(json_object_get(config, "model"), json_object_get(changes, "model"));
    lope_yield_exploration(document, json_object_get(policies, policy));
    char source[LOPE_LONGEST_POLICY_NAME + 16];
    lope_format(source, sizeof source, "policy %s", policy);
    lope_status status = json_object_update_recursive(config, changes)
                             ? lope_out_of_memory(error)
                             : lope_training_from_json(document, source, own, error);
    json_decref(document);
    own->seed_mask = training->seed_mask;
    own->config.hardware = training->config.hardware;
    return status;
}
