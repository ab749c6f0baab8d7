// Asynchronous advantage actor-critic (Mnih et al., 2016). Each runner finds A2C's gradient of its
// own rollout, at the weights that it acted with. The learner applies the gradients one at a time,
// as they arrive, with an optimiser that they all share, and teaches the filters.
#include "algo/a2c.h"
#include "algo/runner.h"

static lope_status create_in_runner(const lope_context *context, void **created,
                                    lope_error *error) {
    LOPE_TRY(lope_a2c_create(context, LOPE_FINDS_GRADIENTS, created, error));
    return lope_actor_critic_start(*created, false, error);
}

static const lope_moments *return_filter(const void *self) {
    return &((const lope_actor_critic *)self)->returns;
}

static size_t findings_size(const void *self) {
    return lope_findings_size(self);
}

static lope_status differentiate(void *self, float *findings, lope_error *error) {
    return lope_actor_critic_differentiate(self, findings, error);
}

const lope_runner_half lope_a3c_in_runners = {.create = create_in_runner,
                                              .destroy = lope_actor_critic_destroy,
                                              .return_filter = return_filter,
                                              .findings_size = findings_size,
                                              .find = differentiate};

static lope_status create(const lope_context *context, void **created, lope_error *error) {
    return lope_a2c_create(context, LOPE_APPLIES_GRADIENTS, created, error);
}

static lope_status update(void *opaque, lope_error *error) {
    lope_actor_critic *self = opaque;
    return lope_actor_critic_apply(self, self->context->batch->findings, error);
}

const lope_algorithm lope_a3c = {.name = "A3C",
                                 .create = create,
                                 .destroy = lope_actor_critic_destroy,
                                 .start = lope_actor_critic_start,
                                 .update = update,
                                 .check = lope_actor_critic_check,
                                 .report = lope_actor_critic_report};
