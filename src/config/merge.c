// Walks the layers in order, so that each option is left with the last value given for it.
#include "config/declarations.h"
#include "config/draft.h"
#include "config/idle.h"
#include "config/listing.h"
#include "config/scalar.h"

#include <string.h>

static bool has_key(const lope_draft *draft, const char *key) {
    for (size_t index = draft->layer_count; index-- > 0;) {
        const json_t *value = json_object_get(draft->layers[index].document.root.value, key);
        if (value)
            return !json_is_null(value);
    }
    return false;
}

// Said here, or else the stored run's keys would be refused as another algorithm's.
static lope_status keep_algorithm(const lope_draft *draft, const lope_given *run,
                                  lope_error *error) {
    const lope_layer *first = draft->layers;
    const char *was = json_string_value(json_object_get(first->document.root.value, "run"));
    if (!first->stored || !was || lope_is_one_of(was, json_string_value(run->node.value)))
        return LOPE_OK;
    return lope_given_fail(run, error,
                           "run cannot change on resume, since the stored state is %s's; train a "
                           "new run instead",
                           lope_show_text(was).text);
}

// The options depend on the algorithm, so `run` comes first. A missing one is reported later.
static lope_status choose_algorithm(lope_draft *draft, lope_error *error) {
    if (has_key(draft, "command") || has_key(draft, "trainable")) {
        draft->algorithm = LOPE_PROGRAM;
        return LOPE_OK;
    }
    for (size_t index = draft->layer_count; index-- > 0;) {
        const lope_layer *layer = &draft->layers[index];
        lope_given run = {lope_node_member(layer->document.root, "run"), layer, .key = "run"};
        if (!run.node.value)
            continue;
        const char *name = json_string_value(run.node.value);
        if (name && lope_algorithm_find(name, &draft->algorithm, &(lope_error){0}) == LOPE_OK)
            return keep_algorithm(draft, &run, error);
        if (name && lope_refuse_absent_algorithm(name, error))
            return lope_prefix_error(
                error, "%s: ", lope_document_place(&layer->document, run.node.line).text);
        LOPE_TRY(lope_refuse_search(&run, error));
        lope_option option;
        lope_option_find(0, "run", &option);
        return lope_refuse_value(&run, lope_option_allowed(&option).text, error);
    }
    return LOPE_OK;
}

// A stored run has a value for every option, so other defaults could change nothing in it.
static lope_status choose_defaults(lope_draft *draft, lope_error *error) {
    const lope_given *given = lope_draft_given(draft, "defaults");
    const char *name = json_string_value(given->node.value);
    draft->takes_rllib_defaults = name && lope_is_one_of(name, "rllib");
    if (!name || !draft->layers[0].stored)
        return LOPE_OK;
    const char *was =
        json_string_value(json_object_get(draft->layers[0].document.root.value, "defaults"));
    if (lope_is_one_of(name, was ? was : "lope"))
        return LOPE_OK;
    return lope_given_fail(given, error,
                           "defaults cannot change, since the stored run has a value for every "
                           "option; change the options themselves");
}

// Mappings merge key by key, at every depth, but a search space is one value. Null empties one.
static lope_status merge_mapping(json_t **merged, lope_given *given, lope_error *error) {
    if (!json_is_object(given->node.value) && !json_is_null(given->node.value))
        return lope_refuse_value(given, "a mapping", error);
    if (json_is_null(given->node.value)) {
        json_decref(*merged);
        *merged = json_object();
    } else if (!lope_tree_merge(merged, given->node.value)) {
        return lope_out_of_memory(error);
    }
    given->node = (lope_node){*merged, NULL, given->node.line};
    return *merged ? LOPE_OK : lope_out_of_memory(error);
}

// A flag changes the parts of a network that it names. Any other source gives a whole network.
static lope_status merge_network(json_t **merged, const lope_given *kept, lope_given *given,
                                 lope_error *error) {
    if (given->layer->document.is_file || !lope_is_branch(given->node.value) ||
        !lope_is_branch(kept->node.value))
        return LOPE_OK;
    if (*merged != kept->node.value) {
        json_decref(*merged);
        *merged = NULL;
        if (!lope_tree_merge(merged, kept->node.value))
            return lope_out_of_memory(error);
    }
    return merge_mapping(merged, given, error);
}

static lope_status refuse_part(const lope_given *part, const lope_given *section,
                               lope_error *error) {
    return lope_given_fail(part, error,
                           "%s cannot be given apart, since %s is a search space as a whole",
                           part->key, section->key);
}

// Of two spellings in one source, RLlib takes these over the other.
static bool prevails(const lope_given *given) {
    return lope_is_one_of(given->key, "env config.lr_schedule config.entropy_coeff_schedule "
                                      "config.prioritized_replay");
}

static lope_status merge_repeat(lope_draft *draft, lope_given *kept, const lope_given *given,
                                lope_error *error) {
    if (prevails(given) == prevails(kept))
        return lope_refuse_repeat(given, kept, error);
    lope_given loser = prevails(given) ? *kept : *given;
    *kept = prevails(given) ? *given : *kept;
    char reason[sizeof kept->key + 32];
    lope_format(reason, sizeof reason, "%s takes precedence.", kept->key);
    return lope_draft_note_idle(draft, &loser, reason, error);
}

