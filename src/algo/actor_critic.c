#include "algo/actor_critic_parts.h"

#include "algo/streams.h"
#include "base/memory.h"

#include <stdlib.h>

// What changes from one update to the next, as it lies on the device.
typedef struct settings {
    float clip, entropy_coeff;
    word shuffle_key, update;
} settings;

#define SETTING(self, field) ((self)->settings + (word)(offsetof(settings, field) / sizeof(word)))

static void record_estimate(lope_actor_critic *self) {
    const lope_batch *batch = self->context->batch;
    lope_program_clear(&self->estimate);
    self->proximal = batch->behaviour;
    self->objective.record_estimate(self);
}

// The last goes on from the first samples, so that all are full.
static word count_sequences(const lope_actor_critic *self) {
    return (word)lope_divide_up(self->context->batch->samples.count, self->sequence);
}

// Statistics cover the last epoch.
static lope_tally tally_into(const lope_actor_critic *self, lope_address table) {
    word last_epoch = (word)lope_divide_up(count_sequences(self), self->rows / self->sequence);
    return (lope_tally){table, self->minibatches - last_epoch, 1.0f / (float)last_epoch};
}

static void record_losses(lope_actor_critic *self, const lope_forward *forward,
                          lope_column samples) {
    const lope_config *config = self->config;
    const lope_objective *objective = &self->objective;
    const lope_batch *batch = self->context->batch;
    lope_address moments = self->summaries[LOPE_OF_ADVANTAGES].address;
    if (forward->roles & LOPE_ACTOR)
        LOPE_ADD_OP(&self->optimise, LOPE_OP_POLICY_LOSS, policy_loss,
                    {.distribution = forward->distribution,
                     .gradient = forward->distribution_gradient,
                     .samples = samples,
                     .behaviour = self->proximal,
                     .advantages = batch->advantages,
                     .advantage_moments = objective->normalises_advantages ? moments : LOPE_NONE,
                     .clip = objective->is_proximal ? SETTING(self, clip) : LOPE_NONE,
                     .entropy_coeff = SETTING(self, entropy_coeff),
                     .kl_coeff = lope_penalises_kl(self) ? self->kl_coeff : LOPE_NONE,
                     .row_weight = (float)(1.0 / self->rows),
                     .tally = tally_into(self, self->policy_tally)});
    double weight = lope_value_loss_share(self) * config->vf_loss_coeff;
    if (forward->roles & LOPE_CRITIC)
        LOPE_ADD_OP(&self->optimise, LOPE_OP_VALUE_LOSS, value_loss,
                    {.values = forward->value,
                     .gradient = forward->gradients.value,
                     .samples = samples,
                     .targets = batch->targets,
                     .cap = objective->halves_value_loss ? INFINITY : (float)config->vf_clip_param,
                     .row_weight = (float)(weight / self->rows),
                     .tally = tally_into(self, self->value_tally)});
}

static void record_optimise(lope_actor_critic *self) {
    const lope_policy *policy = self->context->policy;
    const lope_batch *batch = self->context->batch;
    lope_program *program = &self->optimise;
    bool in_order = self->objective.minibatch_size == 0 && self->rows == batch->samples.count;
    word bits = 0;
    while ((1ull << bits) < count_sequences(self))
        bits++;
    lope_program_clear(program);
    for (int network = 0; network < policy->network_count; network++) {
        lope_program_pass(program, self->rows);
        lope_column samples = lope_program_scratch(program, 1);
        LOPE_ADD_OP(program, LOPE_OP_PICK, pick,
                    {policy->unrolls ? batch->in_order : batch->samples,
                     in_order ? LOPE_NONE : SETTING(self, shuffle_key), bits, self->rows, samples,
                     self->sequence});
        lope_source source = lope_batch_source(batch, samples);
        source.sequence = self->sequence;
        source.next = batch->next;
        lope_forward forward;
        lope_policy_record_training(policy, program, network, source, &forward);
        record_losses(self, &forward, samples);
        lope_policy_record_backward(policy, program, network, &forward,
                                    self->optimiser.op.gradient);
    }
    lope_program_optimise(program, &self->optimiser.op);
}

