// Proximal policy optimisation (Schulman et al., 2017). An update is three programs:
//   estimate  values, then advantages, of the rollout
//   optimise  one minibatch: forward, losses, backward, Adam; run for each in every epoch
//   conclude  statistics, the KL coefficient and the observation filter
#include "algo/algorithm.h"
#include "algo/measurements.h"
#include "algo/streams.h"
#include "algo/watchdog.h"
#include "base/memory.h"
#include "nn/optimiser.h"

#include <stdlib.h>

// What changes from one update to the next, as it lies on the device.
typedef struct settings {
    float clip, entropy_coeff;
    word shuffle_key, update;
} settings;

#define SETTING(self, field) ((self)->settings + (word)(offsetof(settings, field) / sizeof(word)))

// The arrays of a rollout that are summarised.
enum {
    LOG_PROBS,
    REWARDS,
    VALUES,
    ADVANTAGES,
    TARGETS,
    SUMMARIES
};

// The programs are recorded again when any of this changes.
typedef struct batch_shape {
    word samples, cuts, trajectories, list, moves;
} batch_shape;

typedef struct ppo {
    const lope_context *context;
    const lope_config *config;
    lope_device *device;
    lope_optimiser optimiser;
    lope_program estimate, optimise, conclude;
    batch_shape recorded;
    word sequence;    // steps that a gradient flows through
    word rows;        // in a minibatch, which is whole sequences
    word minibatches; // in an update, over all its epochs

    lope_address settings;
    double learning_rate, clip, entropy_coeff; // in the latest update
    lope_address kl_coeff;                     // [2]: for the next update, and in the latest
    double kl_coeff_option;                    // the option from which the coefficient has adapted
    lope_moments returns;                      // running, for normalize_rewards
    lope_moments summaries[SUMMARIES];
    lope_address policy_tally, value_tally;
    lope_moments policy_statistics, value_statistics;
    lope_watchdog watchdog;
} ppo;

static void record_values(ppo *self, lope_source source, lope_selection samples,
                          lope_address values) {
    lope_program *program = &self->estimate;
    lope_program_pass(program, samples.count);
    if (samples.list != LOPE_NONE) {
        source.samples = lope_program_scratch(program, 1);
        LOPE_ADD_OP(program, LOPE_OP_PICK, pick,
                    {.from = samples, .key = LOPE_NONE, .samples = source.samples});
    }
    lope_forward forward;
    lope_policy_record(self->context->policy, program, LOPE_CRITIC, source, &forward);
    LOPE_ADD_OP(program, LOPE_OP_KEEP, keep, {forward.value, source.samples, values});
}

static void record_estimate(ppo *self) {
    const lope_batch *batch = self->context->batch;
    lope_program *program = &self->estimate;
    lope_program_clear(program);
    if (!batch->has_values)
        record_values(self, lope_batch_source(batch, LOPE_NONE), batch->samples, batch->values);
    if (batch->cuts > 0)
        record_values(self, lope_batch_cut_source(batch), (lope_selection){LOPE_NONE, batch->cuts},
                      batch->cut_values);
    if (self->config->normalize_rewards)
        lope_moments_record(program, &self->returns, &batch->discounted_returns, 1, batch->samples);

    lope_program_pass(program, batch->trajectories.count);
    LOPE_ADD_OP(
        program, LOPE_OP_ADVANTAGE, advantage,
        {.trajectories = batch->trajectories,
         .gamma = (float)self->config->gamma,
         .lambda = (float)self->config->lambda,
         .rewards = batch->rewards,
         .next = batch->next,
         .values = batch->values,
         .cut_values = batch->cut_values,
         .return_moments = self->config->normalize_rewards ? self->returns.address : LOPE_NONE,
         .advantages = batch->advantages,
         .targets = batch->targets});
    const lope_address tables[SUMMARIES] = {[LOG_PROBS] = batch->behaviour.log_probs,
                                            [REWARDS] = batch->rewards,
                                            [VALUES] = batch->values,
                                            [ADVANTAGES] = batch->advantages,
                                            [TARGETS] = batch->targets};
    lope_moments_record(program, self->summaries, tables, SUMMARIES, batch->samples);
}

// The last goes on from the first samples, so that all are full.
static word count_sequences(const ppo *self) {
    return (word)lope_divide_up(self->context->batch->samples.count, self->sequence);
}

// Statistics cover the last epoch.
static lope_tally tally_into(const ppo *self, lope_address table) {
    word last_epoch = (word)lope_divide_up(count_sequences(self), self->rows / self->sequence);
    return (lope_tally){table, self->minibatches - last_epoch, 1.0f / (float)last_epoch};
}

