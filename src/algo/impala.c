// IMPALA (Espeholt et al., 2018): an actor-critic that learns from trajectories which older weights
// made. V-trace corrects its value targets and its advantages by truncated importance ratios.
#include "algo/advantages.h"

static void record_estimate(lope_actor_critic *self) {
    lope_record_importance(self, LOPE_NONE);
    lope_record_vtrace(self);
}

static lope_status create(const lope_context *context, void **created, lope_error *error) {
    const lope_config *config = &context->training->config;
    lope_objective objective = {.record_estimate = record_estimate,
                                .weighs_importance = true,
                                .normalises_advantages = config->normalize_advantages,
                                .halves_value_loss = true,
                                .epochs = (word)config->num_epochs,
                                .minibatch_size = lope_minibatch_or_whole(config)};
    return lope_actor_critic_create(context, objective, created, error);
}

// RLlib's IMPALA gives each loss as a mean over the rows of a step, and as their sum.
static lope_status report(void *opaque, json_t **statistics, lope_error *error) {
    static const struct {
        const char *usual, *mean, *sum;
    } names[] = {{"policy_loss", "mean_pi_loss", "pi_loss"},
                 {"vf_loss", "mean_vf_loss", "vf_loss"}};
    const lope_actor_critic *self = opaque;
    LOPE_TRY(lope_actor_critic_report(opaque, statistics, error));
    for (size_t i = 0; i < LOPE_COUNT(names); i++) {
        json_t *mean = json_object_get(*statistics, names[i].usual);
        if (json_object_set(*statistics, names[i].mean, mean) ||
            json_object_set_new(
                *statistics, names[i].sum,
                json_is_null(mean) ? json_null() : json_real(json_real_value(mean) * self->rows))) {
            json_decref(*statistics);
            return lope_out_of_memory(error);
        }
    }
    return LOPE_OK;
}

const lope_algorithm lope_impala = {.name = "IMPALA",
                                    .create = create,
                                    .destroy = lope_actor_critic_destroy,
                                    .start = lope_actor_critic_start,
                                    .update = lope_actor_critic_update,
                                    .check = lope_actor_critic_check,
                                    .report = report};