static void record_conclude(lope_actor_critic *self) {
    const lope_batch *batch = self->context->batch;
    lope_program *program = &self->conclude;
    lope_selection rows = {LOPE_NONE, self->rows};
    lope_program_clear(program);
    if (self->objective.part != LOPE_APPLIES_GRADIENTS) {
        lope_moments_record(program, &self->policy_statistics, &self->policy_tally, 1, rows);
        lope_moments_record(program, &self->value_statistics, &self->value_tally, 1, rows);
    } else if (self->config->normalize_rewards) {
        lope_moments_record(program, &self->returns, &batch->discounted_returns, 1, batch->samples);
    }
    if (self->objective.part == LOPE_FINDS_GRADIENTS)
        return;
    // The filter moves only now, so that acting and learning saw the same observations.
    lope_policy_record_filter(self->context->policy, program, batch->observations, batch->samples);
    lope_program_pass(program, 1);
    if (lope_penalises_kl(self))
        LOPE_ADD_OP(program, LOPE_OP_ADAPT_KL, adapt_kl,
                    {lope_moment_at(&self->policy_statistics, LOPE_MOMENT_MEAN, LOPE_PPO_KL),
                     self->kl_coeff, (float)self->config->kl_target, self->kl_coeff + 1});
    lope_watchdog_record(&self->watchdog, program);
}

// Sets `sequence`, `rows` and `minibatches`.
static lope_status divide_batch(lope_actor_critic *self, lope_error *error) {
    word samples = self->context->batch->samples.count, size = self->objective.minibatch_size;
    self->sequence = self->context->policy->unrolls ? (word)self->config->model.max_seq_len : 1;
    if (size == 0 && samples < self->sequence)
        self->sequence = samples;
    self->rows = size ? size - size % self->sequence : count_sequences(self) * self->sequence;
    // As in RLlib, every minibatch is full: one that passes the end of an epoch goes into the next.
    // Several learners all take as many steps as the one with the most samples.
    word most = size && self->context->others.most > samples ? self->context->others.most : samples;
    double minibatches =
        ceil((double)lope_round_up(most, self->sequence) * self->objective.epochs / self->rows);
    if (minibatches > INT32_MAX)
        return lope_fail(error, LOPE_INVALID,
                         "an update would have %.0f minibatches: lower num_epochs or raise "
                         "minibatch_size",
                         minibatches);
    self->minibatches = (word)minibatches;
    return LOPE_OK;
}

// Memory is never given back, so room that falls short is at least doubled.
static void make_room(lope_actor_critic *self) {
    lope_device *device = self->device;
    if (self->rows > self->tallied_rows) {
        size_t rows = self->tallied_rows += self->rows;
        self->policy_tally = lope_device_reserve(device, rows * LOPE_PPO_POLICY_STATISTICS);
        self->value_tally = lope_device_reserve(device, rows * LOPE_PPO_VALUE_STATISTICS);
    }
    size_t samples = self->context->batch->capacity;
    if (!self->objective.weighs_importance || samples <= self->capacity)
        return;
    samples = self->capacity += samples;
    self->ratios = lope_device_reserve(device, samples);
    self->residuals = lope_device_reserve(device, samples);
    if (!self->objective.is_proximal)
        return;
    self->target_log_probs = lope_device_reserve(device, samples);
    self->target_distributions = lope_device_reserve(
        device, samples * lope_distribution_width(self->context->policy->spaces));
}