static void record_losses(ppo *self, const lope_forward *forward, lope_column samples) {
    const lope_config *config = self->config;
    const lope_batch *batch = self->context->batch;
    if (forward->roles & LOPE_ACTOR)
        LOPE_ADD_OP(&self->optimise, LOPE_OP_POLICY_LOSS, policy_loss,
                    {.distribution = forward->distribution,
                     .gradient = forward->distribution_gradient,
                     .samples = samples,
                     .behaviour = batch->behaviour,
                     .advantages = batch->advantages,
                     .advantage_moments = self->summaries[ADVANTAGES].address,
                     .clip = SETTING(self, clip),
                     .entropy_coeff = SETTING(self, entropy_coeff),
                     .kl_coeff = config->use_kl_loss ? self->kl_coeff : LOPE_NONE,
                     .row_weight = (float)(1.0 / self->rows),
                     .tally = tally_into(self, self->policy_tally)});
    if (forward->roles & LOPE_CRITIC)
        LOPE_ADD_OP(&self->optimise, LOPE_OP_VALUE_LOSS, value_loss,
                    {.values = forward->value,
                     .gradient = forward->gradients.value,
                     .samples = samples,
                     .targets = batch->targets,
                     .cap = (float)config->vf_clip_param,
                     .row_weight = (float)(config->vf_loss_coeff / self->rows),
                     .tally = tally_into(self, self->value_tally)});
}

