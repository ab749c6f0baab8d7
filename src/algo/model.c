#include "algo/model.h"

#include "algo/architecture.h"
#include "algo/streams.h"
#include "algo/transfer.h"
#include "compute/choice.h"
#include "config/show.h"

#include <stdlib.h>

enum {
    PROBES = 48,
    PROBE_STEPS = 4, // that a model with a state takes them in, from zeros
    LONGEST_NAME = 160
};

// Of the largest output of a probe, or of 1. Rounding differs by about 1e-6.
static const float tolerance = 2e-4f;

// Numbers at scales from 0.1 to 10, so that they reach both sides of each bend.
static void draw_probe(const lope_row_layout *layout, word probe, float *row) {
    lope_key key = {probe, 0};
    for (word i = 0; i < layout->words; i++) {
        word bits = random_key(key, i, 0).low;
        if (i < layout->numbers)
            row[i] = random_normal(key, 1, i) * powf(10, (float)(probe % 3) - 1);
        else if (i - layout->numbers < layout->choices)
            row[i] = (float)(bits % layout->options[i - layout->numbers]);
        else
            memcpy(&row[i], &bits, sizeof bits);
    }
}

static void keep_columns(lope_program *program, lope_column first, word count, lope_address *to) {
    for (word i = 0; i < count; i++, *to += PROBES)
        LOPE_ADD_OP(program, LOPE_OP_KEEP, keep, {first + i, LOPE_NONE, *to});
}

// `outputs` is [distribution and value][PROBES].
static lope_status run_probes(lope_policy *policy, lope_program *program, const float *probes,
                              float *outputs, lope_error *error) {
    lope_device *device = program->device;
    size_t words = (size_t)PROBES * policy->spaces->observation.words;
    size_t results = (size_t)PROBES * (lope_output_width(policy->spaces, policy->form) + 1);
    lope_address observations = lope_device_reserve(device, words);
    lope_address kept = lope_device_reserve(device, results), next = kept;
    size_t zeros = (size_t)PROBES * (policy->state_words + 1);
    lope_source source = lope_plain_source(observations, lope_device_reserve(device, zeros));
    source.sequence = PROBE_STEPS;
    source.next = source.states; // LOPE_NEXT_SAMPLE throughout
    LOPE_TRY(lope_policy_initialise(policy, device, error));
    LOPE_TRY(lope_policy_draw_weights(policy, device, (lope_key){0}, error));
    LOPE_TRY(lope_device_write(device, observations, probes, words, error));
    LOPE_TRY(lope_device_fill(device, source.states, 0, zeros, error));
    lope_forward forward;
    lope_program_pass(program, PROBES);
    lope_policy_record(policy, program, LOPE_ACTOR | LOPE_CRITIC, source, &forward);
    lope_distribution at = forward.distribution;
    keep_columns(program, at.logits, at.options + at.numbers, &next);
    keep_columns(program, at.log_stds, at.log_stds == LOPE_NONE ? 0 : at.numbers, &next);
    keep_columns(program, forward.value, forward.value != LOPE_NONE, &next);
    LOPE_TRY(lope_program_run(program, 0, 1, error));
    return lope_device_read(device, kept, outputs, results, error);
}

// As lope_policy_define would have it, on one thread of the CPU.
static lope_status probe(const lope_spaces *spaces, const lope_config *config, json_t *graph,
                         lope_custom_model *custom, const float *probes, float *outputs,
                         lope_error *error) {
    static const lope_spaces unmasked = {0};
    lope_policy policy = {.spaces = spaces, .own_spaces = &unmasked};
    lope_state unsaved = {0};
    lope_program program = {0};
    lope_status status = lope_policy_define(&policy, config, graph, custom, error);
    if (status == LOPE_OK)
        status = lope_device_open(&(lope_hardware){.kind = LOPE_DEVICE_CPU, .threads = 1},
                                  (lope_workload){0}, &program.device, error);
    if (status == LOPE_OK) {
        lope_policy_attach(&policy, program.device, &unsaved);
        status = run_probes(&policy, &program, probes, outputs, error);
    }
    lope_program_release(&program);
    lope_state_release(&unsaved);
    lope_policy_release(&policy);
    lope_device_close(program.device);
    return status;
}