static lope_status fit_programs(lope_actor_critic *self, lope_error *error) {
    const lope_batch *batch = self->context->batch;
    lope_batch_shape shape = {batch->samples, batch->in_order, batch->trajectories,
                              batch->cuts,    batch->moves,    self->context->others.most};
    if (batch->samples.count == 0 || memcmp(&shape, &self->recorded, sizeof shape) == 0)
        return LOPE_OK;
    if (self->objective.part != LOPE_APPLIES_GRADIENTS) {
        LOPE_TRY(divide_batch(self, error));
        make_room(self);
        record_estimate(self);
        record_optimise(self);
    }
    record_conclude(self);
    self->recorded = shape;
    return LOPE_OK;
}

static lope_status begin_update(lope_actor_critic *self, lope_error *error) {
    const lope_counters *counters = self->context->counters;
    const lope_config *config = self->config;
    LOPE_TRY(fit_programs(self, error));
    self->learning_rate = lope_schedule_value(&config->lr, (double)counters->steps);
    self->entropy_coeff = lope_schedule_value(&config->entropy_coeff, (double)counters->steps);
    if (self->objective.is_proximal)
        self->clip = lope_schedule_value(&config->clip_param, (double)counters->steps);
    settings now = {
        (float)self->clip, (float)self->entropy_coeff,
        lope_stream(self->context->training->seed, LOPE_FOR_SHUFFLING, counters->updates).low,
        (word)counters->pending_updates};
    return lope_device_write(self->device, self->settings, &now, sizeof now / sizeof(word), error);
}

static lope_status finish_update(lope_actor_critic *self, lope_error *error) {
    LOPE_TRY(lope_optimiser_run(&self->optimiser, &self->optimise, self->learning_rate,
                                self->minibatches, error));
    return lope_program_run(&self->conclude, 0, 1, error);
}

lope_status lope_actor_critic_update(void *opaque, lope_error *error) {
    lope_actor_critic *self = opaque;
    LOPE_TRY(begin_update(self, error));
    LOPE_TRY(lope_program_run(&self->estimate, 0, 1, error));
    return finish_update(self, error);
}

size_t lope_findings_size(const lope_actor_critic *self) {
    return self->optimiser.op.size + LOPE_STATISTICS_WORDS;
}

lope_status lope_actor_critic_differentiate(lope_actor_critic *self, float *findings,
                                            lope_error *error) {
    const lope_adam_op *op = &self->optimiser.op;
    LOPE_TRY(lope_actor_critic_update(self, error));
    LOPE_TRY(lope_device_read(self->device, op->gradient, findings, op->size, error));
    return lope_device_read(self->device, self->statistics, findings + op->size,
                            LOPE_STATISTICS_WORDS, error);
}

lope_status lope_actor_critic_apply(lope_actor_critic *self, const float *findings,
                                    lope_error *error) {
    const lope_adam_op *op = &self->optimiser.op;
    LOPE_TRY(begin_update(self, error));
    LOPE_TRY(lope_device_write(self->device, op->gradient, findings, op->size, error));
    LOPE_TRY(lope_device_write(self->device, self->statistics, findings + op->size,
                               LOPE_STATISTICS_WORDS, error));
    ((lope_policy *)self->context->policy)->parameters.changed = true; // for a host's model
    return finish_update(self, error);
}

lope_status lope_actor_critic_start(void *opaque, bool restored, lope_error *error) {
    lope_actor_critic *self = opaque;
    if (self->estimate.pass_count > 0) {
        LOPE_TRY(lope_program_prepare(&self->optimise, error));
        LOPE_TRY(lope_program_prepare(&self->estimate, error));
    }
    if (!restored)
        LOPE_TRY(lope_moments_initialise(&self->returns, self->device, error));
    if (!self->objective.is_proximal ||
        (restored && self->kl_coeff_option == self->config->kl_coeff))
        return LOPE_OK;
    self->kl_coeff_option = self->config->kl_coeff;
    return lope_device_fill(self->device, self->kl_coeff, (float)self->kl_coeff_option, 1, error);
}

