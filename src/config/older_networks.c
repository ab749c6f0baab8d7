// RLlib describes an actor and its critics apart. Where they agree, that is lope's one model, and
// where they differ, they are the policy and value branches of model.layers.
#include "config/draft.h"
#include "config/scalar.h"

#include <string.h>

#define MODEL "config.model."

static const char reason[] = "the actor and the critics are both built from config.model";
static const char *const part_paths[LOPE_SIDE_PARTS] = {MODEL "fcnet_hiddens",
                                                        MODEL "fcnet_activation"};

static lope_status refuse_both(const lope_given *given, const lope_given *kept, lope_error *error) {
    return lope_given_fail(given, error, "%s is %s and %s is %s, but %s: give only one", given->key,
                           lope_node_show(given->node).text, kept->key,
                           lope_node_show(kept->node).text, reason);
}

static bool agree(const json_t *first, const json_t *second) {
    return first == second || (json_equal(first, second) && !lope_holds_space(first));
}

// `given` is the member `name` of one side's model.
static lope_status merge_member(lope_draft *draft, int side, const lope_given *given,
                                const char *name, lope_error *error) {
    const json_t *value = given->node.value;
    if (json_is_null(value) || (json_is_object(value) && json_object_size(value) == 0))
        return LOPE_OK;
    bool is_widths = lope_is_one_of(name, "fcnet_hiddens hidden_layer_sizes");
    if (is_widths || lope_is_one_of(name, "fcnet_activation hidden_activation")) {
        lope_given *kept = &draft->sides[side][is_widths ? LOPE_SIDE_WIDTHS : LOPE_SIDE_ACTIVATION];
        if (kept->layer == given->layer)
            return lope_refuse_repeat(given, kept, error);
        *kept = *given;
        return LOPE_OK;
    }
    if (!lope_is_one_of(name, "post_fcnet_hiddens post_fcnet_activation conv_filters "
                              "conv_activation"))
        return lope_given_fail(given, error, "%s is %s, but %s", lope_show_text(given->key).text,
                               lope_node_show(given->node).text, reason);
    char path[LOPE_LONGEST_NAME];
    lope_format(path, sizeof path, MODEL "%s", name);
    const lope_given *kept = lope_draft_given(draft, path);
    if (kept->layer != given->layer || kept->is_section)
        return lope_draft_merge_as(draft, path, given, error);
    return agree(kept->node.value, value) ? LOPE_OK : refuse_both(given, kept, error);
}

lope_status lope_draft_merge_side(lope_draft *draft, const lope_given *given, bool *is_one,
                                  lope_error *error) {
    static const struct {
        const char *widths, *activation, *models;
    } keys[LOPE_SIDES] = {
        {"config.actor_hiddens", "config.actor_hidden_activation",
         "config.policy_model_config config.policy_model"},
        {"config.critic_hiddens", "config.critic_hidden_activation",
         "config.q_model_config config.Q_model"},
    };
    *is_one = true;
    for (int side = 0; side < LOPE_SIDES; side++) {
        if (lope_is_one_of(given->key, keys[side].widths))
            return merge_member(draft, side, given, "fcnet_hiddens", error);
        if (lope_is_one_of(given->key, keys[side].activation))
            return merge_member(draft, side, given, "fcnet_activation", error);
        if (!lope_is_one_of(given->key, keys[side].models) || !lope_is_branch(given->node.value))
            continue;
        const char *name = NULL;
        json_t *value = NULL;
        json_object_foreach(given->node.value, name, value) {
            lope_given member = lope_given_member(given, name);
            LOPE_TRY(merge_member(draft, side, &member, name, error));
        }
        return LOPE_OK;
    }
    *is_one = false;
    return LOPE_OK;
}

