#include "config/experiment.h"

#include "config/draft.h"

#include <stdlib.h>
#include <string.h>

static lope_status refuse_missing(const lope_draft *draft, const lope_option *option,
                                  lope_error *error) {
    if (draft->layer_count > 0 && draft->layers[0].document.is_file)
        return lope_document_fail(&draft->layers[0].document, 0, error,
                                  "the key %s is missing; give it there or with --%s. %s",
                                  option->path, option->path, option->help);
    return lope_fail(error, LOPE_INVALID, "%s is missing; give it with --%s or in a file. %s",
                     option->path, option->path, option->help);
}

static lope_status read_value(const lope_option *option, const lope_given *given,
                              lope_experiment *experiment, lope_error *error) {
    json_t *value = NULL;
    if (lope_option_read(option, given->node, experiment, &value) == LOPE_INVALID)
        return lope_refuse_value(given, lope_option_allowed(option).text, error);
    return lope_tree_put(experiment->document, option->path, value, error);
}

// A search space is kept in the document as it was written, and leaves the option's field alone.
static lope_status read_given(const lope_draft *draft, const lope_option *option,
                              const lope_given *given, lope_experiment *experiment,
                              lope_error *error) {
    if (!given->is_section)
        LOPE_TRY(lope_draft_check_network(draft, option, given, given->node.value, error));
    if (!lope_holds_space(given->node.value) || strcmp(option->path, LOPE_MUTATIONS_KEY) == 0)
        return read_value(option, given, experiment, error);
    if (!lope_option_is_tunable(option) ||
        (strcmp(option->path, "config") == 0 && lope_space_keyword(given->node.value)))
        return lope_refuse_search(given, error);
    if (draft->origins)
        return lope_given_fail(given, error,
                               "%s is %s, but the trial was drawn before that was tuned",
                               given->key, lope_node_show(given->node).text);
    LOPE_TRY(given->is_section ? lope_draft_check_section(draft, given, error)
                               : lope_draft_check_spaces(draft, option, given, error));
    return lope_tree_put(experiment->document, given->is_section ? given->key : option->path,
                         json_incref(given->node.value), error);
}

static lope_status read_default(const lope_draft *draft, lope_option option,
                                lope_experiment *experiment, lope_error *error) {
    lope_layer layer = {.document.name = "lope's defaults"};
    if (draft->takes_rllib_defaults)
        lope_option_take_rllib_default(draft->algorithm, &option);
    lope_status status = lope_option_default(&option, &layer.document.root.value, error);
    lope_given given = {.node = layer.document.root, .layer = &layer};
    if (status == LOPE_OK)
        status = read_value(&option, &given, experiment, error);
    lope_node_release(&layer.document.root);
    return status;
}

// A searcher's or a scheduler's parameter needs the right type, which is read before it. One that
// is older than the type was meant for an earlier choice, and is forgotten.
static lope_status check_type(lope_draft *draft, const lope_option *option, lope_given *given,
                              const lope_experiment *experiment, bool *applies, lope_error *error) {
    bool is_search = lope_option_is_under(option, "search");
    const char *path = is_search ? "search.type" : "scheduler.type";
    const char *type = json_string_value(lope_tree_get(experiment->document, path));
    *applies = strstr(option->only_for, type) != NULL;
    if (*applies || !given->layer)
        return LOPE_OK;
    const lope_layer *chosen_in = lope_draft_given(draft, path)->layer;
    if (chosen_in && chosen_in > given->layer) {
        *given = (lope_given){0};
        return LOPE_OK;
    }
    const char *other = strchr(option->only_for, ' ');
    return lope_given_fail(given, error, "%s is a parameter of %.*s%s%s, but %s is %s", given->key,
                           (int)strcspn(option->only_for, " "), option->only_for,
                           other ? " and" : "", other ? other : "", path, type);
}

static lope_status find_user_code(lope_draft *draft, lope_experiment *experiment,
                                  lope_error *error) {
    lope_tuning *tuning = &experiment->tuning;
    if (tuning->command && tuning->trainable)
        return lope_given_fail(lope_draft_given(draft, "trainable"), error,
                               "trainable and command are both given; give one or the other");
    if (!tuning->command)
        json_object_del(experiment->document, "command");
    if (!tuning->trainable)
        json_object_del(experiment->document, "trainable");
    tuning->user_code =
        tuning->command ? tuning->command : json_object_get(experiment->document, "trainable");
    return LOPE_OK;
}

static lope_status read_options(lope_draft *draft, lope_experiment *experiment, lope_error *error) {
    lope_option option;
    for (int index = 0; lope_option_at(draft->algorithm, index, &option); index++) {
        lope_given *given = &draft->options[index];
        bool applies = option.type != LOPE_OPTION_IGNORED;
        if (option.only_for)
            LOPE_TRY(check_type(draft, &option, given, experiment, &applies, error));
        if (!applies)
            continue;
        if (given->layer) {
            LOPE_TRY(read_given(draft, &option, given, experiment, error));
            if (!draft->origins)
                LOPE_TRY(lope_note_origin(experiment, option.path, given, error));
        } else {
            LOPE_TRY(option.fallback ? read_default(draft, option, experiment, error)
                                     : refuse_missing(draft, &option, error));
        }
    }
    if (experiment->storage_path && strstr(experiment->storage_path, "://"))
        return lope_refuse_value(lope_draft_given(draft, "storage_path"),
                                 "a folder on this machine", error);
    return find_user_code(draft, experiment, error);
}