word lope_minibatch_or_whole(const lope_config *config) {
    size_t rollout = (size_t)config->num_envs_per_env_runner * (size_t)config->steps_per_copy;
    word size = (word)config->minibatch_size;
    return size < lope_round_up((size_t)config->train_batch_size, rollout) ? size : 0;
}

static lope_status check_minibatch_size(const lope_actor_critic *self, lope_error *error) {
    word size = self->objective.minibatch_size, sequence = (word)self->config->model.max_seq_len;
    if (!self->context->policy->unrolls || size % sequence == 0)
        return LOPE_OK;
    if (size < sequence)
        return lope_fail(error, LOPE_INVALID,
                         "minibatch_size (%u) is less than one sequence of a recurrent model: "
                         "raise it, or lower model.max_seq_len (%u)",
                         size, sequence);
    lope_say(self->context->listener, LOPE_NOTE,
             "a recurrent model learns from whole sequences of model.max_seq_len (%u) steps, "
             "so its minibatches have %u steps and not %u",
             sequence, size - size % sequence, size);
    return LOPE_OK;
}

static void create_optimiser(lope_actor_critic *self) {
    const lope_policy *policy = self->context->policy;
    lope_adam_op *op = &self->optimiser.op;
    if (self->objective.part == LOPE_FINDS_GRADIENTS) {
        *op = (lope_adam_op){.parameters = LOPE_NONE, .size = (word)policy->parameters.size};
        op->gradient = lope_device_reserve(self->device, op->size);
        op->learning_rate = lope_device_reserve(self->device, 2);
        op->norm = lope_device_reserve(self->device, 1);
        return;
    }
    lope_optimiser_create(&self->optimiser, self->device, &policy->parameters,
                          self->config->grad_clip, self->config->adam_epsilon,
                          lope_policy_part(policy, "optimizer").text, self->context->state);
    if (self->objective.part == LOPE_APPLIES_GRADIENTS) {
        self->minibatches = 1;
        lope_program_pass(&self->optimise, 1);
        lope_program_differentiates(&self->optimise, op->gradient, op->size);
        lope_program_optimise(&self->optimise, op);
    }
}

lope_status lope_actor_critic_set_up(lope_actor_critic *self, const lope_context *context,
                                     lope_objective objective, lope_error *error) {
    lope_device *device = self->device = context->device;
    lope_state *state = context->state;
    self->context = context;
    self->config = &context->training->config;
    self->objective = objective;
    self->estimate.device = self->optimise.device = self->conclude.device = device;
    LOPE_TRY(check_minibatch_size(self, error));
    create_optimiser(self);
    self->settings = lope_device_reserve(device, sizeof(settings) / sizeof(word));
    if (objective.is_proximal) {
        self->kl_coeff = lope_device_reserve(device, 2);
        lope_state_add(state, (lope_state_entry){.dtype = LOPE_F32, .address = self->kl_coeff},
                       "%s/kl_coeff/value", context->policy->name);
        lope_state_add(state, (lope_state_entry){.dtype = LOPE_F64, .host = &self->kl_coeff_option},
                       "%s/kl_coeff/option", context->policy->name);
    }
    self->returns = lope_moments_reserve(device, 1, true);
    lope_moments_register(&self->returns, lope_policy_part(context->policy, "return_filter").text,
                          state);
    lope_reserve_statistics(self, SETTING(self, update));
    return fit_programs(self, error);
}

lope_status lope_actor_critic_create(const lope_context *context, lope_objective objective,
                                     void **created, lope_error *error) {
    *created = calloc(1, sizeof(lope_actor_critic));
    return *created ? lope_actor_critic_set_up(*created, context, objective, error)
                    : lope_out_of_memory(error);
}

void lope_actor_critic_destroy(void *opaque) {
    lope_actor_critic *self = opaque;
    lope_program_release(&self->estimate);
    lope_program_release(&self->optimise);
    lope_program_release(&self->conclude);
    free(self);
}