// Leaves each side with a value of one part, and `*latest` as the last that any side was given.
// With lope's defaults a side that has none takes the other's, and with RLlib's the model's.
static lope_status settle_part(lope_draft *draft, int part, lope_given *latest, lope_error *error) {
    const lope_given *shared = lope_draft_given(draft, part_paths[part]), *last = NULL;
    for (int side = 0; side < LOPE_SIDES; side++) {
        lope_given *own = &draft->sides[side][part];
        if (shared->layer && lope_given_is_older(own, shared))
            *own = (lope_given){0};
        if (!own->layer)
            continue;
        if (shared->is_section ||
            (shared->layer == own->layer && !agree(shared->node.value, own->node.value)))
            return refuse_both(own, shared, error);
        last = lope_given_is_older(own, last) ? last : own;
    }
    if (last && (!latest->layer || lope_given_is_older(latest, last)))
        *latest = *last;
    lope_given usual = last && !draft->takes_rllib_defaults ? *last : *shared;
    if (!usual.layer) {
        lope_option option;
        lope_draft_option(draft, part_paths[part], &option);
        json_t *value = NULL;
        LOPE_TRY(lope_option_default(&option, &value, error));
        LOPE_TRY(lope_draft_replace(draft, &usual, value, error));
    }
    for (int side = 0; side < LOPE_SIDES; side++)
        if (!draft->sides[side][part].layer)
            draft->sides[side][part] = usual;
    return LOPE_OK;
}

// Gives a new reference to one side's part, in its usual spelling.
static lope_status read_part(lope_draft *draft, int side, int part, json_t **value,
                             lope_error *error) {
    const lope_given *given = &draft->sides[side][part];
    lope_option option;
    lope_draft_option(draft, part_paths[part], &option);
    if (lope_holds_space(given->node.value))
        return lope_given_fail(given, error,
                               "%s holds a search space, but %s: tune %s, or the policy and value "
                               "of " MODEL "layers",
                               given->key, reason, option.path);
    lope_status status = lope_option_read(&option, given->node, NULL, value);
    if (status == LOPE_INVALID)
        return lope_refuse_value(given, lope_option_allowed(&option).text, error);
    return status == LOPE_OK ? LOPE_OK : lope_out_of_memory(error);
}

static lope_status add_branch(lope_draft *draft, int side, json_t *network, lope_error *error) {
    json_t *widths = NULL, *activation = NULL, *branch = json_array();
    LOPE_TRY(lope_tree_put(network, side == LOPE_ACTOR_SIDE ? "policy" : "value", branch, error));
    lope_status status = read_part(draft, side, LOPE_SIDE_WIDTHS, &widths, error);
    if (status == LOPE_OK)
        status = read_part(draft, side, LOPE_SIDE_ACTIVATION, &activation, error);
    for (size_t index = 0; status == LOPE_OK && index < json_array_size(widths); index++)
        if (json_array_append_new(branch,
                                  json_pack("{sO sO}", "dense", json_array_get(widths, index),
                                            "activation", activation)) != 0)
            status = lope_out_of_memory(error);
    json_decref(widths);
    json_decref(activation);
    return status;
}

static lope_status make_branches(lope_draft *draft, lope_given *cause, lope_error *error) {
    lope_given *layers = lope_draft_given(draft, MODEL "layers");
    if (layers->layer && !json_is_null(layers->node.value) && !lope_given_is_older(layers, cause))
        return refuse_both(cause, layers, error);
    LOPE_TRY(lope_draft_replace(draft, cause, json_object(), error));
    for (int side = 0; side < LOPE_SIDES; side++)
        LOPE_TRY(add_branch(draft, side, cause->node.value, error));
    *layers = *cause;
    *lope_draft_given(draft, part_paths[LOPE_SIDE_WIDTHS]) = (lope_given){0};
    return LOPE_OK;
}

lope_status lope_draft_join_sides(lope_draft *draft, lope_error *error) {
    const lope_given *actor = draft->sides[LOPE_ACTOR_SIDE],
                     *critic = draft->sides[LOPE_CRITIC_SIDE];
    bool is_given = false, are_alike = true;
    for (int part = 0; part < LOPE_SIDE_PARTS; part++)
        is_given = is_given || actor[part].layer || critic[part].layer;
    if (!is_given)
        return LOPE_OK;
    lope_given latest = {0};
    for (int part = 0; part < LOPE_SIDE_PARTS; part++) {
        LOPE_TRY(settle_part(draft, part, &latest, error));
        are_alike = are_alike && agree(actor[part].node.value, critic[part].node.value);
    }
    if (!are_alike)
        return make_branches(draft, &latest, error);
    for (int part = 0; part < LOPE_SIDE_PARTS; part++)
        if (actor[part].layer)
            *lope_draft_given(draft, part_paths[part]) = actor[part];
    return LOPE_OK;
}
