// Twin delayed deep deterministic policy gradient (Fujimoto et al., 2018). With one critic, no
// delay and no smoothing it is DDPG (Lillicrap et al., 2016). A gradient step is up to three
// programs:
//   aim      the target critics' lower value of the target actor's next action, smoothed by noise
//   descend  the critics, towards that
//   climb    the actor, up the first critic, once in policy_delay steps
#include "algo/critics.h"

#include <stdlib.h>

typedef struct td3 {
    lope_off_policy base;
    lope_critics critics;
    lope_target target; // of the actor
    lope_program aim, climb;
} td3;

static lope_status learn(lope_off_policy *base, lope_error *error) {
    td3 *self = (td3 *)base;
    LOPE_TRY(lope_program_run(&self->aim, 0, 1, error));
    LOPE_TRY(lope_critics_descend(&self->critics, error));
    if (!lope_is_actors_turn(base))
        return LOPE_OK;
    return lope_optimiser_run(&base->optimiser, &self->climb,
                              lope_off_policy_setting(base, &base->config->actor_lr), 1, error);
}

static lope_status follow(lope_off_policy *base, lope_error *error) {
    td3 *self = (td3 *)base;
    LOPE_TRY(lope_target_follow(&self->critics.target, error));
    return lope_target_follow(&self->target, error);
}

static lope_status report(void *opaque, json_t **statistics, lope_error *error) {
    const td3 *self = opaque;
    const lope_named_value noise = {
        "exploration_stddev",
        lope_off_policy_setting(&self->base, &self->base.config->exploration.stddev)};
    return lope_critics_report(&self->critics, &noise, 1, statistics, error);
}

static lope_status start(void *opaque, bool restored, lope_error *error) {
    td3 *self = opaque;
    LOPE_TRY(lope_program_prepare(&self->climb, error));
    LOPE_TRY(lope_critics_start(&self->critics, restored, error));
    if (!restored)
        LOPE_TRY(lope_target_start(&self->target, error));
    return lope_replay_start(self->base.replay, restored, error);
}

static lope_status create(const lope_context *context, void **created, lope_error *error) {
    static const lope_off_policy_rule rule = {learn, follow};
    td3 *self = *created = calloc(1, sizeof *self);
    if (!self)
        return lope_out_of_memory(error);
    const lope_config *config = &context->training->config;
    LOPE_TRY(lope_off_policy_create(&self->base, &rule, context, error));
    LOPE_TRY(lope_critics_create(&self->critics, &self->base, error));
    lope_target_create(&self->target, context->device, &context->policy->parameters, config->tau,
                       lope_policy_part(context->policy, "target").text, context->state);
    self->aim.device = self->climb.device = context->device;
    lope_squash_op smoothing = {.key = config->smooth_target_policy ? self->base.key : LOPE_NONE,
                                .noise = (float)config->target_noise,
                                .noise_clip = (float)config->target_noise_clip};
    lope_critics_record_aim(&self->critics, &self->aim, self->target.values, smoothing, LOPE_NONE);
    lope_critics_record_climb(&self->critics, &self->climb, 1, (lope_squash_op){.key = LOPE_NONE},
                              (lope_entropy_terms){.log_temperature = LOPE_NONE});
    return LOPE_OK;
}

static void destroy(void *opaque) {
    td3 *self = opaque;
    lope_program_release(&self->aim);
    lope_program_release(&self->climb);
    lope_target_release(&self->target);
    lope_critics_release(&self->critics);
    lope_off_policy_release(&self->base);
    free(self);
}

#define TD3_NAMED(text)                                                                            \
    {                                                                                              \
        .name = (text), .create = create, .destroy = destroy, .start = start,                      \
        .update = lope_off_policy_update, .check = lope_off_policy_check, .report = report         \
    }

const lope_algorithm lope_td3 = TD3_NAMED("TD3"), lope_ddpg = TD3_NAMED("DDPG");
