// What differs between two experiments.
#include "config/draft.h"
#include "config/listing.h"

#include <string.h>

static lope_shown show(const json_t *value) {
    if (json_is_string(value))
        return lope_show_text(json_string_value(value));
    return value ? lope_show_value(value) : lope_show_text("unset");
}

// A single run's document leaves the tuner's settings out: they have their defaults.
static bool add_change(json_t *changes, const char *path, const json_t *before,
                       const json_t *after) {
    lope_option option;
    json_t *usual = NULL;
    if ((!before || !after) && lope_option_find(LOPE_PROGRAM, path, &option) >= 0 &&
        lope_option_is_tuning(&option) &&
        lope_option_default(&option, &usual, &(lope_error){0}) != LOPE_OK)
        return false;
    bool is_same = json_equal(usual, before ? before : after);
    // Another scheduler's parameter had no value at all.
    const json_t *absent = usual && !option.only_for ? usual : NULL;
    bool added = is_same || json_array_append_new(
                                changes, json_pack("{ssssss}", "key", lope_show_text(path).text,
                                                   "from", show(before ? before : absent).text,
                                                   "to", show(after ? after : absent).text)) == 0;
    json_decref(usual);
    return added;
}

// Either value may be NULL. A search space is one value. False if memory ran out.
static bool compare(json_t *changes, const char *path, json_t *before, json_t *after) {
    if (json_equal(before, after) || strcmp(path, LOPE_DERIVED_KEY) == 0)
        return true;
    if ((!lope_is_branch(before) || !lope_is_branch(after)) && !lope_is_section(LOPE_PROGRAM, path))
        return add_change(changes, path, before, after);
    json_t *both = json_object(), *unused = NULL;
    bool whole = both && (!before || json_object_update(both, before) == 0) &&
                 (!after || json_object_update(both, after) == 0);
    const char *key = NULL;
    json_object_foreach(both, key, unused) {
        char inner[256];
        lope_format(inner, sizeof inner, "%s%s%s", path, *path ? "." : "", key);
        whole = whole &&
                compare(changes, inner, json_object_get(before, key), json_object_get(after, key));
    }
    json_decref(both);
    return whole;
}

json_t *lope_experiment_changes(const lope_experiment *before, const lope_experiment *after) {
    json_t *changes = json_array();
    if (compare(changes, "", before->document, after->document))
        return changes;
    json_decref(changes);
    return NULL;
}

// A policy's own value of an option, or else the run's. `policy` may be NULL.
static json_t *value_for(const json_t *document, const char *policy, const char *path) {
    const json_t *policies = lope_tree_get(document, LOPE_POLICIES_KEY);
    json_t *own = policy ? lope_tree_get(json_object_get(policies, policy), path) : NULL;
    return own ? own : lope_tree_get(document, path);
}

static lope_status keep_value(const lope_experiment *experiment, const json_t *trained,
                              const char *policy, const char *path, lope_error *error) {
    json_t *before = value_for(trained, policy, path),
           *after = value_for(experiment->document, policy, path);
    if (!before || !after || lope_holds_space(after) || json_equal(before, after))
        return LOPE_OK;
    // What lope chooses may be `false` too. If it is not, the tensors will not fit.
    if ((json_is_null(before) && json_is_false(after)) ||
        (json_is_false(before) && json_is_null(after)))
        return LOPE_OK;
    lope_set_error(error, LOPE_INVALID,
                   "cannot change from %s to %s, since the stored weights were learned for it; "
                   "train a new run instead",
                   show(before).text, show(after).text);
    if (policy)
        lope_prefix_error(error, "%s of %s ", path, policy);
    return lope_experiment_blame(experiment, policy ? LOPE_POLICIES_KEY : path, error);
}

lope_status lope_experiment_fit_weights(const lope_experiment *experiment, const json_t *trained,
                                        lope_error *error) {
    int algorithm = 0;
    if (!experiment->training.run)
        return LOPE_OK;
    LOPE_TRY(lope_algorithm_find(experiment->training.run, &algorithm, error));
    lope_option option;
    for (int index = 0; lope_option_at(algorithm, index, &option); index++) {
        if (!option.shapes_weights)
            continue;
        LOPE_TRY(keep_value(experiment, trained, NULL, option.path, error));
        json_t *policies = lope_tree_get(experiment->document, LOPE_POLICIES_KEY);
        for (void *at = json_object_iter(policies); at; at = json_object_iter_next(policies, at))
            LOPE_TRY(keep_value(experiment, trained, json_object_iter_key(at), option.path, error));
    }
    return LOPE_OK;
}
