// PPO's losses (Schulman et al., 2017), as gradients of the network's outputs.
#ifndef LOPE_FORMULA_PPO_LOSS_H
#define LOPE_FORMULA_PPO_LOSS_H

#include "formula/distributions.h"

FORMULA void add_to_tally(const lope_block *block, lope_tally tally, word statistics,
                          word statistic, word row, lanes value) {
    GLOBAL float *table = floats_at(block, tally.table + statistic);
    value *= tally.weight;
    if (block->step > tally.first_step)
        value += lanes_gather(table, lane_rows(block, row) * statistics);
    lanes_scatter(table + (long_word)(block->first + row) * statistics, statistics, value,
                  live_lanes(block, row));
}

FORMULA void policy_loss(const lope_block *block, const lope_policy_loss_op *op, word row) {
    bool tallies = block->step >= op->tally.first_step;
    lane_words samples = words_load(word_column_at(block, op->samples) + row);
    assessed_rows at = {samples, op->distribution, op->gradient, op->behaviour, row, tallies};
    assessment now = assess(block, &at);

    const GLOBAL float *moments = floats_at(block, op->advantage_moments);
    lanes advantage = lanes_gather(floats_at(block, op->advantages), samples);
    advantage = (advantage - moments[LOPE_MOMENT_MEAN]) * moments[LOPE_MOMENT_SCALE];
    lanes old_log_prob = lanes_gather(floats_at(block, op->behaviour.log_probs), samples);
    lanes ratio = lanes_exp(now.log_prob - old_log_prob);
    float clip = *floats_at(block, op->clip);
    lanes bounded_ratio = lanes_clamp(ratio, 1.0f - clip, 1.0f + clip);
    lanes gain = ratio * advantage, bounded_gain = bounded_ratio * advantage;
    lane_mask clipped = bounded_gain < gain;

    assessment_slopes slopes;
    slopes.log_prob = lanes_select(clipped, lanes_of(0.0f), -op->row_weight * gain);
    slopes.entropy = -op->row_weight * *floats_at(block, op->entropy_coeff);
    slopes.kl = op->kl_coeff == LOPE_NONE ? 0.0f : op->row_weight * *floats_at(block, op->kl_coeff);
    differentiate(block, &at, slopes);

    if (tallies) {
        const word count = LOPE_PPO_POLICY_STATISTICS;
        lanes outside = lanes_select(bounded_ratio == ratio, lanes_of(0.0f), lanes_of(1.0f));
        lanes surrogate = lanes_select(clipped, bounded_gain, gain);
        add_to_tally(block, op->tally, count, LOPE_PPO_POLICY_LOSS, row, -surrogate);
        add_to_tally(block, op->tally, count, LOPE_PPO_ENTROPY, row, now.entropy);
        add_to_tally(block, op->tally, count, LOPE_PPO_KL, row, now.kl);
        add_to_tally(block, op->tally, count, LOPE_PPO_CLIPPED, row, outside);
    }
}

FORMULA void value_loss(const lope_block *block, const lope_value_loss_op *op, word row) {
    lane_words samples = words_load(word_column_at(block, op->samples) + row);
    lanes target = lanes_gather(floats_at(block, op->targets), samples);
    lanes error = load_column(block, op->values, row) - target, square = error * error;
    lanes gradient = lanes_select(square > op->cap, lanes_of(0.0f), 2.0f * op->row_weight * error);
    store_column(block, op->gradient, row, gradient);
    if (block->step >= op->tally.first_step) {
        const word count = LOPE_PPO_VALUE_STATISTICS;
        lanes capped = lanes_at_most(square, op->cap);
        add_to_tally(block, op->tally, count, LOPE_PPO_VALUE_LOSS, row, capped);
        add_to_tally(block, op->tally, count, LOPE_PPO_VALUE_LOSS_UNCLIPPED, row, square);
    }
}

// RLlib's rule. The bounds keep the coefficient able to come back from a long run in one direction.
FORMULA void adapt_kl(const lope_block *block, const lope_adapt_kl_op *op, word row) {
    (void)row;
    float kl = *floats_at(block, op->kl);
    GLOBAL float *coefficient = floats_at(block, op->coefficient);
    *floats_at(block, op->before) = *coefficient;
    if (kl > 2.0f * op->target && *coefficient < 1e8f)
        *coefficient *= 1.5f;
    else if (kl<0.5f * op->target && * coefficient> 1e-8f)
        *coefficient *= 0.5f;
}

#endif
