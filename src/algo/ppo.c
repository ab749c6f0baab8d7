// Proximal policy optimisation (Schulman et al., 2017): several epochs of minibatches over each
// rollout, with a clipped surrogate objective that keeps the policy near the one that acted.
#include "algo/advantages.h"

static lope_status create(const lope_context *context, void **created, lope_error *error) {
    const lope_config *config = &context->training->config;
    lope_objective objective = {.record_estimate = lope_record_on_policy_estimate,
                                .normalises_advantages = true,
                                .is_proximal = true,
                                .epochs = (word)config->num_epochs,
                                .minibatch_size = (word)config->minibatch_size};
    return lope_actor_critic_create(context, objective, created, error);
}

const lope_algorithm lope_ppo = {.name = "PPO",
                                 .create = create,
                                 .destroy = lope_actor_critic_destroy,
                                 .start = lope_actor_critic_start,
                                 .update = lope_actor_critic_update,
                                 .check = lope_actor_critic_check,
                                 .report = lope_actor_critic_report};
