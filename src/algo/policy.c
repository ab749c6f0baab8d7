#include "algo/policy.h"

#include "algo/exploration.h"

static lope_graph *graph_of(const lope_policy *policy) {
    return policy->foreign ? lope_foreign_features(policy->foreign) : (lope_graph *)&policy->graph;
}

static lope_status define_graph(lope_policy *policy, json_t *description, lope_error *error) {
    lope_graph *graph = &policy->graph;
    const lope_spaces *spaces = policy->spaces;
    LOPE_TRY(
        lope_graph_define(graph, description, &spaces->observation, &policy->parameters, error));
    word outputs = lope_output_width(spaces, policy->form);
    if (graph->value_width > 1 || (graph->value_width == 0 && policy->form == LOPE_STOCHASTIC))
        return lope_fail(error, LOPE_INVALID, "the model's value is %u numbers, not one",
                         graph->value_width);
    if (graph->policy_width + graph->log_std_width != outputs ||
        (graph->log_std_width && graph->log_std_width != spaces->action.numbers))
        return lope_fail(error, LOPE_INVALID,
                         "the model gives %u outputs, and the action space needs %u",
                         graph->policy_width + graph->log_std_width, outputs);
    memcpy(policy->networks, graph->networks, sizeof policy->networks);
    policy->network_count = graph->network_count;
    policy->state_words = graph->state_words;
    policy->roles_with_state = graph->roles_with_state;
    policy->unrolls = graph->unrolls;
    return LOPE_OK;
}

lope_status lope_policy_define(lope_policy *policy, const lope_config *config, json_t *graph,
                               lope_custom_model *custom, lope_error *error) {
    const lope_spaces *spaces = policy->spaces;
    policy->custom = custom;
    policy->form = config->form;
    policy->exploration = &config->exploration;
    policy->stretches_actions = config->normalize_actions || config->form != LOPE_STOCHASTIC;
    policy->filters =
        config->observation_filter == LOPE_MEAN_STD_FILTER && spaces->observation.numbers > 0;
    if (graph) {
        LOPE_TRY(define_graph(policy, graph, error));
    } else {
        LOPE_TRY(lope_foreign_create(
            custom, &spaces->observation,
            lope_output_width(spaces, policy->form) - (word)custom->outputs,
            (float)config->model.log_std_init, &policy->parameters, &policy->foreign, error));
        policy->networks[policy->network_count++] =
            (lope_network){LOPE_ACTOR | LOPE_CRITIC, 0, (word)policy->parameters.size};
        policy->state_words = (word)custom->state_words;
        policy->unrolls = custom->state_words > 0;
        policy->roles_with_state = policy->unrolls ? LOPE_ACTOR | LOPE_CRITIC : 0;
    }
    if (policy->parameters.size == 0)
        return lope_fail(error, LOPE_INVALID, "the model has no parameters to learn");
    return LOPE_OK;
}

lope_state_name lope_policy_part(const lope_policy *policy, const char *part) {
    lope_state_name name;
    lope_format(name.text, sizeof name.text, "%s/%s", policy->name, part);
    return name;
}

double lope_policy_products(const lope_policy *policy) {
    return fmax((double)policy->parameters.size, policy->graph.products);
}

void lope_policy_attach(lope_policy *policy, lope_device *device, lope_state *state) {
    const lope_spaces *spaces = policy->spaces;
    lope_parameters *parameters = &policy->parameters;
    policy->first_entry = state->count;
    parameters->values = lope_device_reserve(device, parameters->size);
    lope_parameters_register(parameters, parameters->values, lope_policy_part(policy, "model").text,
                             state);
    for (size_t i = 0; policy->custom && i < policy->custom->tensor_count; i++) {
        const lope_custom_tensor *tensor = &policy->custom->tensors[i];
        if (!tensor->gradient)
            lope_state_add(state,
                           (lope_state_entry){.dtype = tensor->dtype,
                                              .shape = tensor->shape,
                                              .scope = LOPE_PER_LEARNER,
                                              .host = tensor->values,
                                              .may_be_infinite = true,
                                              .changed = &parameters->changed},
                           "%s/model/%s", policy->name, tensor->name);
    }
    policy->action_bounds = lope_device_reserve(device, (size_t)4 * spaces->action.numbers);
    policy->action_options = spaces->action.choices > 1
                                 ? lope_device_reserve(device, spaces->action.choices)
                                 : LOPE_NONE;
    if (policy->form != LOPE_STOCHASTIC)
        policy->exploring = lope_device_reserve(device, LOPE_EXPLORE_WORDS);
    if (policy->filters) {
        policy->filter = lope_moments_reserve(device, spaces->observation.numbers, true);
        policy->filter.stride = spaces->observation.words;
        policy->filter_health = lope_moments_reserve(device, 1, false);
        lope_moments_register(&policy->filter, lope_policy_part(policy, "observation_filter").text,
                              state);
    }
    policy->entry_count = state->count - policy->first_entry;
    lope_graph_attach(graph_of(policy), device,
                      policy->filters ? policy->filter.address : LOPE_NONE);
}

lope_status lope_policy_initialise(const lope_policy *policy, lope_device *device,
                                   lope_error *error) {
    const lope_row_layout *action = &policy->spaces->action;
    LOPE_TRY(lope_device_commit(device, error));
    if (policy->filters)
        LOPE_TRY(lope_moments_initialise(&policy->filter, device, error));
    for (word i = 0; i < action->numbers; i++) {
        float low = action->low[i], high = action->high[i];
        bool stretches = policy->stretches_actions && isfinite(high - low);
        const float bounds[4] = {stretches ? (high - low) / 2 : 1,
                                 stretches ? low + (high - low) / 2 : 0, low, high};
        LOPE_TRY(lope_device_write(device, policy->action_bounds + 4 * i, bounds, 4, error));
    }
    if (policy->action_options != LOPE_NONE)
        LOPE_TRY(lope_device_write(device, policy->action_options, action->options, action->choices,
                                   error));
    LOPE_TRY(lope_explore_at(policy, device, (lope_exploring){.steps = INFINITY}, error));
    return lope_graph_initialise(graph_of(policy), device, error);
}

