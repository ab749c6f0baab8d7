// The losses of PPO (Schulman et al., 2017) and of the other actor-critics, as gradients of the
// network's outputs.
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

FORMULA void weigh_importance(const lope_block *block, const lope_importance_op *op, word row) {
    lane_words samples = words_load(word_column_at(block, op->samples) + row);
    lope_distribution given = op->distribution;
    assessed_rows at = {samples, given, given, op->behaviour, row, false};
    at.gradient.logits = op->spare + 2;
    lanes now = assess(block, &at).log_prob;
    lanes then = lanes_gather(floats_at(block, op->behaviour.log_probs), samples);
    lanes least = then - op->most_log_gap;
    store_column(block, op->spare, row, lanes_exp(now - then));
    store_column(block, op->spare + 1, row, lanes_select(now < least, least, now));

    for (word one = row, end = row + live_lanes(block, row); one < end; one++) {
        word sample = sample_of_row(block, op->samples, one);
        floats_at(block, op->ratios)[sample] = column_at(block, op->spare)[one];
        if (op->log_probs == LOPE_NONE)
            continue;
        floats_at(block, op->log_probs)[sample] = column_at(block, op->spare + 1)[one];
        GLOBAL float *kept =
            floats_at(block, op->distributions + sample * distribution_width(given));
        for (word i = 0; i < given.options; i++)
            *kept++ = column_at(block, given.logits + i)[one];
        for (word i = 0; i < given.numbers; i++) {
            kept[i] = column_at(block, given.means + i)[one];
            kept[given.numbers + i] = column_at(block, given.log_stds + i)[one];
        }
    }
}

// What a row's policy gains, which is the loss's negative.
typedef struct policy_gain {
    lanes value, slope; // the slope is by the action's log-probability
    lanes outside;      // 1 where the ratio is outside the clip
} policy_gain;

FORMULA policy_gain clipped_surrogate(lanes log_ratio, lanes advantage, float clip) {
    lanes ratio = lanes_exp(log_ratio);
    lanes bounded_ratio = lanes_clamp(ratio, 1.0f - clip, 1.0f + clip);
    lanes gain = ratio * advantage, bounded_gain = bounded_ratio * advantage;
    lane_mask clipped = bounded_gain < gain;
    policy_gain result = {lanes_select(clipped, bounded_gain, gain),
                          lanes_select(clipped, lanes_of(0.0f), gain),
                          lanes_select(bounded_ratio == ratio, lanes_of(0.0f), lanes_of(1.0f))};
    return result;
}

FORMULA void policy_loss(const lope_block *block, const lope_policy_loss_op *op, word row) {
    bool tallies = block->step >= op->tally.first_step, is_proximal = op->clip != LOPE_NONE;
    lane_words samples = words_load(word_column_at(block, op->samples) + row);
    assessed_rows at = {samples, op->distribution,      op->gradient, op->behaviour,
                        row,     tallies && is_proximal};
    assessment now = assess(block, &at);

    lanes advantage = lanes_gather(floats_at(block, op->advantages), samples);
    if (op->advantage_moments != LOPE_NONE) {
        const GLOBAL float *moments = floats_at(block, op->advantage_moments);
        advantage = (advantage - moments[LOPE_MOMENT_MEAN]) * moments[LOPE_MOMENT_SCALE];
    }
    policy_gain gain = {advantage * now.log_prob, advantage, lanes_of(0.0f)};
    if (is_proximal) {
        lanes old_log_prob = lanes_gather(floats_at(block, op->behaviour.log_probs), samples);
        gain =
            clipped_surrogate(now.log_prob - old_log_prob, advantage, *floats_at(block, op->clip));
    }

    assessment_slopes slopes;
    slopes.log_prob = -op->row_weight * gain.slope;
    slopes.entropy = -op->row_weight * *floats_at(block, op->entropy_coeff);
    slopes.kl = op->kl_coeff == LOPE_NONE ? 0.0f : op->row_weight * *floats_at(block, op->kl_coeff);
    differentiate(block, &at, slopes);

    if (tallies) {
        const word count = LOPE_PPO_POLICY_STATISTICS;
        add_to_tally(block, op->tally, count, LOPE_PPO_POLICY_LOSS, row, -gain.value);
        add_to_tally(block, op->tally, count, LOPE_PPO_ENTROPY, row, now.entropy);
        add_to_tally(block, op->tally, count, LOPE_PPO_KL, row, now.kl);
        add_to_tally(block, op->tally, count, LOPE_PPO_CLIPPED, row, gain.outside);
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
