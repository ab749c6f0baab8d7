// What PBT may change in a clone.
#include "config/draft.h"
#include "config/scalar.h"

#include <string.h>

static const char section[] = "config";

// A mutation is drawn from, and never enumerated. NULL if memory ran out.
static json_t *without_grids(const json_t *node) {
    const char *keyword = lope_space_keyword(node), *key = NULL;
    if (!lope_holds_space(node))
        return json_incref((json_t *)node);
    json_t *copy = json_is_array(node) ? json_array() : json_object(), *member = NULL;
    int failed = 0;
    for (size_t index = 0; index < json_array_size(node); index++)
        failed |= json_array_append_new(copy, without_grids(json_array_get(node, index)));
    bool is_grid = keyword && strcmp(keyword, "grid_search") == 0;
    json_object_foreach((json_t *)node, key, member) {
        failed |= json_object_set_new(copy, is_grid ? "choice" : key, without_grids(member));
    }
    if (!failed)
        return copy;
    json_decref(copy);
    return NULL;
}

// Weights can be carried into layers of other widths, but not under any other change of meaning.
// That takes layers that lead straight to the heads.
static bool may_mutate(const lope_draft *draft, const lope_option *option) {
    static const char *const in_the_way[] = {"config.model.use_lstm", "config.model.use_gru",
                                             "config.model.post_fcnet_hiddens",
                                             "config.model.layers"};
    bool reshapes = strcmp(option->path, "config.model.fcnet_hiddens") == 0;
    for (size_t index = 0; reshapes && index < LOPE_COUNT(in_the_way); index++) {
        int number = lope_option_find(draft->algorithm, in_the_way[index], &(lope_option){0});
        const json_t *value = draft->options[number].node.value;
        bool is_on = false;
        reshapes = !(lope_as_boolean(value, &is_on) && is_on) && json_array_size(value) == 0 &&
                   !json_is_object(value);
    }
    return lope_option_is_under(option, section) && lope_option_is_tunable(option) &&
           option->type != LOPE_OPTION_IGNORED && (!option->shapes_weights || reshapes);
}

// Checks one mutation, and gives a new reference to it as a space. `option` is NULL where the
// config is free-form.
static lope_status read_leaf(const lope_draft *draft, const lope_option *option, lope_given given,
                             json_t **leaf, lope_error *error) {
    json_t *written = given.node.value;
    if (!json_is_array(written) && !lope_space_keyword(written))
        return lope_refuse_value(&given, "a list of values or a search space", error);
    if (json_is_array(written) && json_array_size(written) == 0)
        return lope_refuse_value(&given, "a list of one value or more", error);
    json_t *space =
        lope_holds_space(written) ? json_incref(written) : json_pack("{sO}", "choice", written);
    if (!space)
        return lope_out_of_memory(error);
    given.node.value = space;
    lope_status status = lope_draft_check_spaces(draft, option, &given, error);
    *leaf = status == LOPE_OK ? without_grids(space) : NULL;
    json_decref(space);
    return status != LOPE_OK || *leaf ? status : lope_out_of_memory(error);
}

static lope_given member_of(const lope_draft *draft, const lope_given *mapping, const char *key) {
    lope_given member = lope_given_member(mapping, key);
    // Merging copies branches, so one is traced by its first leaf.
    json_t *value = member.node.value, *leaf = value;
    while (lope_is_branch(leaf) && json_object_size(leaf) > 0)
        leaf = json_object_iter_value(json_object_iter(leaf));
    member = lope_draft_locate(draft, &member, leaf);
    if (leaf != value)
        member.node = (lope_node){value, NULL, member.node.line};
    return member;
}

// Gives a new reference in `*tree`, which stays NULL if nothing in the value is mutated.
static lope_status read_free(const lope_draft *draft, const lope_option *option,
                             const lope_given *given, json_t **tree, lope_error *error) {
    if (json_is_null(given->node.value))
        return LOPE_OK;
    if (!lope_is_branch(given->node.value))
        return read_leaf(draft, option, *given, tree, error);
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach(given->node.value, key, value) {
        lope_given member = member_of(draft, given, key);
        json_t *inner = NULL;
        lope_status status = read_free(draft, NULL, &member, &inner, error);
        if (inner && !*tree)
            *tree = json_object();
        if (inner && json_object_set_new(*tree, key, inner) && status == LOPE_OK)
            status = lope_out_of_memory(error);
        LOPE_TRY(status);
    }
    return LOPE_OK;
}