lope_status lope_policy_draw_weights(lope_policy *policy, lope_device *device, lope_key key,
                                     lope_error *error) {
    lope_parameters *parameters = &policy->parameters;
    if (!policy->custom)
        return lope_parameters_initialise(parameters, device, key, error);
    size_t given = 0;
    for (size_t i = 0; i < policy->custom->tensor_count; i++) {
        const lope_custom_tensor *tensor = &policy->custom->tensors[i];
        if (tensor->gradient)
            LOPE_TRY(lope_parameters_set(parameters, device, tensor->name, tensor->shape,
                                         tensor->values, error));
        given += tensor->gradient != NULL;
    }
    size_t own = policy->custom->outputs < lope_output_width(policy->spaces, policy->form);
    if (given + own != parameters->count)
        return lope_fail(error, LOPE_INVALID, "the graph has parameters that the model lacks");
    return own ? lope_parameters_initialise_one(parameters, device, "log_std", key, error)
               : LOPE_OK;
}

void lope_policy_release(lope_policy *policy) {
    lope_foreign_destroy(policy->foreign);
    lope_graph_release(&policy->graph);
    lope_parameters_release(&policy->parameters);
    *policy = (lope_policy){0};
}

void lope_policy_record_filter(const lope_policy *policy, lope_program *program,
                               lope_address observations, lope_selection samples) {
    if (!policy->filters)
        return;
    lope_moments_record(program, &policy->filter, &observations, 1, samples);
    lope_address variances = lope_moment_at(&policy->filter, LOPE_MOMENT_VARIANCE, 0);
    lope_moments_record(program, &policy->filter_health, &variances, 1,
                        (lope_selection){LOPE_NONE, policy->filter.columns});
}

static lope_distribution distribution_at(const lope_policy *policy, lope_outputs outputs) {
    const lope_row_layout *action = &policy->spaces->action;
    lope_column means = outputs.policy + action->option_total;
    lope_column log_stds = outputs.log_std == LOPE_NONE ? means + action->numbers : outputs.log_std;
    return (lope_distribution){.choices = action->choices,
                               .options = action->option_total,
                               .numbers = action->numbers,
                               .option_counts = policy->action_options,
                               .logits = outputs.policy,
                               .means = means,
                               .log_stds =
                                   policy->form == LOPE_DETERMINISTIC ? LOPE_NONE : log_stds};
}

static void record_mask(const lope_policy *policy, lope_program *program, lope_source source,
                        lope_column logits) {
    const lope_row_layout *layout = &policy->spaces->observation;
    const lope_leaf *leaf = layout->leaves + policy->own_spaces->first_mask;
    for (const lope_leaf *end = leaf + policy->own_spaces->mask_count; leaf < end; leaf++) {
        LOPE_ADD_OP(program, LOPE_OP_MASK, mask,
                    {logits, leaf->elements, leaf->kind, source.observations, layout->words,
                     leaf->offset, source.samples});
        logits += leaf->elements;
    }
}

static void record_forward(const lope_policy *policy, lope_program *program, int roles,
                           lope_source source, lope_outputs *gradients, lope_forward *forward) {
    lope_outputs outputs =
        policy->foreign ? lope_foreign_record(policy->foreign, program, source, gradients)
                        : lope_graph_record(&policy->graph, program, roles, source, gradients);
    if (roles & LOPE_ACTOR)
        record_mask(policy, program, source, outputs.policy);
    forward->roles = roles;
    forward->distribution = distribution_at(policy, outputs);
    forward->value = outputs.value;
}

void lope_policy_record(const lope_policy *policy, lope_program *program, int roles,
                        lope_source source, lope_forward *forward) {
    record_forward(policy, program, roles, source, NULL, forward);
}

static lope_network network_of(const lope_policy *policy, int network) {
    return network == LOPE_ALL_NETWORKS
               ? (lope_network){LOPE_ACTOR | LOPE_CRITIC, 0, (word)policy->parameters.size}
               : policy->networks[network];
}

void lope_policy_record_training(const lope_policy *policy, lope_program *program, int network,
                                 lope_source source, lope_forward *forward) {
    record_forward(policy, program, network_of(policy, network).roles, source, &forward->gradients,
                   forward);
    forward->distribution_gradient = distribution_at(policy, forward->gradients);
}

void lope_policy_record_backward(const lope_policy *policy, lope_program *program, int network,
                                 const lope_forward *forward, lope_address gradient) {
    lope_network part = network_of(policy, network);
    if (policy->foreign)
        lope_foreign_record_backward(policy->foreign, program, forward->gradients, gradient);
    else
        lope_graph_record_backward(&policy->graph, program, part.roles, gradient);
    lope_program_differentiates(program, gradient + part.begin, part.end - part.begin);
}

void lope_record_no_value_loss(lope_program *program, const lope_forward *forward) {
    if (forward->gradients.value != LOPE_NONE)
        LOPE_ADD_OP(program, LOPE_OP_MOVE, move,
                    {.span = 1,
                     .to = {.storage = LOPE_IN_COLUMNS, .start = forward->gradients.value},
                     .activation = LOPE_LINEAR,
                     .kept = LOPE_NONE});
}