static lope_status compare(const float *own, const float *hosts, size_t width, lope_error *error) {
    for (size_t probe = 0; probe < PROBES; probe++) {
        float largest = 1;
        for (size_t i = probe; i < width * PROBES; i += PROBES)
            largest = fmaxf(largest, fabsf(hosts[i]));
        for (size_t i = probe; i < width * PROBES; i += PROBES)
            if (!(fabsf(own[i] - hosts[i]) <= tolerance * largest))
                return lope_fail(error, LOPE_INVALID, "its conversion gave %g where it gives %g",
                                 own[i], hosts[i]);
    }
    return LOPE_OK;
}

// Sets `objection` unless lope computes from the graph what the host computes from the model.
static lope_status check_conversion(const lope_spaces *spaces, const lope_config *config,
                                    json_t *graph, lope_custom_model *custom, lope_error *objection,
                                    lope_error *error) {
    size_t words = spaces->observation.words, width = lope_output_width(spaces, config->form) + 1;
    float *probes = calloc(PROBES * (words + 2 * width), sizeof(float));
    if (!probes)
        return lope_out_of_memory(error);
    float *hosts = probes + PROBES * words, *own = hosts + PROBES * width;
    for (word i = 0; i < PROBES; i++)
        draw_probe(&spaces->observation, i, probes + i * words);
    lope_status status = probe(spaces, config, NULL, custom, probes, hosts, error);
    if (status == LOPE_OK &&
        probe(spaces, config, graph, custom, probes, own, objection) == LOPE_OK)
        compare(own, hosts, width, objection);
    free(probes);
    return status;
}

static word log_stds_of(const lope_spaces *spaces, lope_policy_form form) {
    return form == LOPE_DETERMINISTIC ? 0 : spaces->action.numbers;
}

static lope_status check_custom(const lope_custom_model *custom, const lope_spaces *spaces,
                                lope_policy_form form, lope_error *error) {
    size_t all = lope_output_width(spaces, form);
    if (custom->outputs != all && custom->outputs != all - log_stds_of(spaces, form))
        return lope_fail(error, LOPE_INVALID,
                         "the model gives %zu outputs, and the action space needs %zu",
                         custom->outputs, all);
    for (size_t i = 0; i < custom->tensor_count; i++) {
        const char *name = custom->tensors[i].name;
        if (strlen(name) > LONGEST_NAME)
            return lope_fail(error, LOPE_INVALID, "the model's %s has a name of more than %d bytes",
                             lope_show_text(name).text, LONGEST_NAME);
        if (custom->outputs < all && strcmp(name, "log_std") == 0)
            return lope_fail(error, LOPE_INVALID,
                             "the model has a log_std of its own, but its outputs are only the "
                             "means: put the log standard deviations after them");
    }
    return LOPE_OK;
}