static lope_status read_option(lope_draft *draft, const lope_option *option,
                               const lope_given *given, json_t *mutations, lope_error *error) {
    if (json_is_null(given->node.value))
        return LOPE_OK;
    if (draft->algorithm != LOPE_PROGRAM && !may_mutate(draft, option))
        return lope_given_fail(
            given, error, "%s is %s, but PBT cannot change %s: %s", lope_show_text(given->key).text,
            lope_node_show(given->node).text, option->path,
            option->shapes_weights ? "the donor's weights were learned for the donor's value"
                                   : "it is not a hyperparameter");
    json_t *tree = NULL;
    lope_status status = option->type == LOPE_OPTION_MAPPING
                             ? read_free(draft, option, given, &tree, error)
                             : read_leaf(draft, option, *given, &tree, error);
    if (status == LOPE_OK && tree)
        status = lope_tree_put(mutations, option->path, json_incref(tree), error);
    json_decref(tree);
    return status;
}

// `given` lies under hyperparam_mutations, whose keys are those of the config.
static lope_status read_key(lope_draft *draft, const lope_given *given, json_t *mutations,
                            lope_error *error) {
    lope_given in_config = *given;
    lope_format(in_config.key, sizeof in_config.key, "%s%s", section,
                given->key + strlen(LOPE_MUTATIONS_KEY));
    lope_option option;
    if (lope_option_find(draft->algorithm, in_config.key, &option) >= 0)
        return read_option(draft, &option, given, mutations, error);
    if (strcmp(in_config.key, "config.config") == 0)
        return lope_given_fail(given, error,
                               "%s is one level too deep: put its keys directly under %s",
                               given->key, LOPE_MUTATIONS_KEY);
    if (!lope_is_section(draft->algorithm, in_config.key))
        return lope_refuse_key(&in_config, draft->algorithm, error) == LOPE_OK
                   ? LOPE_OK
                   : lope_extend_error(error, " (in %s)", LOPE_MUTATIONS_KEY);
    if (!lope_is_branch(given->node.value))
        return lope_refuse_value(given, "a mapping with a mutation for each key", error);
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach(given->node.value, key, value) {
        lope_given member = member_of(draft, given, key);
        LOPE_TRY(read_key(draft, &member, mutations, error));
    }
    return LOPE_OK;
}

// The branches of `node` that lead to a space, or NULL if memory ran out.
static json_t *tuned_part(const json_t *node) {
    if (!lope_is_branch(node))
        return without_grids(node);
    json_t *part = json_object(), *member = NULL;
    const char *key = NULL;
    json_object_foreach((json_t *)node, key, member) {
        if (lope_holds_space(member) && json_object_set_new(part, key, tuned_part(member))) {
            json_decref(part);
            return NULL;
        }
    }
    return part;
}

typedef struct own_path {
    char text[sizeof LOPE_POLICIES_KEY + LOPE_LONGEST_POLICY_NAME + 128];
} own_path;

static own_path path_in_policy(void *policy, const lope_option *option) {
    own_path path;
    lope_format(path.text, sizeof path.text, LOPE_POLICIES_KEY ".%s.%s",
                json_object_iter_key(policy), option->path);
    return path;
}

static lope_status mutate_if_tuned(const json_t *document, const char *path, json_t *mutations,
                                   lope_error *error) {
    const json_t *value = lope_tree_get(document, path);
    return lope_holds_space(value) ? lope_tree_put(mutations, path, tuned_part(value), error)
                                   : LOPE_OK;
}

static lope_status check_policies(const lope_draft *draft, const lope_given *given,
                                  const json_t *mutations, lope_error *error) {
    json_t *policies = lope_tree_get(mutations, LOPE_POLICIES_KEY);
    lope_option option;
    for (void *at = json_object_iter(policies); at; at = json_object_iter_next(policies, at))
        for (int index = 0; lope_option_at(draft->algorithm, index, &option); index++)
            if (draft->algorithm != LOPE_PROGRAM && !may_mutate(draft, &option) &&
                lope_tree_get(json_object_iter_value(at), option.path))
                return lope_given_fail(given, error,
                                       "PBT cannot change %s: the donor's weights were learned for "
                                       "the donor's value",
                                       lope_show_text(path_in_policy(at, &option).text).text);
    return LOPE_OK;
}

