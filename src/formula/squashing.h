// Policies whose numbers go through tanh, and that learn by climbing their critics: SAC (Haarnoja
// et al., 2018), and with no log standard deviations, TD3 (Fujimoto et al., 2018).
#ifndef LOPE_FORMULA_SQUASHING_H
#define LOPE_FORMULA_SQUASHING_H

#include "formula/action_values.h"

#define LEAST_LOG_STD (-20.0f)
#define MOST_LOG_STD 2.0f

FORMULA lanes bounded_log_std(const lope_block *block, lope_distribution distribution, word i,
                              word row) {
    return lanes_clamp(load_column(block, distribution.log_stds + i, row), LEAST_LOG_STD,
                       MOST_LOG_STD);
}

// log(1 - tanh(x)^2), which stays accurate where tanh rounds to 1.
FORMULA lanes log_tanh_slope(lanes x) {
    lanes size = lanes_select(x < 0.0f, -x, x);
    return 2.0f * (0.693147181f - size - lanes_log(1.0f + lanes_exp(-2.0f * size)));
}

FORMULA void squash(const lope_block *block, const lope_squash_op *op, word row) {
    lope_squashed policy = op->policy;
    lope_distribution distribution = policy.distribution;
    lanes log_prob = lanes_of(0.0f);
    EACH_CATEGORY(part, distribution) {
        lope_column logits = distribution.logits + part.first;
        softmax sums = softmax_of(block, logits, part.size, row);
        lanes log_total = lanes_log(sums.total);
        for (word i = 0; i < part.size; i++) {
            lanes own = load_column(block, logits + i, row) - sums.peak - log_total;
            lanes chance = lanes_exp(own);
            store_column(block, policy.chances + part.first + i, row, chance);
            log_prob += chance * own;
        }
    }
    for (word i = 0; i < distribution.numbers; i++) {
        lanes action = load_column(block, distribution.means + i, row), noise = lanes_of(0.0f);
        if (op->key != LOPE_NONE)
            noise = random_normal(load_key(words_at(block, op->key)), words_of(op->draw),
                                  lane_rows(block, row) * distribution.numbers + i);
        if (distribution.log_stds == LOPE_NONE) {
            noise = lanes_clamp(noise * op->noise, -op->noise_clip, op->noise_clip);
            action = lanes_clamp(lanes_tanh(action) + noise, -1.0f, 1.0f);
        } else {
            lanes log_std = bounded_log_std(block, distribution, i, row);
            log_prob += gaussian_log_prob(noise, log_std);
            noise *= lanes_exp(log_std);
            log_prob -= log_tanh_slope(action + noise);
            action = lanes_tanh(action + noise);
        }
        store_column(block, policy.actions + i, row, action);
        store_column(block, policy.noises + i, row, noise);
    }
    store_column(block, policy.log_prob, row, log_prob);
}

FORMULA lanes temperature_at(const lope_block *block, lope_address log_temperature) {
    return log_temperature == LOPE_NONE ? lanes_of(0.0f)
                                        : lanes_exp(lanes_of(*floats_at(block, log_temperature)));
}

// What a critic expects of the policy.
FORMULA lanes expected_value(const lope_block *block, const lope_squashed *policy,
                             lope_column critic, word row) {
    if (policy->distribution.choices == 0)
        return load_column(block, critic, row);
    lanes sum = lanes_of(0.0f);
    for (word i = 0; i < policy->distribution.options; i++)
        sum += load_column(block, policy->chances + i, row) * load_column(block, critic + i, row);
    return sum;
}

// The lower of the critics' expectations, and whether it is the twin's.
FORMULA lanes lower_value(const lope_block *block, const lope_squashed *policy, lope_twins critics,
                          word row, lane_mask *is_twins) {
    lanes first = expected_value(block, policy, critics.first, row);
    lanes twin =
        critics.twin == LOPE_NONE ? first : expected_value(block, policy, critics.twin, row);
    *is_twins = twin < first;
    return lanes_select(*is_twins, twin, first);
}

