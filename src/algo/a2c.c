// Advantage actor-critic, the synchronous form of Mnih et al., 2016: one step along the policy
// gradient of each short rollout, with the critic as its baseline and a bonus for entropy.
#include "algo/a2c.h"

#include "algo/advantages.h"

lope_status lope_a2c_create(const lope_context *context, lope_update_part part, void **created,
                            lope_error *error) {
    const lope_config *config = &context->training->config;
    lope_objective objective = {.record_estimate = lope_record_on_policy_estimate,
                                .normalises_advantages = config->normalize_advantages,
                                .halves_value_loss = true,
                                .epochs = 1,
                                .part = part};
    return lope_actor_critic_create(context, objective, created, error);
}

static lope_status create(const lope_context *context, void **created, lope_error *error) {
    return lope_a2c_create(context, LOPE_WHOLE_UPDATE, created, error);
}

const lope_algorithm lope_a2c = {.name = "A2C",
                                 .create = create,
                                 .destroy = lope_actor_critic_destroy,
                                 .start = lope_actor_critic_start,
                                 .update = lope_actor_critic_update,
                                 .check = lope_actor_critic_check,
                                 .report = lope_actor_critic_report};
