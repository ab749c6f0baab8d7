// Soft actor-critic with an automatic temperature (Haarnoja et al., 2018). Over discrete choices it
// takes exact expectations (Christodoulou, 2019). A gradient step is four programs:
//   aim      the soft value of the next observation, by the target critics
//   descend  the critics, towards that
//   climb    the actor, up the critics and its own entropy
//   temper   the temperature, towards the entropy that is wanted
#include "algo/critics.h"

#include <stdlib.h>

// Of the greatest entropy that a choice can have. Near 1, no policy could do its task.
static const float entropy_share = 0.3f;

typedef struct sac {
    lope_off_policy base;
    lope_critics critics;
    lope_parameters temperature; // its logarithm
    lope_optimiser temperature_optimiser;
    double initial_alpha; // the option from which the temperature has adapted
    lope_program aim, climb, temper;
} sac;

static lope_entropy_terms entropy_of(const sac *self) {
    double given = self->base.config->target_entropy;
    double numbers = self->base.policy->spaces->action.numbers;
    return (lope_entropy_terms){self->temperature.values, (float)(isinf(given) ? -numbers : given),
                                isinf(given) ? entropy_share : 0};
}

// The loss is log alpha x the surplus of entropy, so its gradient is a sum over rows, as a bias's
// is.
static void record_temper(sac *self) {
    lope_program *program = &self->temper;
    const lope_adam_op *adam = &self->temperature_optimiser.op;
    lope_program_pass(program, self->base.minibatch->rows);
    lope_column surpluses = lope_program_scratch(program, 1);
    LOPE_ADD_OP(
        program, LOPE_OP_MOVE, move,
        {.span = 1,
         .width = 1,
         .from = {LOPE_IN_MEMORY, lope_measure_at(&self->base, LOPE_ENTROPY_SURPLUS), 0, 1, 0},
         .to = {.storage = LOPE_IN_COLUMNS, .start = surpluses},
         .activation = LOPE_LINEAR,
         .kept = LOPE_NONE});
    LOPE_ADD_OP(program, LOPE_OP_HEAD_BACKWARD, linear,
                {.y = surpluses,
                 .outputs = 1,
                 .weight_gradient = adam->gradient,
                 .bias_gradient = adam->gradient,
                 .kept = LOPE_NONE});
    lope_program_differentiates(program, adam->gradient, adam->size);
    lope_program_optimise(program, adam);
}

static lope_status learn(lope_off_policy *base, lope_error *error) {
    sac *self = (sac *)base;
    LOPE_TRY(lope_program_run(&self->aim, 0, 1, error));
    LOPE_TRY(lope_critics_descend(&self->critics, error));
    LOPE_TRY(lope_optimiser_run(&base->optimiser, &self->climb,
                                lope_off_policy_setting(base, &base->config->actor_lr), 1, error));
    return lope_optimiser_run(&self->temperature_optimiser, &self->temper,
                              lope_off_policy_setting(base, &base->config->alpha_lr), 1, error);
}

static lope_status follow(lope_off_policy *base, lope_error *error) {
    return lope_target_follow(&((sac *)base)->critics.target, error);
}

static lope_status report(void *opaque, json_t **statistics, lope_error *error) {
    const sac *self = opaque;
    const double *measures = self->base.measures;
    float log_alpha = 0;
    LOPE_TRY(lope_device_read(self->base.device, self->temperature.values, &log_alpha, 1, error));
    double surplus = measures[LOPE_ENTROPY_SURPLUS] * self->base.minibatch->rows;
    const lope_named_value values[] = {
        {"alpha_loss", (float)(log_alpha * surplus)},
        {"alpha_value", expf(log_alpha)},
        {"log_alpha_value", log_alpha},
        {"entropy", (float)-measures[LOPE_LOG_PROB]},
        {"target_entropy", (float)(-measures[LOPE_LOG_PROB] - surplus)},
    };
    return lope_critics_report(&self->critics, values, LOPE_COUNT(values), statistics, error);
}

static lope_status start(void *opaque, bool restored, lope_error *error) {
    sac *self = opaque;
    LOPE_TRY(lope_program_prepare(&self->climb, error));
    LOPE_TRY(lope_critics_start(&self->critics, restored, error));
    LOPE_TRY(lope_replay_start(self->base.replay, restored, error));
    if (restored && self->initial_alpha == self->base.config->initial_alpha)
        return LOPE_OK;
    self->initial_alpha = self->base.config->initial_alpha;
    return lope_device_fill(self->base.device, self->temperature.values,
                            (float)log(self->initial_alpha), 1, error);
}

static void create_temperature(sac *self, lope_state *state) {
    lope_off_policy *base = &self->base;
    lope_parameters *temperature = &self->temperature;
    lope_parameters_name_tensor(temperature, "log", lope_parameters_extend(temperature, 1),
                                (lope_shape){1, {1}});
    temperature->values = lope_device_reserve(base->device, temperature->size);
    lope_parameters_register(temperature, temperature->values,
                             lope_policy_part(base->policy, "alpha").text, state);
    lope_state_add(state, (lope_state_entry){.dtype = LOPE_F64, .host = &self->initial_alpha},
                   "%s/alpha/option", base->policy->name);
    lope_optimiser_create(&self->temperature_optimiser, base->device, temperature, INFINITY,
                          base->config->adam_epsilon,
                          lope_policy_part(base->policy, "alpha_optimizer").text, state);
    lope_watchdog_add(&base->watchdog, self->temperature_optimiser.op.norm, "the entropy");
}

static lope_status create(const lope_context *context, void **created, lope_error *error) {
    static const lope_off_policy_rule rule = {learn, follow};
    sac *self = *created = calloc(1, sizeof *self);
    if (!self)
        return lope_out_of_memory(error);
    LOPE_TRY(lope_off_policy_create(&self->base, &rule, context, error));
    LOPE_TRY(lope_critics_create(&self->critics, &self->base, error));
    create_temperature(self, context->state);
    self->aim.device = self->climb.device = self->temper.device = context->device;
    lope_squash_op draw = {.key = self->base.key};
    lope_critics_record_aim(&self->critics, &self->aim, LOPE_NONE, draw, self->temperature.values);
    lope_critics_record_climb(&self->critics, &self->climb, 1 + self->base.config->twin_q, draw,
                              entropy_of(self));
    record_temper(self);
    return LOPE_OK;
}

static void destroy(void *opaque) {
    sac *self = opaque;
    lope_program_release(&self->aim);
    lope_program_release(&self->climb);
    lope_program_release(&self->temper);
    lope_parameters_release(&self->temperature);
    lope_critics_release(&self->critics);
    lope_off_policy_release(&self->base);
    free(self);
}

const lope_algorithm lope_sac = {.name = "SAC",
                                 .create = create,
                                 .destroy = destroy,
                                 .start = start,
                                 .update = lope_off_policy_update,
                                 .check = lope_off_policy_check,
                                 .report = report};