static lope_status merge_option(lope_draft *draft, int index, const lope_option *option,
                                lope_given given, lope_error *error) {
    lope_given *kept = &draft->options[index];
    // RLlib's own files are full of `lr_schedule: null` and `seed: null`.
    if (json_is_null(given.node.value) && !option->null_means &&
        (option->type == LOPE_OPTION_SEED || strcmp(given.key, option->path) != 0))
        return LOPE_OK;
    if (kept->is_section)
        return refuse_part(&given, kept, error);
    if (kept->layer == given.layer)
        return merge_repeat(draft, kept, &given, error);
    if (option->type == LOPE_OPTION_STOP)
        return lope_draft_merge_stops(draft, &given, error);
    if (strcmp(option->path, LOPE_POLICIES_KEY) == 0)
        LOPE_TRY(lope_draft_merge_policies(draft, &draft->mappings[index], &given, error));
    else if (option->type == LOPE_OPTION_MAPPING)
        LOPE_TRY(merge_mapping(&draft->mappings[index], &given, error));
    if (option->type == LOPE_OPTION_NETWORK)
        LOPE_TRY(merge_network(&draft->mappings[index], kept, &given, error));
    const json_t *derived = json_object_get(given.layer->document.root.value, LOPE_DERIVED_KEY);
    given.derived =
        option->derivation && json_equal(json_object_get(derived, option->path), given.node.value);
    *kept = given;
    return LOPE_OK;
}

lope_status lope_draft_merge_as(lope_draft *draft, const char *path, const lope_given *given,
                                lope_error *error) {
    lope_option option;
    int index = lope_option_find(draft->algorithm, path, &option);
    return merge_option(draft, index, &option, *given, error);
}

static lope_status merge_section(lope_draft *draft, const lope_given *section, lope_error *error);

static lope_status merge_section_space(lope_draft *draft, const lope_given *section,
                                       lope_error *error) {
    lope_option option;
    if (lope_is_older_section(draft->algorithm, section->key))
        return lope_refuse_value(section, "a mapping, with any search spaces inside it", error);
    for (int index = 0; lope_option_at(draft->algorithm, index, &option); index++) {
        lope_given *kept = &draft->options[index];
        if (!lope_option_is_under(&option, section->key))
            continue;
        if (!lope_option_is_tunable(&option))
            return lope_refuse_search(section, error);
        if (kept->layer == section->layer)
            return refuse_part(kept, section, error);
        *kept = *section;
        kept->is_section = true;
    }
    return LOPE_OK;
}

// `scheduler: asha` is short for `scheduler: {type: asha}`, and `self_play: 5` gives its interval.
static int find_short_form(const lope_draft *draft, const lope_given *given, lope_option *option) {
    char path[sizeof given->key + sizeof ".interval"];
    if (json_is_object(given->node.value) || json_is_null(given->node.value))
        return -1;
    lope_format(path, sizeof path, "%s.%s", given->key,
                strcmp(given->key, "config.self_play") == 0 ? "interval" : "type");
    return lope_option_find(draft->algorithm, path, option);
}

static lope_status merge_key(lope_draft *draft, const lope_given *given, lope_error *error) {
    lope_option option;
    int index = lope_option_find(draft->algorithm, given->key, &option);
    if (index < 0)
        index = find_short_form(draft, given, &option);
    if (index >= 0)
        return merge_option(draft, index, &option, *given, error);
    const char *reason = lope_idle_reason(draft->algorithm, given->key, given->node.value);
    if (reason)
        return lope_draft_note_idle(draft, given, reason, error);
    bool is_merged = lope_draft_keep_older(draft, given);
    if (!is_merged && lope_is_among(draft->algorithm, CRITICS))
        LOPE_TRY(lope_draft_merge_side(draft, given, &is_merged, error));
    if (is_merged)
        return LOPE_OK;
    bool is_record = strcmp(given->key, LOPE_DERIVED_KEY) == 0;
    if (!is_record && !lope_is_section(draft->algorithm, given->key)) {
        LOPE_TRY(lope_refuse_key(given, draft->algorithm, error));
        return lope_draft_note_idle(draft, given, LOPE_ALREADY_SO, error);
    }
    if (!json_is_object(given->node.value) && !json_is_null(given->node.value))
        return lope_refuse_value(given, "a mapping of keys to values", error);
    if (is_record)
        return LOPE_OK;
    return lope_space_keyword(given->node.value) ? merge_section_space(draft, given, error)
                                                 : merge_section(draft, given, error);
}

static lope_status merge_section(lope_draft *draft, const lope_given *section, lope_error *error) {
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach(section->node.value, key, value) {
        lope_given given = lope_given_member(section, key);
        LOPE_TRY(merge_key(draft, &given, error));
    }
    return LOPE_OK;
}

lope_status lope_draft_merge(lope_draft *draft, lope_error *error) {
    LOPE_TRY(choose_algorithm(draft, error));
    for (size_t index = 0; index < draft->layer_count; index++) {
        const lope_layer *layer = &draft->layers[index];
        lope_given top = {.node = layer->document.root, .layer = layer};
        if (draft->algorithm == LOPE_PROGRAM && layer->is_hardware_flag)
            return lope_given_fail(&top, error,
                                   "this is for lope's own algorithms; a command gets its cores "
                                   "and GPUs from resources_per_trial");
        LOPE_TRY(merge_section(draft, &top, error));
    }
    return choose_defaults(draft, error);
}
