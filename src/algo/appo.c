// Asynchronous PPO, which is IMPACT (Luo et al., 2020): IMPALA with a clipped surrogate objective.
// A target network, which follows the policy every few updates, holds that objective still. V-trace
// corrects towards it, the KL penalty is measured from it, and the surrogate's ratio is
//   policy / max(target, behaviour / target_worker_clipping)
#include "algo/advantages.h"
#include "nn/target.h"

#include <stdlib.h>

typedef struct appo {
    lope_actor_critic base;
    lope_target target;
    int64_t target_age; // updates since it last followed
} appo;

static void record_estimate(lope_actor_critic *base) {
    const appo *self = (appo *)base;
    lope_record_importance(base, self->target.values);
    lope_record_vtrace(base);
}

static lope_status update(void *opaque, lope_error *error) {
    appo *self = opaque;
    LOPE_TRY(lope_actor_critic_update(&self->base, error));
    if (++self->target_age < self->base.config->target_network_update_freq)
        return LOPE_OK;
    self->target_age = 0;
    return lope_target_follow(&self->target, error);
}

static lope_status start(void *opaque, bool restored, lope_error *error) {
    appo *self = opaque;
    LOPE_TRY(lope_actor_critic_start(&self->base, restored, error));
    return restored ? LOPE_OK : lope_target_start(&self->target, error);
}

static lope_status create(const lope_context *context, void **created, lope_error *error) {
    appo *self = *created = calloc(1, sizeof *self);
    if (!self)
        return lope_out_of_memory(error);
    const lope_config *config = &context->training->config;
    const lope_policy *policy = context->policy;
    lope_target_create(&self->target, context->device, &policy->parameters, config->tau,
                       lope_policy_part(policy, "target").text, context->state);
    lope_state_add(context->state, (lope_state_entry){.dtype = LOPE_I64, .host = &self->target_age},
                   "%s/target_age", policy->name);
    lope_objective objective = {.record_estimate = record_estimate,
                                .weighs_importance = true,
                                .normalises_advantages = config->normalize_advantages,
                                .is_proximal = true,
                                .halves_value_loss = true,
                                .epochs = (word)config->num_epochs,
                                .minibatch_size = lope_minibatch_or_whole(config)};
    return lope_actor_critic_set_up(&self->base, context, objective, error);
}

static void destroy(void *opaque) {
    appo *self = opaque;
    lope_target_release(&self->target);
    lope_actor_critic_destroy(&self->base);
}

const lope_algorithm lope_appo = {.name = "APPO",
                                  .create = create,
                                  .destroy = destroy,
                                  .start = start,
                                  .update = update,
                                  .check = lope_actor_critic_check,
                                  .report = lope_actor_critic_report};
