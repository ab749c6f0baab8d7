#include "algo/critics.h"

#include "algo/architecture.h"
#include "algo/streams.h"

// In the graph, the twin has the place of a value.
enum {
    FIRST = LOPE_ACTOR,
    TWIN = LOPE_CRITIC
};

static const lope_row_layout *action_of(const lope_critics *self) {
    return &self->base->policy->spaces->action;
}

static lope_source source_of(const lope_critics *self, bool is_now, lope_location actions) {
    const lope_minibatch *minibatch = self->base->minibatch;
    lope_source source =
        lope_minibatch_source(self->base, is_now ? &minibatch->now : &minibatch->then);
    source.states = is_now ? self->states_now : self->states_then;
    source.actions = actions;
    return source;
}

static lope_action_values values_at(const lope_critics *self, lope_outputs outputs, int critic) {
    const lope_row_layout *action = action_of(self);
    lope_column first = critic ? outputs.value : outputs.policy;
    return (lope_action_values){{.choices = action->choices,
                                 .options = action->option_total,
                                 .numbers = action->numbers,
                                 .option_counts = self->base->policy->action_options,
                                 .logits = first},
                                action->choices ? LOPE_NONE : first};
}

static void record_descend(lope_critics *self) {
    const lope_minibatch *minibatch = self->base->minibatch;
    lope_program *program = &self->descend;
    lope_location taken = {LOPE_IN_MEMORY, minibatch->actions, 0, action_of(self)->words, 0};
    for (int critic = 0; critic < self->graph.network_count; critic++) {
        const lope_network *network = &self->graph.networks[critic];
        lope_program_pass(program, minibatch->rows);
        lope_outputs gradients,
            outputs = lope_graph_record(&self->graph, program, network->roles,
                                        source_of(self, true, taken), &gradients);
        lope_record_td_loss(self->base, program, (word)critic, values_at(self, outputs, critic),
                            values_at(self, gradients, critic));
        lope_graph_record_backward(&self->graph, program, network->roles,
                                   self->optimiser.op.gradient);
        lope_program_differentiates(program, self->optimiser.op.gradient + network->begin,
                                    network->end - network->begin);
    }
    lope_program_optimise(program, &self->optimiser.op);
}

lope_status lope_critics_descend(lope_critics *self, lope_error *error) {
    return lope_optimiser_run(&self->optimiser, &self->descend,
                              lope_off_policy_setting(self->base, &self->base->config->critic_lr),
                              1, error);
}

// Returns the columns that it fills.
static lope_squashed record_draw(lope_program *program, const lope_forward *forward,
                                 lope_squash_op op) {
    lope_distribution distribution = forward->distribution;
    lope_column first =
        lope_program_scratch(program, 2 * distribution.numbers + distribution.options + 1);
    op.policy = (lope_squashed){.distribution = distribution,
                                .log_prob = first,
                                .actions = first + 1,
                                .noises = first + 1 + distribution.numbers,
                                .chances = first + 1 + 2 * distribution.numbers};
    LOPE_ADD_OP(program, LOPE_OP_SQUASH, squash, op);
    return op.policy;
}

static lope_location numbers_of(lope_squashed policy) {
    return (lope_location){.storage = LOPE_IN_COLUMNS, .start = policy.actions};
}

// The earlier frames end both the actor's state and the critics'.
static void record_frames(const lope_critics *self, lope_program *program, lope_address from,
                          lope_address to) {
    word words = self->graph.earlier_frames * self->graph.observation->words;
    word actors = self->base->policy->state_words, own = self->graph.state_words;
    if (words > 0)
        LOPE_ADD_OP(program, LOPE_OP_MOVE, move,
                    {.span = words,
                     .width = words,
                     .from = {LOPE_IN_MEMORY, from, actors - words, actors, 0},
                     .to = {LOPE_IN_MEMORY, to, own - words, own, 0},
                     .activation = LOPE_LINEAR,
                     .kept = LOPE_NONE});
}

void lope_critics_record_aim(const lope_critics *self, lope_program *program, lope_address actor,
                             lope_squash_op draw, lope_address log_temperature) {
    const lope_off_policy *base = self->base;
    const lope_minibatch *minibatch = base->minibatch;
    lope_program_pass(program, minibatch->rows);
    record_frames(self, program, minibatch->now.states, self->states_now);
    record_frames(self, program, minibatch->then.states, self->states_then);
    lope_source source = lope_minibatch_source(base, &minibatch->then);
    source.parameters = actor;
    lope_forward forward;
    lope_policy_record(base->policy, program, LOPE_ACTOR, source, &forward);
    lope_squashed policy = record_draw(program, &forward, draw);

    source = source_of(self, false, numbers_of(policy));
    source.parameters = self->target.values;
    lope_outputs values = lope_graph_record(&self->graph, program, FIRST | TWIN, source, NULL);
    LOPE_ADD_OP(program, LOPE_OP_POLICY_TARGET, policy_target,
                {policy, {values.policy, values.value}, log_temperature, lope_bootstrap_of(base)});
}