static void record_optimise(ppo *self) {
    const lope_policy *policy = self->context->policy;
    const lope_batch *batch = self->context->batch;
    lope_program *program = &self->optimise;
    word bits = 0;
    while ((1ull << bits) < count_sequences(self))
        bits++;
    lope_program_clear(program);
    for (int network = 0; network < policy->network_count; network++) {
        lope_program_pass(program, self->rows);
        lope_column samples = lope_program_scratch(program, 1);
        LOPE_ADD_OP(program, LOPE_OP_PICK, pick,
                    {policy->unrolls ? batch->in_order : batch->samples, SETTING(self, shuffle_key),
                     bits, self->rows, samples, self->sequence});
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

static lope_address mean_of(const lope_moments *moments, word column) {
    return lope_moment_at(moments, LOPE_MOMENT_MEAN, column);
}

static void record_conclude(ppo *self) {
    const lope_context *context = self->context;
    const lope_policy *policy = context->policy;
    lope_program *program = &self->conclude;
    lope_selection rows = {LOPE_NONE, self->rows};
    lope_program_clear(program);
    lope_moments_record(program, &self->policy_statistics, &self->policy_tally, 1, rows);
    lope_moments_record(program, &self->value_statistics, &self->value_tally, 1, rows);
    // The filter moves only now, so that acting and learning saw the same observations.
    lope_policy_record_filter(policy, program, context->batch->observations,
                              context->batch->samples);
    lope_program_pass(program, 1);
    if (self->config->use_kl_loss)
        LOPE_ADD_OP(program, LOPE_OP_ADAPT_KL, adapt_kl,
                    {mean_of(&self->policy_statistics, LOPE_PPO_KL), self->kl_coeff,
                     (float)self->config->kl_target, self->kl_coeff + 1});
    lope_watchdog_record(&self->watchdog, program);
}

static lope_status fit_programs(ppo *self, lope_error *error) {
    const lope_batch *batch = self->context->batch;
    batch_shape shape = {batch->samples.count, batch->cuts, batch->trajectories.count,
                         batch->samples.list, batch->moves};
    if (memcmp(&shape, &self->recorded, sizeof shape) == 0)
        return LOPE_OK;
    // As in RLlib, every minibatch is full: one that passes the end of an epoch goes into the next.
    double minibatches = ceil((double)count_sequences(self) * self->sequence *
                              self->config->num_epochs / self->rows);
    if (minibatches > INT32_MAX)
        return lope_fail(error, LOPE_INVALID,
                         "an update would have %.0f minibatches: lower num_epochs or raise "
                         "minibatch_size",
                         minibatches);
    self->recorded = shape;
    self->minibatches = (word)minibatches;
    record_estimate(self);
    record_optimise(self);
    record_conclude(self);
    return LOPE_OK;
}

static lope_status update(void *opaque, lope_error *error) {
    ppo *self = opaque;
    const lope_counters *counters = self->context->counters;
    LOPE_TRY(fit_programs(self, error));
    self->learning_rate = lope_schedule_value(&self->config->lr, (double)counters->steps);
    self->clip = lope_schedule_value(&self->config->clip_param, (double)counters->steps);
    self->entropy_coeff =
        lope_schedule_value(&self->config->entropy_coeff, (double)counters->steps);
    settings now = {
        (float)self->clip, (float)self->entropy_coeff,
        lope_stream(self->context->training->seed, LOPE_FOR_SHUFFLING, counters->updates).low,
        (word)counters->pending_updates};
    LOPE_TRY(
        lope_device_write(self->device, self->settings, &now, sizeof now / sizeof(word), error));
    LOPE_TRY(lope_program_run(&self->estimate, 0, 1, error));
    LOPE_TRY(lope_optimiser_run(&self->optimiser, &self->optimise, self->learning_rate,
                                self->minibatches, error));
    return lope_program_run(&self->conclude, 0, 1, error);
}

static lope_status check(void *opaque, lope_error *error) {
    const ppo *self = opaque;
    return lope_watchdog_check(&self->watchdog, self->context, error);
}

static lope_status report(void *opaque, json_t **statistics, lope_error *error) {
    const ppo *self = opaque;
    float policy[LOPE_PPO_POLICY_STATISTICS], value[LOPE_PPO_VALUE_STATISTICS];
    float residual = 0, variance = 0, norm = 0, kl_coeff[2] = {0};
    const struct {
        lope_address from;
        float *to;
        size_t words;
    } reads[] = {
        {mean_of(&self->policy_statistics, 0), policy, LOPE_COUNT(policy)},
        {mean_of(&self->value_statistics, 0), value, LOPE_COUNT(value)},
        {lope_moment_at(&self->summaries[ADVANTAGES], LOPE_MOMENT_VARIANCE, 0), &residual, 1},
        {lope_moment_at(&self->summaries[TARGETS], LOPE_MOMENT_VARIANCE, 0), &variance, 1},
        {self->optimiser.op.norm, &norm, 1},
        {self->kl_coeff, kl_coeff, self->config->use_kl_loss ? 2 : 0},
    };
    for (size_t i = 0; i < LOPE_COUNT(reads); i++)
        LOPE_TRY(lope_device_read(self->device, reads[i].from, reads[i].to, reads[i].words, error));

    double total = policy[LOPE_PPO_POLICY_LOSS] + (double)kl_coeff[1] * policy[LOPE_PPO_KL] +
                   self->config->vf_loss_coeff * value[LOPE_PPO_VALUE_LOSS] -
                   self->entropy_coeff * policy[LOPE_PPO_ENTROPY];
    const lope_named_value values[] = {
        {"total_loss", (float)total},
        {"policy_loss", policy[LOPE_PPO_POLICY_LOSS]},
        {"vf_loss", value[LOPE_PPO_VALUE_LOSS]},
        {"vf_loss_unclipped", value[LOPE_PPO_VALUE_LOSS_UNCLIPPED]},
        {"vf_explained_var", variance > 0 ? fmaxf(-1, 1 - residual / variance) : NAN},
        {"entropy", policy[LOPE_PPO_ENTROPY]},
        {"mean_kl_loss", policy[LOPE_PPO_KL]},
        {"clip_fraction", policy[LOPE_PPO_CLIPPED]},
        {"gradients_default_optimizer_global_norm", norm},
        {"default_optimizer_learning_rate", self->learning_rate},
        {"curr_clip_param", self->clip},
        {"curr_entropy_coeff", self->entropy_coeff},
        {"curr_kl_coeff", kl_coeff[0]},
    };
    *statistics = lope_measurements(values, LOPE_COUNT(values));
    return *statistics ? LOPE_OK : lope_out_of_memory(error);
}

static lope_status start(void *opaque, bool restored, lope_error *error) {
    ppo *self = opaque;
    LOPE_TRY(lope_program_prepare(&self->optimise, error));
    LOPE_TRY(lope_program_prepare(&self->estimate, error));
    if (!restored)
        LOPE_TRY(lope_moments_initialise(&self->returns, self->device, error));
    if (restored && self->kl_coeff_option == self->config->kl_coeff)
        return LOPE_OK;
    self->kl_coeff_option = self->config->kl_coeff;
    return lope_device_fill(self->device, self->kl_coeff, (float)self->kl_coeff_option, 1, error);
}

static void choose_what_to_watch(ppo *self) {
    lope_watchdog *watchdog = &self->watchdog;
    const lope_moments *policy = &self->policy_statistics;
    lope_watchdog_create(watchdog, self->device, SETTING(self, update));
    if (self->context->policy->filters)
        lope_watchdog_add(watchdog, mean_of(&self->context->policy->filter_health, 0),
                          "the variance of the observations");
    lope_watchdog_add(watchdog, mean_of(&self->summaries[LOG_PROBS], 0), "the policy's actions");
    lope_watchdog_add(watchdog, mean_of(&self->summaries[REWARDS], 0), "the rewards");
    lope_watchdog_add(watchdog, lope_moment_at(&self->returns, LOPE_MOMENT_VARIANCE, 0),
                      "the variance of the discounted returns");
    lope_watchdog_add(watchdog, mean_of(&self->summaries[VALUES], 0), "the critic's values");
    lope_watchdog_add(watchdog, mean_of(&self->summaries[ADVANTAGES], 0), "the advantages");
    lope_watchdog_add(watchdog, mean_of(policy, LOPE_PPO_POLICY_LOSS), "the policy loss");
    lope_watchdog_add(watchdog, mean_of(policy, LOPE_PPO_ENTROPY), "the entropy");
    lope_watchdog_add(watchdog, mean_of(policy, LOPE_PPO_KL), "the KL divergence");
    lope_watchdog_add(watchdog, mean_of(&self->value_statistics, LOPE_PPO_VALUE_LOSS_UNCLIPPED),
                      "the value loss");
    lope_watchdog_add(watchdog, self->optimiser.op.norm, "the gradient");
}

static lope_status size_minibatches(ppo *self, lope_error *error) {
    word size = (word)self->config->minibatch_size;
    self->sequence = self->context->policy->unrolls ? (word)self->config->model.max_seq_len : 1;
    self->rows = size - size % self->sequence;
    if (self->rows == 0)
        return lope_fail(error, LOPE_INVALID,
                         "minibatch_size (%u) is less than one sequence of a recurrent model: "
                         "raise it, or lower model.max_seq_len (%u)",
                         size, self->sequence);
    if (self->rows < size)
        lope_say(self->context->listener, LOPE_NOTE,
                 "a recurrent model learns from whole sequences of model.max_seq_len (%u) steps, "
                 "so its minibatches have %u steps and not %u",
                 self->sequence, self->rows, size);
    return LOPE_OK;
}

static lope_status create(const lope_context *context, void **created, lope_error *error) {
    ppo *self = *created = calloc(1, sizeof *self);
    if (!self)
        return lope_out_of_memory(error);
    const lope_config *config = self->config = &context->training->config;
    lope_device *device = self->device = context->device;
    lope_state *state = context->state;
    self->context = context;
    self->estimate.device = self->optimise.device = self->conclude.device = device;
    LOPE_TRY(size_minibatches(self, error));
    lope_optimiser_create(&self->optimiser, device, &context->policy->parameters, config->grad_clip,
                          config->adam_epsilon, lope_policy_part(context->policy, "optimizer").text,
                          state);

    self->settings = lope_device_reserve(device, sizeof(settings) / sizeof(word));
    self->kl_coeff = lope_device_reserve(device, 2);
    lope_state_add(state, (lope_state_entry){.dtype = LOPE_F32, .address = self->kl_coeff},
                   "%s/kl_coeff/value", context->policy->name);
    lope_state_add(state, (lope_state_entry){.dtype = LOPE_F64, .host = &self->kl_coeff_option},
                   "%s/kl_coeff/option", context->policy->name);
    self->returns = lope_moments_reserve(device, 1, true);
    lope_moments_register(&self->returns, lope_policy_part(context->policy, "return_filter").text,
                          state);

    for (int i = 0; i < SUMMARIES; i++)
        self->summaries[i] = lope_moments_reserve(device, 1, false);
    size_t rows = self->rows;
    self->policy_tally = lope_device_reserve(device, rows * LOPE_PPO_POLICY_STATISTICS);
    self->value_tally = lope_device_reserve(device, rows * LOPE_PPO_VALUE_STATISTICS);
    self->policy_statistics = lope_moments_reserve(device, LOPE_PPO_POLICY_STATISTICS, false);
    self->value_statistics = lope_moments_reserve(device, LOPE_PPO_VALUE_STATISTICS, false);
    choose_what_to_watch(self);
    return fit_programs(self, error);
}

static void destroy(void *opaque) {
    ppo *self = opaque;
    lope_program_release(&self->estimate);
    lope_program_release(&self->optimise);
    lope_program_release(&self->conclude);
    free(self);
}

const lope_algorithm lope_ppo = {"PPO", create, destroy, start, update, check, report};
