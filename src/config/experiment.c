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

static lope_status read_given(const lope_option *option, const lope_given *given,
                              lope_experiment *experiment, lope_error *error) {
    json_t *value = NULL;
    LOPE_TRY(lope_refuse_search(given, error));
    if (lope_option_read(option, given->node, experiment, &value) == LOPE_INVALID)
        return lope_refuse_value(given, lope_option_allowed(option).text, error);
    return lope_tree_put(experiment->document, option->path, value, error);
}

static lope_status read_default(const lope_option *option, lope_experiment *experiment,
                                lope_error *error) {
    lope_layer layer = {.document.name = "lope's defaults"};
    lope_status status = lope_document_parse_yaml(&layer.document, option->fallback,
                                                  strlen(option->fallback), error);
    lope_given given = {.node = layer.document.root, .layer = &layer};
    lope_format(given.key, sizeof given.key, "%s", option->path);
    if (status == LOPE_OK)
        status = read_given(option, &given, experiment, error);
    lope_node_release(&layer.document.root);
    return status;
}

static lope_status read_options(const lope_draft *draft, lope_experiment *experiment,
                                lope_error *error) {
    lope_option option;
    for (int index = 0; lope_option_at(draft->algorithm, index, &option); index++) {
        const lope_given *given = &draft->options[index];
        if (option.type == LOPE_OPTION_IGNORED)
            continue;
        if (given->layer) {
            LOPE_TRY(read_given(&option, given, experiment, error));
            LOPE_TRY(lope_note_origin(experiment, option.path, given, error));
        } else {
            LOPE_TRY(option.fallback ? read_default(&option, experiment, error)
                                     : refuse_missing(draft, &option, error));
        }
    }
    return LOPE_OK;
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
                     "large data out of config.env_config",
                     lope_format_size((double)size).text,
                     lope_format_size(LOPE_MAX_FILE_BYTES).text);
}

static lope_status build(lope_draft *draft, const lope_sources *sources,
                         lope_experiment *experiment, lope_error *error) {
    json_t *document = experiment->document = json_object();
    experiment->origins = json_object();
    if (!document || !experiment->origins)
        return lope_out_of_memory(error);
    LOPE_TRY(lope_draft_add_layers(draft, sources, error));
    LOPE_TRY(lope_draft_merge(draft, error));
    lope_draft_forget_stale(draft);
    LOPE_TRY(read_options(draft, experiment, error));
    LOPE_TRY(lope_draft_read_stops(draft, experiment, error));
    LOPE_TRY(lope_draft_derive(draft, experiment, error));
    LOPE_TRY(check_size(experiment, error));

    lope_training *training = &experiment->training;
    training->options = json_object_get(document, "config");
    training->env_config = json_object_get(training->options, "env_config");
    training->document = json_object();
    static const char *const keys[] = {"run", "env", "seed", "config"};
    for (size_t index = 0; index < LOPE_COUNT(keys); index++)
        if (json_object_set(training->document, keys[index],
                            json_object_get(document, keys[index])))
            return lope_out_of_memory(error);
    return LOPE_OK;
}

static void report_no_effect(const lope_listener *listener, const lope_given *given,
                             const char *reason) {
    if (given->layer)
        lope_say(listener, LOPE_WARNING, "%s: %s has no effect. %s",
                 lope_document_place(&given->layer->document, given->node.line).text, given->key,
                 reason);
}

// RLlib's KL penalty is on by default, so its files give the weight alone.
static void report_idle_kl(const lope_draft *draft, const lope_config *config,
                           const lope_listener *listener) {
    static const char *const paths[] = {"config.kl_coeff", "config.kl_target"};
    if (config->use_kl_loss || config->kl_coeff == 0)
        return;
    for (size_t index = 0; index < LOPE_COUNT(paths); index++) {
        int number = lope_option_find(draft->algorithm, paths[index], &(lope_option){0});
        if (number >= 0 && draft->options[number].layer && !draft->options[number].layer->stored)
            report_no_effect(listener, &draft->options[number],
                             "The KL penalty needs config.use_kl_loss: true.");
    }
}

static void report(const lope_draft *draft, const lope_experiment *experiment,
                   const lope_listener *listener) {
    lope_option option;
    for (int index = 0; lope_option_at(draft->algorithm, index, &option); index++)
        if (option.type == LOPE_OPTION_IGNORED)
            report_no_effect(listener, &draft->options[index], option.help);
    report_idle_kl(draft, &experiment->training.config, listener);
    char reason[256];
    lope_format(reason, sizeof reason, "\"%s\" takes precedence; --device overrides both.",
                experiment->training.config.hardware.asked_by);
    report_no_effect(listener, &draft->overruled, reason);
}

lope_status lope_experiment_load(const lope_sources *sources, const lope_listener *listener,
                                 lope_experiment *experiment, lope_error *error) {
    memset(experiment, 0, sizeof *experiment);
    lope_draft *draft = calloc(1, sizeof *draft);
    if (!draft)
        return lope_out_of_memory(error);
    lope_status status = build(draft, sources, experiment, error);
    if (status == LOPE_OK)
        report(draft, experiment, listener);
    else
        lope_experiment_release(experiment);
    for (size_t index = 0; index < draft->layer_count; index++)
        lope_node_release(&draft->layers[index].document.root);
    for (size_t index = 0; index < LOPE_MAX_OPTIONS; index++)
        json_decref(draft->mappings[index]);
    free(draft->layers);
    free(draft);
    return status;
}

void lope_experiment_release(lope_experiment *experiment) {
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
