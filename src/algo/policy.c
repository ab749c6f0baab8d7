#include "algo/policy.h"

// A small gain starts the actor near uniform.
static const float actor_gain = 0.01f, critic_gain = 1.0f;

static void define_network(lope_policy *policy, const lope_model_config *model, const char *name,
                           int roles) {
    const lope_head_part parts[] = {{"policy_head", policy->actor_outputs, actor_gain},
                                    {"value_head", 1, critic_gain}};
    lope_parameters *parameters = &policy->parameters;
    lope_network *network = &policy->networks[policy->network_count++];
    network->roles = roles;
    network->begin = (word)parameters->size;
    lope_mlp_define(&network->mlp, parameters, name, policy->spaces->observation.words, model,
                    parts + (roles == LOPE_CRITIC), roles == (LOPE_ACTOR | LOPE_CRITIC) ? 2 : 1);
    if ((roles & LOPE_ACTOR) && !(policy->spaces->action.choices > 0) && model->free_log_std) {
        word size = (policy->spaces->action.option_total + policy->spaces->action.numbers),
             offset = lope_parameters_extend(parameters, size);
        policy->log_std = (lope_layer){.outputs = size, .weights = offset, .bias = offset};
        lope_parameters_name_vector(parameters, "log_std", "", offset, size,
                                    (float)model->log_std_init);
    }
    network->end = (word)parameters->size;
}

void lope_policy_define(lope_policy *policy, const lope_spaces *spaces, const lope_config *config) {
    const lope_model_config *model = &config->model;
    policy->spaces = spaces;
    policy->stretches_actions = config->normalize_actions;
    policy->filters = config->observation_filter == LOPE_MEAN_STD_FILTER;
    policy->initial_log_std = (float)model->log_std_init;
    policy->actor_outputs = (spaces->action.option_total + spaces->action.numbers) *
                            ((spaces->action.choices > 0) || model->free_log_std ? 1 : 2);
    if (model->vf_share_layers) {
        define_network(policy, model, "shared", LOPE_ACTOR | LOPE_CRITIC);
    } else {
        define_network(policy, model, "policy", LOPE_ACTOR);
        define_network(policy, model, "value", LOPE_CRITIC);
    }
}

void lope_policy_attach(lope_policy *policy, lope_device *device, lope_state *state) {
    lope_parameters *parameters = &policy->parameters;
    parameters->values = lope_device_reserve(device, parameters->size);
    lope_parameters_register(parameters, parameters->values, LOPE_POLICY_NAME "/model", state);
    if (!(policy->spaces->action.choices > 0))
        policy->action_bounds =
            lope_device_reserve(device, (size_t)4 * (policy->spaces->action.option_total +
                                                     policy->spaces->action.numbers));
    if (policy->filters) {
        policy->filter = lope_moments_reserve(device, policy->spaces->observation.words, true);
        policy->filter_health = lope_moments_reserve(device, 1, false);
        lope_moments_register(&policy->filter, LOPE_POLICY_NAME "/observation_filter", state);
    }
}

static lope_status write_action_bounds(const lope_policy *policy, lope_device *device,
                                       lope_error *error) {
    for (word i = 0; i < (policy->spaces->action.option_total + policy->spaces->action.numbers);
         i++) {
        float low = policy->spaces->action.low[i], high = policy->spaces->action.high[i];
        bool stretches = policy->stretches_actions && isfinite(high - low);
        const float bounds[4] = {stretches ? (high - low) / 2 : 1,
                                 stretches ? low + (high - low) / 2 : 0, low, high};
        LOPE_TRY(lope_device_write(device, policy->action_bounds + 4 * i, bounds, 4, error));
    }
    return LOPE_OK;
}

lope_status lope_policy_initialise(const lope_policy *policy, lope_device *device,
                                   lope_error *error) {
    LOPE_TRY(lope_device_commit(device, error));
    if (policy->filters)
        LOPE_TRY(lope_moments_initialise(&policy->filter, device, error));
    return (policy->spaces->action.choices > 0) ? LOPE_OK
                                                : write_action_bounds(policy, device, error);
}