static lope_status ask_host(const lope_policy *policy, const lope_training *training,
                            const lope_host *host, lope_custom_model **custom, char *note,
                            lope_error *error) {
    const lope_spaces *spaces = policy->spaces;
    const lope_hardware *hardware = &training->config.hardware;
    if (!host->models)
        return lope_fail(error, LOPE_INVALID,
                         "the custom model %s runs in Python: use the lope command that pip "
                         "installs",
                         lope_show_text(training->config.model.custom_model).text);
    char device[sizeof hardware->selector + 8] = "cpu";
    if (hardware->kind == LOPE_DEVICE_CUDA || hardware->kind == LOPE_DEVICE_ANY_GPU)
        lope_format(device, sizeof device, "cuda:%s",
                    *hardware->selector ? hardware->selector : "0");
    lope_key key = lope_stream(training->seed ^ training->seed_mask, LOPE_FOR_WEIGHTS, 0);
    for (const char *letter = policy->name; *letter; letter++)
        key = random_key(key, (unsigned char)*letter, 0);
    json_t *both = lope_spaces_json(spaces);
    lope_model_request request = {.options = training->options,
                                  .spaces = both,
                                  .features = lope_row_features(&spaces->observation),
                                  .outputs = lope_output_width(spaces, training->config.form),
                                  .numbers = log_stds_of(spaces, training->config.form),
                                  .needs_value = training->config.form == LOPE_STOCHASTIC,
                                  .seed = ((uint64_t)key.high << 32 | key.low) >> 1,
                                  .device = hardware->kind == LOPE_DEVICE_AUTO ? NULL : device};
    lope_status status = both ? host->models->create(host->context, &request, custom, note, error)
                              : lope_out_of_memory(error);
    json_decref(both);
    return status;
}

static lope_status create_custom(lope_policy *policy, const lope_training *training,
                                 const lope_listener *listener, lope_error *error) {
    const lope_config *config = &training->config;
    const lope_spaces *spaces = policy->spaces;
    char note[400] = "";
    LOPE_TRY(ask_host(policy, training, lope_host_of(listener), &policy->custom, note, error));
    lope_custom_model *custom = policy->custom;
    LOPE_TRY(check_custom(custom, spaces, config->form, error));
    json_t *graph = json_deep_copy(custom->graph);
    lope_error objection = {0};
    lope_status status = LOPE_OK;
    if (custom->graph && (!graph || (custom->outputs < lope_output_width(spaces, config->form) &&
                                     !lope_add_free_log_std(graph, &config->model, spaces))))
        status = lope_out_of_memory(error);
    else if (graph)
        status = check_conversion(spaces, config, graph, custom, &objection, error);
    if (status == LOPE_OK)
        status = lope_policy_define(policy, config, objection.status ? NULL : graph, custom, error);
    json_decref(graph);
    if (status == LOPE_OK && objection.status)
        lope_say(listener, LOPE_NOTE, "the model %s runs in PyTorch: %s",
                 lope_show_text(config->model.custom_model).text, objection.message);
    else if (status == LOPE_OK)
        lope_say(listener, LOPE_NOTE, "%s", note);
    if (status == LOPE_OK && lope_design_of(policy, config).has_value && !custom->has_value)
        lope_say(
            listener, LOPE_NOTE,
            "the model %s gives no state value, so its outputs are Q-values and dueling is off",
            lope_show_text(config->model.custom_model).text);
    return status;
}

static lope_status check_actions(const lope_row_layout *action, const lope_training *training,
                                 lope_error *error) {
    lope_policy_form form = training->config.form;
    if (form == LOPE_GREEDY && action->numbers > 0)
        return lope_fail(error, LOPE_INVALID,
                         "%s takes the best of a finite set of actions, and the action space has a "
                         "Box: use SAC, TD3 or PPO",
                         training->run);
    if (form == LOPE_DETERMINISTIC && action->choices > 0)
        return lope_fail(error, LOPE_INVALID,
                         "%s follows its critic's gradient by the action, and a discrete action "
                         "has none: use SAC, DQN or PPO",
                         training->run);
    for (word i = 0; form != LOPE_STOCHASTIC && i < action->numbers; i++)
        if (!isfinite(action->high[i] - action->low[i]))
            return lope_fail(error, LOPE_INVALID,
                             "%s squashes actions into their bounds, and number %u of the action "
                             "is unbounded: give the Box finite bounds, or use PPO",
                             training->run, i);
    return LOPE_OK;
}