void lope_critics_record_climb(const lope_critics *self, lope_program *program, int count,
                               lope_squash_op draw, lope_entropy_terms entropy) {
    const lope_off_policy *base = self->base;
    word rows = base->minibatch->rows, numbers = action_of(self)->numbers;
    lope_program_pass(program, rows);
    lope_forward forward;
    lope_policy_record_training(base->policy, program, LOPE_ALL_NETWORKS,
                                lope_minibatch_source(base, &base->minibatch->now), &forward);
    draw.draw = 1;
    lope_squashed policy = record_draw(program, &forward, draw);

    int roles = count > 1 ? FIRST | TWIN : FIRST;
    lope_source source = source_of(self, true, numbers_of(policy));
    source.is_frozen = true;
    lope_outputs gradients,
        values = lope_graph_record(&self->graph, program, roles, source, &gradients);
    lope_distribution slopes = forward.distribution_gradient;
    float row_weight = (float)(1.0 / rows);
    LOPE_ADD_OP(program, LOPE_OP_CLIMB, climb,
                {.policy = policy,
                 .critics = {values.policy, values.value},
                 .gradients = {gradients.policy, gradients.value},
                 .logit_gradient = slopes.logits,
                 .log_temperature = entropy.log_temperature,
                 .row_weight = row_weight,
                 .target_entropy = entropy.target,
                 .entropy_share = entropy.share,
                 .losses = lope_measure_at(base, LOPE_ACTOR_LOSS),
                 .log_probs = lope_measure_at(base, LOPE_LOG_PROB),
                 .surpluses = lope_measure_at(base, LOPE_ENTROPY_SURPLUS)});
    if (numbers > 0) {
        lope_column by_action =
            lope_graph_record_action_gradient(&self->graph, program, roles, numbers);
        LOPE_ADD_OP(program, LOPE_OP_UNSQUASH, unsquash,
                    {policy, by_action, slopes.means, slopes.log_stds, entropy.log_temperature,
                     row_weight});
    }
    lope_record_no_value_loss(program, &forward);
    lope_policy_record_backward(base->policy, program, LOPE_ALL_NETWORKS, &forward,
                                base->optimiser.op.gradient);
    lope_program_optimise(program, &base->optimiser.op);
}

lope_status lope_critics_report(const lope_critics *self, const lope_named_value *own, size_t count,
                                json_t **statistics, lope_error *error) {
    const lope_off_policy *base = self->base;
    const lope_named_value shared[] = {
        {"policy_loss", (float)base->measures[LOPE_ACTOR_LOSS]},
        {"gradients_policy_global_norm", base->measures[LOPE_ACTOR_NORM]},
        {"gradients_qf_global_norm", base->measures[LOPE_Q_NORM]},
        {"policy_learning_rate", lope_off_policy_setting(base, &base->config->actor_lr)},
        {"qf_learning_rate", lope_off_policy_setting(base, &base->config->critic_lr)},
        {"qf_twin_loss", (float)base->measures[LOPE_TWIN_Q_LOSS]},
    };
    LOPE_TRY(lope_off_policy_report(base, shared, LOPE_COUNT(shared) - !base->config->twin_q,
                                    statistics, error));
    if (json_object_update_new(*statistics, lope_measurements(own, count)) == 0)
        return LOPE_OK;
    json_decref(*statistics);
    *statistics = NULL;
    return lope_out_of_memory(error);
}

lope_status lope_critics_start(lope_critics *self, bool restored, lope_error *error) {
    const lope_off_policy *base = self->base;
    LOPE_TRY(lope_program_prepare(&self->descend, error));
    LOPE_TRY(lope_graph_initialise(&self->graph, base->device, error));
    if (restored)
        return LOPE_OK;
    lope_key key = lope_stream(base->context->training->seed, LOPE_FOR_CRITICS, 0);
    LOPE_TRY(lope_parameters_initialise(&self->parameters, base->device, key, error));
    return lope_target_start(&self->target, error);
}

static lope_status define(lope_critics *self, lope_error *error) {
    const lope_off_policy *base = self->base;
    json_t *graph = NULL;
    LOPE_TRY(lope_critic_architecture(lope_design_of(base->policy, base->config),
                                      base->config->twin_q, &graph, error));
    lope_status status = lope_graph_define(&self->graph, graph, &base->policy->spaces->observation,
                                           &self->parameters, error);
    json_decref(graph);
    return status;
}

lope_status lope_critics_create(lope_critics *self, lope_off_policy *base, lope_error *error) {
    const lope_policy *policy = base->policy;
    const lope_config *config = base->config;
    lope_device *device = self->descend.device = base->device;
    lope_state *state = base->context->state;
    self->base = base;
    if (define(self, error) != LOPE_OK)
        return lope_prefix_error(error, "the critic: ");
    lope_graph_attach(&self->graph, device, policy->filters ? policy->filter.address : LOPE_NONE);
    self->parameters.values = lope_device_reserve(device, self->parameters.size);
    lope_parameters_register(&self->parameters, self->parameters.values,
                             lope_policy_part(policy, "critic").text, state);
    lope_target_create(&self->target, device, &self->parameters, config->tau,
                       lope_policy_part(policy, "critic_target").text, state);
    lope_optimiser_create(&self->optimiser, device, &self->parameters, config->grad_clip,
                          config->adam_epsilon, lope_policy_part(policy, "critic_optimizer").text,
                          state);
    size_t state_words = (size_t)base->minibatch->rows * self->graph.state_words;
    self->states_now = lope_device_reserve(device, state_words);
    self->states_then = lope_device_reserve(device, state_words);
    base->q_norm = self->optimiser.op.norm;
    lope_watchdog_add(&base->watchdog, base->q_norm, "the critics' gradient");
    lope_watchdog_add(&base->watchdog, base->optimiser.op.norm, "the actor's gradient");
    record_descend(self);
    return LOPE_OK;
}

void lope_critics_release(lope_critics *self) {
    lope_program_release(&self->descend);
    lope_target_release(&self->target);
    lope_graph_release(&self->graph);
    lope_parameters_release(&self->parameters);
}
