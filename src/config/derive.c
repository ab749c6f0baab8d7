// Whatever depends on more than one option.
#include "config/draft.h"

#include "config/scalar.h"

#include <string.h>

// In order of precedence.
static const char *const device_paths[] = {"config.device", "config.num_gpus_per_learner",
                                           "config.num_gpus"};

static bool is_set(const lope_given *given) {
    return given->layer && !json_is_null(given->node.value);
}

const lope_given *lope_draft_latest(lope_draft *draft, const char *const *paths, size_t count) {
    const lope_given *found = NULL;
    for (size_t index = 0; index < count; index++) {
        const lope_given *given = lope_draft_given(draft, paths[index]);
        if (is_set(given) && (!found || given->layer >= found->layer))
            found = given;
    }
    return found;
}

bool lope_given_is_older(const lope_given *given, const lope_given *other) {
    return given->layer && other && given->layer < other->layer;
}

// A fraction of a GPU still says how many trials share the card that `device` names.
static bool is_share_of(const lope_given *count, const lope_given *device) {
    lope_hardware named = {0};
    double share = 0;
    const char *name = device ? json_string_value(device->node.value) : NULL;
    return name && lope_parse_device(name, &named) && named.kind >= LOPE_DEVICE_CUDA &&
           lope_as_number(count->node.value, &share) && share > 0 && share < 1;
}

// Leaves at most one of the device options given, but for such a fraction.
static void choose_device(lope_draft *draft) {
    const lope_given *last = lope_draft_latest(draft, device_paths, LOPE_COUNT(device_paths)),
                     *winner = NULL;
    for (size_t index = 0; index < LOPE_COUNT(device_paths); index++) {
        lope_given *given = lope_draft_given(draft, device_paths[index]);
        bool yields = given->derived ? given != last
                                     : lope_given_is_older(given, last) && given->layer->stored;
        if (!winner && is_set(given) && !yields) {
            winner = given;
            continue;
        }
        if (is_share_of(given, winner))
            continue;
        if (winner && is_set(given) && lope_given_is_older(winner, given))
            draft->overruled = *given;
        *given = (lope_given){0};
    }
}

void lope_draft_forget_stale(lope_draft *draft) {
    if (draft->algorithm == LOPE_PROGRAM)
        return;
    lope_draft_forget_sizes(draft);
    choose_device(draft);
    lope_draft_forget_exploration(draft);
}

lope_status lope_draft_record(lope_draft *draft, lope_experiment *experiment, const char *path,
                              lope_error *error) {
    const lope_given *given = lope_draft_given(draft, path);
    if (given->layer && !given->derived)
        return LOPE_OK;
    if (json_object_set(json_object_get(experiment->document, LOPE_DERIVED_KEY), path,
                        lope_tree_get(experiment->document, path)))
        return lope_out_of_memory(error);
    return LOPE_OK;
}

static lope_status derive_device(lope_draft *draft, lope_experiment *experiment,
                                 lope_error *error) {
    lope_hardware *hardware = &experiment->training.config.hardware;
    const char *device = device_paths[0], *path = device;
    for (size_t index = LOPE_COUNT(device_paths); index-- > 0;)
        if (lope_draft_given(draft, device_paths[index])->layer)
            path = device_paths[index];
    const json_t *value = lope_tree_get(experiment->document, path);
    const char *name = json_string_value(value);
    lope_format(hardware->asked_by, sizeof hardware->asked_by, "%s: %s", strchr(path, '.') + 1,
                name ? name : lope_show_value(value).text);
    if (name) {
        lope_parse_device(name, hardware);
        return lope_draft_record(draft, experiment, device, error);
    }
    hardware->kind = json_number_value(value) > 0 ? LOPE_DEVICE_ANY_GPU : LOPE_DEVICE_CPU;
    return lope_tree_put(experiment->document, device, json_null(), error);
}

static bool is_open(lope_draft *draft, const lope_experiment *experiment, const char *path) {
    return lope_tree_get(experiment->document, path) && !lope_draft_given(draft, path)->layer &&
           !lope_tree_get(experiment->tuning.space.tree, path);
}

static const char sharing[] = "config.model.vf_share_layers";

// RLlib's default for DQN has further layers, which a network of the user's own replaces too.
static lope_status drop_default_heads(lope_draft *draft, lope_experiment *experiment,
                                      lope_error *error) {
    static const char heads[] = "config.model.post_fcnet_hiddens";
    const json_t *document = experiment->document;
    if (!is_open(draft, experiment, heads) ||
        (json_is_null(lope_tree_get(document, "config.model.layers")) &&
         json_is_null(lope_tree_get(document, "config.model.custom_model"))))
        return LOPE_OK;
    experiment->training.config.model.post_fcnet_hiddens.count = 0;
    return lope_tree_put(experiment->document, heads, json_array(), error);
}