// A run that could not read its own experiment.json could not be resumed.
static lope_status check_size(const lope_experiment *experiment, lope_error *error) {
    size_t size = json_dumpb(experiment->document, NULL, 0, JSON_INDENT(4) | JSON_ENSURE_ASCII);
    if (size == 0)
        return lope_out_of_memory(error);
    if (size < LOPE_MAX_FILE_BYTES)
        return LOPE_OK;
    return lope_fail(error, LOPE_INVALID,
                     "the experiment takes %s as indented JSON, but may take at most %s; keep "
                     "large data out of %s",
                     lope_format_size((double)size).text,
                     lope_format_size(LOPE_MAX_FILE_BYTES).text,
                     experiment->tuning.user_code ? "config" : "config.env_config");
}

static lope_status gather_training(lope_experiment *experiment, lope_error *error) {
    lope_training *training = &experiment->training;
    training->options = json_object_get(experiment->document, "config");
    training->env_config = json_object_get(training->options, "env_config");
    training->document = json_object();
    static const char *const keys[] = {"run", "env", "seed", "defaults", "config"};
    for (size_t index = 0; index < LOPE_COUNT(keys); index++) {
        json_t *value = json_object_get(experiment->document, keys[index]);
        if (value && json_object_set(training->document, keys[index], value))
            return lope_out_of_memory(error);
    }
    return lope_check_each_policy(training, error);
}

static lope_status build(lope_draft *draft, const lope_sources *sources,
                         lope_experiment *experiment, lope_error *error) {
    experiment->document = json_object();
    experiment->origins = draft->origins ? json_incref((json_t *)draft->origins) : json_object();
    draft->idle = json_object();
    draft->replacements = json_array();
    if (!experiment->document || !experiment->origins || !draft->idle || !draft->replacements)
        return lope_out_of_memory(error);
    LOPE_TRY(lope_draft_add_layers(draft, sources, error));
    LOPE_TRY(lope_draft_merge(draft, error));
    LOPE_TRY(lope_draft_translate(draft, error));
    lope_draft_forget_stale(draft);
    if (draft->algorithm != LOPE_PROGRAM)
        lope_config_start(draft->algorithm, &experiment->training.config);
    LOPE_TRY(read_options(draft, experiment, error));
    LOPE_TRY(lope_draft_read_stops(draft, experiment, error));
    LOPE_TRY(lope_draft_read_tuning(draft, experiment, error));
    LOPE_TRY(lope_draft_derive(draft, experiment, error));
    if (!draft->origins)
        LOPE_TRY(check_size(experiment, error));
    return json_object_size(experiment->tuning.space.tree) > 0
               ? lope_find_legal_point(draft, experiment, error)
               : gather_training(experiment, error);
}

static lope_status load(const lope_sources *sources, const json_t *origins,
                        const lope_listener *listener, lope_experiment *experiment,
                        lope_error *error) {
    memset(experiment, 0, sizeof *experiment);
    lope_draft *draft = calloc(1, sizeof *draft);
    if (!draft)
        return lope_out_of_memory(error);
    draft->origins = origins;
    lope_status status = build(draft, sources, experiment, error);
    if (status != LOPE_OK)
        lope_experiment_release(experiment);
    else if (listener)
        lope_draft_report(draft, experiment, listener);
    for (size_t index = 0; index < draft->layer_count; index++)
        lope_node_release(&draft->layers[index].document.root);
    for (size_t index = 0; index < LOPE_MAX_OPTIONS; index++)
        json_decref(draft->mappings[index]);
    json_decref(draft->idle);
    json_decref(draft->replacements);
    free(draft->layers);
    free(draft);
    return status;
}

lope_status lope_experiment_load(const lope_sources *sources, const lope_listener *listener,
                                 lope_experiment *experiment, lope_error *error) {
    return load(sources, NULL, listener, experiment, error);
}

lope_status lope_load_trial(const json_t *document, const char *name, const json_t *origins,
                            lope_experiment *trial, lope_error *error) {
    return load(&(lope_sources){.file = name, .json = document}, origins, NULL, trial, error);
}

void lope_experiment_release(lope_experiment *experiment) {
    lope_space_release(&experiment->tuning.space);
    json_decref((json_t *)experiment->tuning.scheduler.mutations);
    lope_training_release(&experiment->training);
    json_decref(experiment->document);
    json_decref(experiment->origins);
    memset(experiment, 0, sizeof *experiment);
}

lope_status lope_experiment_blame(const lope_experiment *experiment, const char *key,
                                  lope_error *error) {
    const char *origin = json_string_value(json_object_get(experiment->origins, key));
    return lope_prefix_error(error, "%s: ", origin ? origin : key);
}