lope_status lope_model_create(lope_policy *policy, const lope_training *training,
                              const lope_snapshot *stored, const lope_listener *listener,
                              lope_error *error) {
    const lope_config *config = &training->config;
    LOPE_TRY(check_actions(&policy->spaces->action, training, error));
    bool is_custom = config->model.custom_model != NULL;
    json_t *graphs = NULL;
    if (is_custom && stored)
        LOPE_TRY(lope_snapshot_read(stored, LOPE_GRAPHS_KEY, &graphs, error));
    json_t *graph = json_incref(json_object_get(graphs, policy->name));
    json_decref(graphs);
    if (is_custom && !graph)
        return create_custom(policy, training, listener, error);
    lope_summary summary = {""};
    if (!graph)
        LOPE_TRY(lope_architecture(lope_design_of(policy, config), &graph, &summary, error));
    lope_status status = lope_policy_define(policy, config, graph, NULL, error);
    json_decref(graph);
    bool is_named = strcmp(policy->name, LOPE_POLICY_NAME) != 0;
    const char *warning = is_custom ? NULL : lope_design_warning(lope_design_of(policy, config));
    if (status == LOPE_OK && warning && !stored)
        lope_say(listener, LOPE_WARNING, "%s%s%s", is_named ? policy->name : "",
                 is_named ? "'s " : "", warning);
    if (status == LOPE_OK && *summary.text && !stored)
        lope_say(listener, LOPE_NOTE, "the model%s%s: %s", is_named ? " of " : "",
                 is_named ? policy->name : "", summary.text);
    return status;
}

static bool have_same_tensors(const lope_custom_model *first, const lope_custom_model *second) {
    bool same = first->tensor_count == second->tensor_count && first->outputs == second->outputs &&
                first->state_words == second->state_words;
    for (size_t i = 0; same && i < first->tensor_count; i++) {
        const lope_custom_tensor *one = &first->tensors[i], *other = &second->tensors[i];
        same = one->dtype == other->dtype && !one->gradient == !other->gradient &&
               lope_shape_elements(one->shape) == lope_shape_elements(other->shape);
    }
    return same;
}

lope_status lope_model_rebuild(lope_policy *policy, json_t *graph, const lope_training *training,
                               const lope_listener *listener, lope_error *error) {
    char note[400];
    if (!graph)
        LOPE_TRY(ask_host(policy, training, lope_host_of(listener), &policy->custom, note, error));
    return lope_policy_define(policy, &training->config, graph, policy->custom, error);
}

lope_status lope_model_mirror(lope_policy *policy, const lope_policy *original,
                              const lope_training *training, const lope_listener *listener,
                              lope_error *error) {
    memcpy(policy->name, original->name, sizeof policy->name);
    policy->spaces = original->spaces;
    policy->own_spaces = original->own_spaces;
    LOPE_TRY(lope_model_rebuild(policy, original->foreign ? NULL : original->graph.description,
                                training, listener, error));
    if (original->foreign && !have_same_tensors(policy->custom, original->custom))
        return lope_fail(error, LOPE_INVALID,
                         "each runner builds the model %s for itself, and it has other tensors "
                         "each time",
                         lope_show_text(training->config.model.custom_model).text);
    return LOPE_OK;
}

void lope_model_release(lope_policy *policy) {
    lope_custom_model *custom = policy->custom;
    lope_policy_release(policy);
    if (custom)
        custom->destroy(custom);
}

lope_status lope_model_load(const lope_policy *policy, lope_device *device, const lope_state *state,
                            const lope_snapshot *snapshot, lope_error *error) {
    if (state->out_of_memory)
        return lope_out_of_memory(error);
    LOPE_TRY(lope_policy_initialise(policy, device, error));
    // A stored graph has no place for its model's buffers, and no need of them.
    bool is_graph_alone = !policy->custom && json_object_get(snapshot->metadata, LOPE_GRAPHS_KEY);
    lope_state own = {.entries = state->entries + policy->first_entry,
                      .count = policy->entry_count};
    lope_state_name owned = lope_policy_part(policy, "model/");
    return lope_restore_state(device, &own, snapshot, false, is_graph_alone ? NULL : owned.text,
                              error);
}