lope_status lope_policy_draw_weights(const lope_policy *policy, lope_device *device, lope_key key,
                                     lope_error *error) {
    LOPE_TRY(lope_parameters_initialise(&policy->parameters, device, key, error));

    word means = (policy->spaces->action.option_total +
                  policy->spaces->action.numbers); // any other outputs are log standard deviations
    lope_address bias = policy->parameters.values + policy->networks[0].mlp.head.bias;
    return lope_device_fill(device, bias + means, policy->initial_log_std,
                            policy->actor_outputs - means, error);
}

void lope_policy_release(lope_policy *policy) {
    lope_parameters_release(&policy->parameters);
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

static void record_observation(const lope_policy *policy, lope_program *program, lope_source source,
                               lope_forward *forward) {
    word size = policy->spaces->observation.words, stride = lope_row_stride(size);
    forward->layers.x[0] = lope_program_scratch(program, stride);
    LOPE_ADD_OP(program, LOPE_OP_OBSERVE, observe,
                {.observations = source.observations,
                 .size = size,
                 .samples = source.samples,
                 .moments = policy->filters ? policy->filter.address : LOPE_NONE,
                 .archive = source.archive,
                 .copies = source.copies,
                 .x = forward->layers.x[0],
                 .x_stride = stride,
                 .padded_size = forward->network->mlp.depth == 0 ? stride : size});
}

// The actor's columns, given where the head's begin and those of a free log standard deviation.
static lope_distribution distribution_at(const lope_policy *policy, lope_column head,
                                         lope_column free_log_std) {
    lope_distribution distribution = {
        (policy->spaces->action.option_total + policy->spaces->action.numbers), head, LOPE_NONE};
    if (!(policy->spaces->action.choices > 0))
        distribution.log_std = policy->log_std.outputs ? free_log_std : head + distribution.size;
    return distribution;
}

static void record_forward(const lope_policy *policy, lope_program *program, int roles,
                           lope_source source, bool for_backward, lope_forward *forward) {
    const lope_mlp *mlp = &forward->network->mlp;
    record_observation(policy, program, source, forward);
    lope_mlp_record_hidden(mlp, &policy->parameters, program, for_backward, &forward->layers);

    // The critic's output is the head's last.
    word outputs = (roles & LOPE_ACTOR ? policy->actor_outputs : 0) + (roles & LOPE_CRITIC ? 1 : 0);
    lope_column head =
        lope_head_record(&mlp->head, &policy->parameters, program, forward->layers.x[mlp->depth],
                         roles & LOPE_ACTOR ? 0 : mlp->head.outputs - 1, outputs);
    lope_column log_std = LOPE_NONE;
    word free_outputs = roles & LOPE_ACTOR ? policy->log_std.outputs : 0;
    if (free_outputs)
        log_std =
            lope_head_record(&policy->log_std, &policy->parameters, program, 0, 0, free_outputs);
    forward->distribution = distribution_at(policy, head, log_std);
    forward->value = head + outputs - 1;
    if (for_backward) {
        lope_column gradient = lope_program_scratch(program, outputs + free_outputs);
        forward->distribution_gradient = distribution_at(policy, gradient, gradient + outputs);
        forward->value_gradient = gradient + outputs - 1;
    }
}

void lope_policy_record(const lope_policy *policy, lope_program *program, int role,
                        lope_source source, lope_forward *forward) {
    forward->network = &policy->networks[role == LOPE_ACTOR ? 0 : policy->network_count - 1];
    record_forward(policy, program, role, source, false, forward);
}

void lope_policy_record_training(const lope_policy *policy, lope_program *program, int network,
                                 lope_source source, lope_forward *forward) {
    forward->network = &policy->networks[network];
    record_forward(policy, program, forward->network->roles, source, true, forward);
}

void lope_policy_record_backward(const lope_policy *policy, lope_program *program,
                                 const lope_forward *forward, lope_address gradient) {
    const lope_network *network = forward->network;
    lope_program_differentiates(program, gradient + network->begin, network->end - network->begin);
    if ((network->roles & LOPE_ACTOR) && policy->log_std.outputs)
        lope_constant_record_backward(&policy->log_std, &policy->parameters, program,
                                      forward->distribution_gradient.log_std, gradient);
    lope_mlp_record_backward(&network->mlp, &policy->parameters, program, &forward->layers,
                             forward->distribution_gradient.centre, gradient);
}