// Refuses settings of the model that another one would leave without effect.
static lope_status derive_model(lope_draft *draft, lope_experiment *experiment, lope_error *error) {
    lope_model_config *model = &experiment->training.config.model;
    model->chooses_sharing = json_is_null(lope_tree_get(experiment->document, sharing));
    lope_option widths;
    json_t *usual = NULL;
    lope_draft_option(draft, "config.model.fcnet_hiddens", &widths);
    LOPE_TRY(lope_option_default(&widths, &usual, error));
    model->has_own_widths = !json_equal(usual, lope_tree_get(experiment->document, widths.path));
    json_decref(usual);
    const char *own = model->layers ? "layers" : model->custom_model ? "custom_model" : NULL;
    const struct {
        const char *key, *rival;
        bool is_set;
    } settings[] = {
        {"custom_model", "layers", model->custom_model && model->layers},
        {"use_lstm", own, model->use_lstm},
        {"use_gru", model->use_lstm ? "use_lstm" : own, model->use_gru},
        {"num_framestacks", "custom_model", model->custom_model && model->num_framestacks > 1},
        {"conv_filters", "layers", model->layers && model->conv_filters},
        {"post_fcnet_hiddens", "layers", model->layers && model->post_fcnet_hiddens.count},
        {"fcnet_hiddens", "layers", model->layers && model->has_own_widths},
    };
    for (size_t index = 0; index < LOPE_COUNT(settings); index++) {
        char path[LOPE_LONGEST_NAME];
        lope_format(path, sizeof path, "config.model.%s", settings[index].key);
        const lope_given *given = lope_draft_given(draft, path);
        if (settings[index].is_set && settings[index].rival && given->layer)
            return lope_given_fail(
                given, error, "%s is %s, but cannot go with config.model.%s: give only one",
                given->key, lope_node_show(given->node).text, settings[index].rival);
    }
    return LOPE_OK;
}

static const char filter[] = "config.observation_filter", spread[] = "config.model.free_log_std";

// A user's own model was written for the observations as they are, and for RLlib's free_log_std.
static lope_status derive_for_custom_model(lope_draft *draft, lope_experiment *experiment,
                                           lope_error *error) {
    lope_config *config = &experiment->training.config;
    if (!config->model.custom_model)
        return LOPE_OK;
    if (config->model.chooses_sharing)
        LOPE_TRY(lope_tree_put(experiment->document, sharing, json_false(), error));
    if (is_open(draft, experiment, spread)) {
        config->model.free_log_std = false;
        LOPE_TRY(lope_tree_put(experiment->document, spread, json_false(), error));
    }
    if (!is_open(draft, experiment, filter))
        return LOPE_OK;
    config->observation_filter = LOPE_NO_FILTER;
    return lope_tree_put(experiment->document, filter, json_string("NoFilter"), error);
}

// The same for a model that only one policy has.
static lope_status derive_for_policies(lope_draft *draft, lope_experiment *experiment,
                                       lope_error *error) {
    const char *name = NULL;
    json_t *policy = NULL;
    json_object_foreach(lope_tree_get(experiment->document, LOPE_POLICIES_KEY), name, policy) {
        if (!json_is_string(lope_tree_get(policy, "config.model.custom_model")))
            continue;
        if (!lope_tree_get(policy, spread) && is_open(draft, experiment, spread))
            LOPE_TRY(lope_tree_put(policy, spread, json_false(), error));
        if (!lope_tree_get(policy, filter) && is_open(draft, experiment, filter))
            LOPE_TRY(lope_tree_put(policy, filter, json_string("NoFilter"), error));
    }
    return LOPE_OK;
}

static void derive_rates(lope_config *config) {
    lope_schedule *rates[] = {&config->actor_lr, &config->critic_lr, &config->alpha_lr};
    for (size_t index = 0; index < LOPE_COUNT(rates); index++)
        if (rates[index]->count == 0)
            *rates[index] = config->lr;
}

// Tune once spelled "the lowest loss is best" as the attribute min-loss.
static lope_status derive_score(lope_experiment *experiment, lope_error *error) {
    static const char prefix[] = "min-";
    lope_checkpoint_config *checkpoint = &experiment->checkpoint;
    const char *written = checkpoint->score_attribute;
    if (!written || strncmp(written, prefix, strlen(prefix)) != 0 || !written[strlen(prefix)])
        return LOPE_OK;
    json_t *attribute = json_string(written + strlen(prefix));
    checkpoint->score_attribute = json_string_value(attribute);
    checkpoint->score_order = LOPE_MINIMIZE;
    LOPE_TRY(lope_tree_put(experiment->document, "checkpoint.score_attribute", attribute, error));
    return lope_tree_put(experiment->document, "checkpoint.score_order", json_string("min"), error);
}

lope_status lope_draft_derive(lope_draft *draft, lope_experiment *experiment, lope_error *error) {
    if (draft->algorithm != LOPE_PROGRAM) {
        LOPE_TRY(lope_tree_put(experiment->document, LOPE_DERIVED_KEY, json_object(), error));
        LOPE_TRY(lope_draft_derive_sizes(draft, experiment, error));
        derive_rates(&experiment->training.config);
        LOPE_TRY(lope_draft_derive_exploration(draft, experiment, error));
        LOPE_TRY(drop_default_heads(draft, experiment, error));
        LOPE_TRY(derive_model(draft, experiment, error));
        LOPE_TRY(derive_for_custom_model(draft, experiment, error));
        LOPE_TRY(derive_for_policies(draft, experiment, error));
        LOPE_TRY(lope_draft_derive_policies(draft, experiment, error));
        LOPE_TRY(derive_device(draft, experiment, error));
    }
    lope_derive_resources(experiment);
    return derive_score(experiment, error);
}
