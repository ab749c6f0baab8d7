// Walks the layers in order, so that each option is left with the last value given for it.
#include "config/declarations.h"
#include "config/draft.h"
#include "config/idle.h"
#include "config/listing.h"
#include "config/scalar.h"

#include <string.h>

lope_given *lope_draft_given(lope_draft *draft, const char *path) {
    int index = lope_option_find(draft->algorithm, path, &(lope_option){0});
    return index >= 0 ? &draft->options[index] : &draft->absent;
}

lope_given lope_given_member(const lope_given *mapping, const char *key) {
    lope_given given = {.node = lope_node_member(mapping->node, key), .layer = mapping->layer};
    if (given.node.line == 0)
        given.node.line = mapping->node.line;
    lope_format(given.key, sizeof given.key, "%s%s%s", mapping->key, *mapping->key ? "." : "", key);
    return given;
}

static bool find_node(lope_node at, const json_t *wanted, lope_node *found) {
    if (at.value == wanted) {
        *found = at;
        return true;
    }
    const char *key = NULL;
    json_t *member = NULL;
    json_object_foreach(at.value, key, member) {
        lope_node inner = lope_node_member(at, key);
        inner.line = inner.line > 0 ? inner.line : at.line;
        if (find_node(inner, wanted, found))
            return true;
    }
    for (size_t index = 0; index < json_array_size(at.value); index++) {
        lope_node item = {json_array_get(at.value, index), json_array_get(at.marks, index),
                          at.line};
        if (find_node(item, wanted, found))
            return true;
    }
    return false;
}

lope_given lope_draft_locate(const lope_draft *draft, const lope_given *given, const json_t *node) {
    lope_given found = *given;
    found.node = (lope_node){(json_t *)node, NULL, given->node.line};
    if (json_is_boolean(node) || json_is_null(node)) // Jansson has only one of each
        return found;
    // YAML's aliases put one node in several places, so the value itself is searched first.
    if (given->node.marks && find_node(given->node, node, &found.node))
        return found;
    for (size_t index = draft->layer_count; index-- > 0;) {
        if (find_node(draft->layers[index].document.root, node, &found.node)) {
            found.layer = &draft->layers[index];
            break;
        }
    }
    return found;
}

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
        LOPE_TRY(lope_refuse_search(&run, error));
        lope_option option;
        lope_option_find(0, "run", &option);
        return lope_refuse_value(&run, lope_option_allowed(&option).text, error);
    }
    return LOPE_OK;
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
        return lope_refuse_repeat(&given, kept, error);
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

static void note_idle(lope_given *idle, const lope_given *given) {
    static const char more[] = " and more";
    size_t used = strlen(idle->key), room = sizeof idle->key - used;
    if (json_is_null(given->node.value) || strstr(idle->key, more))
        return;
    if (!idle->layer)
        *idle = *given;
    else if (strlen(given->key) + strlen(", ") + sizeof more <= room)
        lope_format(idle->key + used, room, ", %s", given->key);
    else
        lope_format(idle->key + used, room, "%s", more);
}

// RLlib describes the actor and the critics apart, and lope builds both from config.model. So
// `given` goes there, as its member `name`, unless it contradicts another key of its source.
static lope_status merge_into_model(lope_draft *draft, const lope_given *given, const char *name,
                                    lope_error *error) {
    static const char reason[] = "the actor and the critics are both built from config.model";
    const json_t *value = given->node.value;
    if (json_is_null(value) || (json_is_object(value) && json_object_size(value) == 0))
        return LOPE_OK;
    if (!lope_is_one_of(name, "fcnet_hiddens fcnet_activation post_fcnet_hiddens "
                              "post_fcnet_activation conv_filters conv_activation"))
        return lope_given_fail(given, error, "%s is %s, but %s", lope_show_text(given->key).text,
                               lope_node_show(given->node).text, reason);
    char path[LOPE_LONGEST_NAME];
    lope_format(path, sizeof path, "config.model.%s", name);
    lope_option option;
    int index = lope_option_find(draft->algorithm, path, &option);
    const lope_given *kept = &draft->options[index];
    if (kept->layer != given->layer || kept->is_section)
        return merge_option(draft, index, &option, *given, error);
    if (json_equal(kept->node.value, value) && !lope_holds_space(value))
        return LOPE_OK;
    return lope_given_fail(given, error, "%s is %s and %s is %s, but %s: give only one", given->key,
                           lope_node_show(given->node).text, kept->key,
                           lope_node_show(kept->node).text, reason);
}

// `*is_one` says whether the key is one of RLlib's for the actor's or the critics' layers.
static lope_status merge_network_key(lope_draft *draft, const lope_given *given, bool *is_one,
                                     lope_error *error) {
    *is_one = true;
    if (lope_is_one_of(given->key, "config.actor_hiddens config.critic_hiddens"))
        return merge_into_model(draft, given, "fcnet_hiddens", error);
    if (lope_is_one_of(given->key,
                       "config.actor_hidden_activation config.critic_hidden_activation"))
        return merge_into_model(draft, given, "fcnet_activation", error);
    *is_one = lope_is_branch(given->node.value) &&
              lope_is_one_of(given->key, "config.policy_model_config config.q_model_config "
                                         "config.policy_model config.Q_model");
    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach(*is_one ? given->node.value : NULL, name, value) {
        lope_given member = lope_given_member(given, name);
        LOPE_TRY(merge_into_model(draft, &member, name, error));
    }
    return LOPE_OK;
}

static lope_status merge_key(lope_draft *draft, const lope_given *given, lope_error *error) {
    lope_option option;
    int index = lope_option_find(draft->algorithm, given->key, &option);
    if (index < 0)
        index = find_short_form(draft, given, &option);
    if (index >= 0)
        return merge_option(draft, index, &option, *given, error);
    if (lope_key_is_idle(given->key)) {
        note_idle(&draft->idle, given);
        return LOPE_OK;
    }
    bool is_merged = false;
    if (lope_is_among(draft->algorithm, CRITICS))
        LOPE_TRY(merge_network_key(draft, given, &is_merged, error));
    if (is_merged)
        return LOPE_OK;
    bool is_record = strcmp(given->key, LOPE_DERIVED_KEY) == 0;
    if (!is_record && !lope_is_section(draft->algorithm, given->key))
        return lope_refuse_key(given, draft->algorithm, error);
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
    return LOPE_OK;
}
