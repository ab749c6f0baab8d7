#include "algo/advantages.h"

// A pass over part of a selection, and what it keeps. One of the last two may be left out.
typedef struct survey {
    lope_source source;
    lope_selection samples;
    word first, rows;
    lope_address values;
    const lope_importance_op *importance;
} survey;

static void record_survey(lope_actor_critic *self, survey pass) {
    lope_program *program = &self->estimate;
    lope_source source = pass.source;
    lope_program_pass_from(program, pass.first, pass.rows);
    if (pass.samples.list != LOPE_NONE || pass.importance) {
        source.samples = lope_program_scratch(program, 1);
        LOPE_ADD_OP(program, LOPE_OP_PICK, pick,
                    {.from = pass.samples, .key = LOPE_NONE, .samples = source.samples});
    }
    int roles = (pass.importance ? LOPE_ACTOR : 0) | (pass.values == LOPE_NONE ? 0 : LOPE_CRITIC);
    lope_forward forward;
    lope_policy_record(self->context->policy, program, roles, source, &forward);
    if (roles & LOPE_CRITIC)
        LOPE_ADD_OP(program, LOPE_OP_KEEP, keep, {forward.value, source.samples, pass.values});
    if (!pass.importance)
        return;
    lope_importance_op op = *pass.importance;
    op.distribution = forward.distribution;
    op.samples = source.samples;
    op.spare = lope_program_scratch(program, 2 + op.distribution.options);
    LOPE_ADD_OP(program, LOPE_OP_IMPORTANCE, importance, op);
}

static void record_values(lope_actor_critic *self, lope_source source, lope_selection samples,
                          lope_address values) {
    record_survey(self, (survey){source, samples, 0, samples.count, values, NULL});
}

// Over the whole batch, in the sequences that are learned from. The last may be short.
static void record_unrolled(lope_actor_critic *self, lope_address parameters, lope_address values,
                            const lope_importance_op *importance) {
    const lope_batch *batch = self->context->batch;
    survey pass = {.source = lope_batch_source(batch, LOPE_NONE),
                   .samples = self->context->policy->unrolls ? batch->in_order : batch->samples,
                   .values = values,
                   .importance = importance};
    pass.source.parameters = parameters;
    pass.source.next = batch->next;
    for (; pass.first < pass.samples.count; pass.first += pass.rows) {
        word left = pass.samples.count - pass.first;
        pass.source.sequence = left < self->sequence ? left : self->sequence;
        pass.rows = left - left % pass.source.sequence;
        record_survey(self, pass);
    }
}

// From the samples' values on.
static void record_advantages(lope_actor_critic *self, bool corrects) {
    const lope_config *config = self->config;
    const lope_batch *batch = self->context->batch;
    lope_program *program = &self->estimate;
    if (batch->cuts > 0)
        record_values(self, lope_batch_cut_source(batch), (lope_selection){LOPE_NONE, batch->cuts},
                      batch->cut_values);
    if (config->normalize_rewards)
        lope_moments_record(program, &self->returns, &batch->discounted_returns, 1, batch->samples);

    lope_program_pass(program, batch->trajectories.count);
    LOPE_ADD_OP(program, LOPE_OP_ADVANTAGE, advantage,
                {.trajectories = batch->trajectories,
                 .gamma = (float)config->gamma,
                 .lambda = (float)config->lambda,
                 .rewards = batch->rewards,
                 .next = batch->next,
                 .values = batch->values,
                 .cut_values = batch->cut_values,
                 .return_moments = config->normalize_rewards ? self->returns.address : LOPE_NONE,
                 .advantages = batch->advantages,
                 .targets = batch->targets,
                 .ratios = corrects ? self->ratios : LOPE_NONE,
                 .target_ratio_cap = (float)config->vtrace_clip_rho_threshold,
                 .advantage_ratio_cap = (float)config->vtrace_clip_pg_rho_threshold,
                 .residuals = self->residuals});
    const lope_address tables[LOPE_SUMMARIES] = {
        [LOPE_OF_LOG_PROBS] = batch->behaviour.log_probs,
        [LOPE_OF_REWARDS] = batch->rewards,
        [LOPE_OF_VALUES] = batch->values,
        [LOPE_OF_ADVANTAGES] = batch->advantages,
        [LOPE_OF_TARGETS] = batch->targets,
        [LOPE_OF_RATIOS] = self->ratios,
        [LOPE_OF_RESIDUALS] = corrects ? self->residuals : batch->advantages};
    lope_moments_record(program, self->summaries, tables,
                        self->objective.weighs_importance ? LOPE_SUMMARIES : LOPE_OF_RATIOS,
                        batch->samples);
}

void lope_record_on_policy_estimate(lope_actor_critic *self) {
    const lope_batch *batch = self->context->batch;
    if (!batch->has_values && !batch->is_followed)
        record_values(self, lope_batch_source(batch, LOPE_NONE), batch->samples, batch->values);
    record_advantages(self, false);
}

void lope_record_importance(lope_actor_critic *self, lope_address target) {
    const lope_batch *batch = self->context->batch;
    lope_importance_op op = {.behaviour = batch->behaviour,
                             .ratios = self->ratios,
                             .log_probs = LOPE_NONE,
                             .distributions = LOPE_NONE};
    if (target == LOPE_NONE) {
        record_unrolled(self, LOPE_NONE, batch->values, &op);
        return;
    }
    op.log_probs = self->proximal.log_probs = self->target_log_probs;
    op.distributions = self->proximal.distributions = self->target_distributions;
    op.most_log_gap = (float)log(self->config->target_worker_clipping);
    record_unrolled(self, target, LOPE_NONE, &op);
    record_unrolled(self, LOPE_NONE, batch->values, NULL);
}

void lope_record_vtrace(lope_actor_critic *self) {
    record_advantages(self, self->config->vtrace);
}