static lope_status mutate_all_tuned(const lope_draft *draft, const json_t *document,
                                    json_t *mutations, lope_error *error) {
    lope_option option;
    for (int index = 0; lope_option_at(draft->algorithm, index, &option); index++) {
        if ((!may_mutate(draft, &option) && strcmp(option.path, section) != 0) ||
            strcmp(option.path, LOPE_POLICIES_KEY) == 0)
            continue;
        LOPE_TRY(mutate_if_tuned(document, option.path, mutations, error));
        json_t *policies = lope_tree_get(document, LOPE_POLICIES_KEY);
        for (void *at = json_object_iter(policies); at && draft->algorithm != LOPE_PROGRAM;
             at = json_object_iter_next(policies, at))
            LOPE_TRY(mutate_if_tuned(document, path_in_policy(at, &option).text, mutations, error));
    }
    return LOPE_OK;
}

// Makes each mutated value a part of `tuned`. Where `config` has none, the mutation is its space.
static lope_status adopt(const lope_given *given, const json_t *mutations, json_t *config,
                         json_t *tuned, lope_error *error) {
    const char *key = NULL;
    json_t *mutation = NULL;
    json_object_foreach((json_t *)mutations, key, mutation) {
        json_t *value = json_object_get(config, key);
        lope_given inner = lope_given_member(given, key);
        int failed = 0;
        if (!value) {
            failed =
                json_object_set(config, key, mutation) || json_object_set(tuned, key, mutation);
        } else if (!lope_is_branch(mutation)) {
            if (lope_is_branch(value) || !lope_holds_space(value))
                failed = json_object_set_new(tuned, key, json_pack("{s[O]}", "choice", value));
        } else if (lope_is_branch(value)) {
            LOPE_TRY(adopt(&inner, mutation, value, json_object_get(tuned, key), error));
        } else {
            return lope_given_fail(&inner, error,
                                   "%s mutates keys of a mapping, but the config has %s there",
                                   lope_show_text(inner.key).text, lope_show_value(value).text);
        }
        if (failed)
            return lope_out_of_memory(error);
    }
    return LOPE_OK;
}

// A default is no starting value: the population starts spread over the mutation's range.
static lope_status replace_defaults(const lope_draft *draft, const json_t *mutations,
                                    json_t *document, json_t *tuned, lope_error *error) {
    lope_option option;
    for (int index = 0; lope_option_at(draft->algorithm, index, &option); index++) {
        const lope_given *given = &draft->options[index];
        json_t *mutation = lope_tree_get(mutations, option.path);
        if (mutation && !lope_is_branch(mutation) && (!given->layer || given->derived)) {
            LOPE_TRY(lope_tree_put(document, option.path, json_incref(mutation), error));
            LOPE_TRY(lope_tree_put(tuned, option.path, json_incref(mutation), error));
        }
    }
    return LOPE_OK;
}

lope_status lope_draft_read_mutations(lope_draft *draft, lope_experiment *experiment, json_t *tuned,
                                      lope_error *error) {
    json_t *document = experiment->document, *mutations = json_object();
    experiment->tuning.scheduler.mutations = mutations;
    if (!mutations)
        return lope_out_of_memory(error);
    const lope_given *given = lope_draft_given(draft, LOPE_MUTATIONS_KEY);
    if (given->layer && lope_space_keyword(given->node.value))
        return lope_refuse_value(given, "a mapping with a mutation for each key", error);
    if (given->layer)
        LOPE_TRY(read_key(draft, given, mutations, error));
    LOPE_TRY(check_policies(draft, given, mutations, error));
    json_t *listed = json_object_get(mutations, section);
    LOPE_TRY(lope_tree_put(document, LOPE_MUTATIONS_KEY,
                           listed ? json_incref(listed) : json_object(), error));
    if (listed) {
        LOPE_TRY(replace_defaults(draft, mutations, document, tuned, error));
        return adopt(given, listed, json_object_get(document, section),
                     json_object_get(tuned, section), error);
    }
    LOPE_TRY(mutate_all_tuned(draft, document, mutations, error));
    if (json_object_size(mutations) > 0)
        return LOPE_OK;
    return lope_given_fail(lope_draft_given(draft, "scheduler.type"), error,
                           "PBT has nothing to mutate: give %s, such as {lr: {loguniform: [1e-5, "
                           "1e-2]}}, or tune an option that a clone's weights can follow",
                           LOPE_MUTATIONS_KEY);
}
