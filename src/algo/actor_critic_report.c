// An actor-critic's statistics: watching them, and reporting them.
#include "algo/actor_critic_parts.h"

#include "algo/measurements.h"

static lope_moments take_moments(lope_device *device, word columns, lope_address *next) {
    lope_moments moments = lope_moments_reserve(device, columns, false);
    moments.address = *next;
    *next += LOPE_MOMENT_ARRAYS * columns;
    return moments;
}

static void watch_mean(lope_actor_critic *self, const lope_moments *moments, word column,
                       const char *name) {
    lope_watchdog_add(&self->watchdog, lope_moment_at(moments, LOPE_MOMENT_MEAN, column), name);
}

void lope_reserve_statistics(lope_actor_critic *self, lope_address update) {
    lope_device *device = self->device;
    lope_address next = self->statistics = lope_device_reserve(device, LOPE_STATISTICS_WORDS);
    for (int i = 0; i < LOPE_SUMMARIES; i++)
        self->summaries[i] = take_moments(device, 1, &next);
    self->policy_statistics = take_moments(device, LOPE_PPO_POLICY_STATISTICS, &next);
    self->value_statistics = take_moments(device, LOPE_PPO_VALUE_STATISTICS, &next);

    const lope_policy *policy = self->context->policy;
    lope_watchdog_create(&self->watchdog, device, update);
    if (policy->filters)
        watch_mean(self, &policy->filter_health, 0, "the variance of the observations");
    watch_mean(self, &self->summaries[LOPE_OF_LOG_PROBS], 0, "the policy's actions");
    watch_mean(self, &self->summaries[LOPE_OF_REWARDS], 0, "the rewards");
    lope_watchdog_add(&self->watchdog, lope_moment_at(&self->returns, LOPE_MOMENT_VARIANCE, 0),
                      "the variance of the discounted returns");
    watch_mean(self, &self->summaries[LOPE_OF_VALUES], 0, "the critic's values");
    watch_mean(self, &self->summaries[LOPE_OF_ADVANTAGES], 0, "the advantages");
    watch_mean(self, &self->policy_statistics, LOPE_PPO_POLICY_LOSS, "the policy loss");
    watch_mean(self, &self->policy_statistics, LOPE_PPO_ENTROPY, "the entropy");
    watch_mean(self, &self->policy_statistics, LOPE_PPO_KL, "the KL divergence");
    watch_mean(self, &self->value_statistics, LOPE_PPO_VALUE_LOSS_UNCLIPPED, "the value loss");
    lope_watchdog_add(&self->watchdog, self->optimiser.op.norm, "the gradient");
}

lope_status lope_actor_critic_check(void *opaque, lope_error *error) {
    const lope_actor_critic *self = opaque;
    return lope_watchdog_check(&self->watchdog, self->context, error);
}

static double explained_variance(const lope_actor_critic *self, const lope_update_statistics *all) {
    int residuals = self->objective.weighs_importance ? LOPE_OF_RESIDUALS : LOPE_OF_ADVANTAGES;
    float variance = all->summaries[LOPE_OF_TARGETS][LOPE_MOMENT_VARIANCE];
    return variance > 0 ? fmaxf(-1, 1 - all->summaries[residuals][LOPE_MOMENT_VARIANCE] / variance)
                        : NAN;
}

lope_status lope_actor_critic_report(void *opaque, json_t **statistics, lope_error *error) {
    const lope_actor_critic *self = opaque;
    const lope_objective *objective = &self->objective;
    lope_update_statistics all;
    float norm = 0, kl_coeff[2] = {0};
    LOPE_TRY(lope_device_read(self->device, self->statistics, &all, LOPE_STATISTICS_WORDS, error));
    LOPE_TRY(lope_device_read(self->device, self->optimiser.op.norm, &norm, 1, error));
    if (lope_penalises_kl(self))
        LOPE_TRY(lope_device_read(self->device, self->kl_coeff, kl_coeff, 2, error));

    const float *policy = all.policy[LOPE_MOMENT_MEAN], *value = all.value[LOPE_MOMENT_MEAN];
    double value_loss = lope_value_loss_share(self) * value[LOPE_PPO_VALUE_LOSS];
    double total = policy[LOPE_PPO_POLICY_LOSS] + (double)kl_coeff[1] * policy[LOPE_PPO_KL] +
                   self->config->vf_loss_coeff * value_loss -
                   self->entropy_coeff * policy[LOPE_PPO_ENTROPY];
    const struct {
        lope_named_value named;
        bool applies;
    } table[] = {
        {{"total_loss", (float)total}, true},
        {{"policy_loss", policy[LOPE_PPO_POLICY_LOSS]}, true},
        {{"vf_loss", value_loss}, true},
        {{"vf_loss_unclipped", value[LOPE_PPO_VALUE_LOSS_UNCLIPPED]},
         !objective->halves_value_loss},
        {{"vf_explained_var", explained_variance(self, &all)}, true},
        {{"entropy", policy[LOPE_PPO_ENTROPY]}, true},
        {{"importance_ratio_mean", all.summaries[LOPE_OF_RATIOS][LOPE_MOMENT_MEAN]},
         objective->weighs_importance},
        {{"mean_kl_loss", policy[LOPE_PPO_KL]}, objective->is_proximal},
        {{"clip_fraction", policy[LOPE_PPO_CLIPPED]}, objective->is_proximal},
        {{"gradients_default_optimizer_global_norm", norm}, true},
        {{"default_optimizer_learning_rate", self->learning_rate}, true},
        {{"curr_clip_param", self->clip}, objective->is_proximal},
        {{"curr_entropy_coeff", self->entropy_coeff}, true},
        {{"curr_kl_coeff", kl_coeff[0]}, objective->is_proximal},
    };
    lope_named_value values[LOPE_COUNT(table)];
    size_t count = 0;
    for (size_t i = 0; i < LOPE_COUNT(table); i++)
        if (table[i].applies)
            values[count++] = table[i].named;
    *statistics = lope_measurements(values, count);
    return *statistics ? LOPE_OK : lope_out_of_memory(error);
}
