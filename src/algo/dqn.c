// Deep Q-learning (Mnih et al., 2015), with double Q-learning (van Hasselt et al., 2016) and
// dueling heads (Wang et al., 2016). A gradient step is two programs:
//   aim      the target: the rewards, and the target network's value of the best action after them
//   descend  forward, the TD loss, backward, Adam
#include "algo/exploration.h"
#include "algo/off_policy.h"
#include "nn/target.h"

#include <stdlib.h>

typedef struct dqn {
    lope_off_policy base;
    lope_target target;
    lope_address best; // [rows][choices]
    lope_program aim, descend;
} dqn;

static lope_action_values values_at(const dqn *self, lope_distribution options, lope_column state) {
    return (lope_action_values){options, self->base.config->dueling ? state : LOPE_NONE};
}

// Masked options have lost already, so the best is one that is allowed.
static void record_best(dqn *self, const lope_forward *forward) {
    LOPE_ADD_OP(&self->aim, LOPE_OP_ACT, act,
                {.distribution = forward->distribution,
                 .key = LOPE_NONE,
                 .env_actions = self->best,
                 .behaviour = {LOPE_NONE, LOPE_NONE, LOPE_NONE}});
}

static void record_aim(dqn *self) {
    const lope_off_policy *base = &self->base;
    lope_source then = lope_minibatch_source(base, &base->minibatch->then);
    lope_forward forward;
    lope_program_pass(&self->aim, base->minibatch->rows);
    if (base->config->double_q) {
        lope_policy_record(base->policy, &self->aim, LOPE_ACTOR, then, &forward);
        record_best(self, &forward);
    }
    then.parameters = self->target.values;
    lope_policy_record(base->policy, &self->aim, LOPE_ACTOR | LOPE_CRITIC, then, &forward);
    if (!base->config->double_q)
        record_best(self, &forward);
    LOPE_ADD_OP(&self->aim, LOPE_OP_ACTION_TARGET, action_target,
                {values_at(self, forward.distribution, forward.value), self->best,
                 lope_bootstrap_of(base)});
}

static void record_descend(dqn *self) {
    const lope_off_policy *base = &self->base;
    lope_program *program = &self->descend;
    lope_forward forward;
    lope_program_pass(program, base->minibatch->rows);
    lope_policy_record_training(base->policy, program, LOPE_ALL_NETWORKS,
                                lope_minibatch_source(base, &base->minibatch->now), &forward);
    lope_record_no_value_loss(program, &forward);
    lope_record_td_loss(base, program, 0, values_at(self, forward.distribution, forward.value),
                        values_at(self, forward.distribution_gradient, forward.gradients.value));
    lope_policy_record_backward(base->policy, program, LOPE_ALL_NETWORKS, &forward,
                                base->optimiser.op.gradient);
    lope_program_optimise(program, &base->optimiser.op);
}

static lope_status learn(lope_off_policy *base, lope_error *error) {
    dqn *self = (dqn *)base;
    LOPE_TRY(lope_program_run(&self->aim, 0, 1, error));
    return lope_optimiser_run(&base->optimiser, &self->descend,
                              lope_off_policy_setting(base, &base->config->lr), 1, error);
}

static lope_status follow(lope_off_policy *base, lope_error *error) {
    return lope_target_follow(&((dqn *)base)->target, error);
}

static lope_status report(void *opaque, json_t **statistics, lope_error *error) {
    const lope_off_policy *base = opaque;
    const lope_named_value values[] = {
        {"total_loss", (float)base->measures[LOPE_Q_LOSS]},
        {"epsilon",
         lope_epsilon_at(&base->config->exploration, (double)base->context->counters->steps)},
        {"gradients_default_optimizer_global_norm", base->measures[LOPE_Q_NORM]},
        {"default_optimizer_learning_rate", lope_off_policy_setting(base, &base->config->lr)},
    };
    return lope_off_policy_report(base, values, LOPE_COUNT(values), statistics, error);
}

static lope_status start(void *opaque, bool restored, lope_error *error) {
    dqn *self = opaque;
    LOPE_TRY(lope_program_prepare(&self->descend, error));
    if (!restored)
        LOPE_TRY(lope_target_start(&self->target, error));
    return lope_replay_start(self->base.replay, restored, error);
}

static lope_status create(const lope_context *context, void **created, lope_error *error) {
    static const lope_off_policy_rule rule = {learn, follow};
    dqn *self = *created = calloc(1, sizeof *self);
    if (!self)
        return lope_out_of_memory(error);
    lope_off_policy *base = &self->base;
    LOPE_TRY(lope_off_policy_create(base, &rule, context, error));
    const lope_policy *policy = base->policy;
    self->aim.device = self->descend.device = base->device;
    self->best = lope_device_reserve(base->device,
                                     (size_t)base->minibatch->rows * policy->spaces->action.words);
    lope_target_create(&self->target, base->device, &policy->parameters, base->config->tau,
                       lope_policy_part(policy, "target").text, context->state);
    lope_watchdog_add(&base->watchdog, base->q_norm, "the gradient of the TD loss");
    record_aim(self);
    record_descend(self);
    return LOPE_OK;
}

static void destroy(void *opaque) {
    dqn *self = opaque;
    lope_program_release(&self->aim);
    lope_program_release(&self->descend);
    lope_target_release(&self->target);
    lope_off_policy_release(&self->base);
    free(self);
}

const lope_algorithm lope_dqn = {.name = "DQN",
                                 .create = create,
                                 .destroy = destroy,
                                 .start = start,
                                 .update = lope_off_policy_update,
                                 .check = lope_off_policy_check,
                                 .report = report};