FORMULA void policy_target(const lope_block *block, const lope_policy_target_op *op, word row) {
    lane_mask is_twins;
    lanes value = lower_value(block, &op->policy, op->critics, row, &is_twins);
    store_target(block, op->bootstrap, row,
                 value - temperature_at(block, op->log_temperature) *
                             load_column(block, op->policy.log_prob, row));
}

// The gradient of one choice's logits. Returns the log of the number of options that it allows.
FORMULA lanes climb_choice(const lope_block *block, const lope_climb_op *op, category part,
                           lanes temperature, lane_mask is_twins, word row) {
    lope_column logits = op->policy.distribution.logits + part.first;
    lope_column chances = op->policy.chances + part.first;
    lope_column gradients = op->logit_gradient + part.first;
    lope_column twin = op->critics.twin == LOPE_NONE ? op->critics.first : op->critics.twin;
    lanes mean = lanes_of(0.0f);
    for (word i = 0; i < part.size; i++) {
        lanes chance = load_column(block, chances + i, row);
        lanes cost = temperature * lanes_log(chance) -
                     lanes_select(is_twins, load_column(block, twin + part.first + i, row),
                                  load_column(block, op->critics.first + part.first + i, row));
        store_column(block, gradients + i, row, cost);
        mean += chance * cost;
    }
    for (word i = 0; i < part.size; i++)
        store_column(block, gradients + i, row,
                     op->row_weight * load_column(block, chances + i, row) *
                         (load_column(block, gradients + i, row) - mean));
    return lanes_log(count_allowed(block, logits, part.size, row));
}

FORMULA void climb(const lope_block *block, const lope_climb_op *op, word row) {
    lope_distribution distribution = op->policy.distribution;
    lane_mask is_twins;
    lanes value = lower_value(block, &op->policy, op->critics, row, &is_twins);
    lanes temperature = temperature_at(block, op->log_temperature);
    lanes log_prob = load_column(block, op->policy.log_prob, row);
    lanes wanted = lanes_of(op->target_entropy);
    EACH_CATEGORY(part, distribution) {
        wanted += op->entropy_share * climb_choice(block, op, part, temperature, is_twins, row);
    }
    word outputs = distribution.choices ? distribution.options : 1;
    for (word i = 0; distribution.numbers > 0 && i < outputs; i++) {
        lanes slope = lanes_of(-op->row_weight);
        if (distribution.choices)
            slope *= load_column(block, op->policy.chances + i, row);
        store_column(block, op->gradients.first + i, row, slope * (1.0f - one_if(is_twins)));
        if (op->critics.twin != LOPE_NONE)
            store_column(block, op->gradients.twin + i, row, slope * one_if(is_twins));
    }
    store_by_row(block, op->losses, row, temperature * log_prob - value);
    store_by_row(block, op->log_probs, row, log_prob);
    store_by_row(block, op->surpluses, row, -(log_prob + wanted) * op->row_weight);
}

FORMULA void unsquash(const lope_block *block, const lope_unsquash_op *op, word row) {
    lope_squashed policy = op->policy;
    lanes warmth = op->row_weight * temperature_at(block, op->log_temperature);
    for (word i = 0; i < policy.distribution.numbers; i++) {
        lanes action = load_column(block, policy.actions + i, row);
        lanes slope = load_column(block, op->action_gradient + i, row) * (1.0f - action * action) +
                      2.0f * warmth * action;
        store_column(block, op->mean_gradient + i, row, slope);
        if (policy.distribution.log_stds == LOPE_NONE)
            continue;
        lane_mask is_free = bounded_log_std(block, policy.distribution, i, row) ==
                            load_column(block, policy.distribution.log_stds + i, row);
        store_column(block, op->log_std_gradient + i, row,
                     one_if(is_free) *
                         (slope * load_column(block, policy.noises + i, row) - warmth));
    }
}

#endif
