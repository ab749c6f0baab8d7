// Action distributions: categorical and diagonal Gaussian.
#ifndef LOPE_FORMULA_DISTRIBUTIONS_H
#define LOPE_FORMULA_DISTRIBUTIONS_H

#include "formula/batching.h"

#define HALF_LOG_TWO_PI 0.918938533f

FORMULA lanes load_column(const lope_block *block, lope_column column, word row) {
    return lanes_load(column_at(block, column) + row);
}

FORMULA void store_column(const lope_block *block, lope_column column, word row, lanes value) {
    lanes_store(column_at(block, column) + row, value);
}

// A categorical distribution's probability i is exp(logit i - peak) / total.
typedef struct softmax {
    lanes peak, total;
} softmax;

FORMULA softmax softmax_of(const lope_block *block, lope_distribution logits, word row) {
    softmax result = {load_column(block, logits.centre, row), lanes_of(0.0f)};
    for (word i = 1; i < logits.size; i++) {
        lanes logit = load_column(block, logits.centre + i, row);
        result.peak = lanes_select(logit > result.peak, logit, result.peak);
    }
    for (word i = 0; i < logits.size; i++)
        result.total += lanes_exp(load_column(block, logits.centre + i, row) - result.peak);
    return result;
}

// `noise` is the action's distance from the mean, in standard deviations.
FORMULA lanes gaussian_log_prob(lanes noise, lanes log_std) {
    return -0.5f * noise * noise - log_std - HALF_LOG_TWO_PI;
}

FORMULA lanes choose_category(const lope_block *block, const lope_act_op *op, softmax sums,
                              word row) {
    lope_distribution logits = op->distribution;
    lanes choice = lanes_of(0.0f);
    if (op->key == LOPE_NONE) {
        for (word i = logits.size; i-- > 0;)
            choice = lanes_select(load_column(block, logits.centre + i, row) == sums.peak,
                                  lanes_of((float)i), choice);
        return choice;
    }
    lope_key key = load_key(words_at(block, op->key));
    lanes mark = sums.total * random_uniform(key, words_of(block->step), lane_rows(block, row));
    lanes passed = lanes_of(0.0f);
    for (word i = 0; i + 1 < logits.size; i++) {
        passed += lanes_exp(load_column(block, logits.centre + i, row) - sums.peak);
        choice = lanes_select(passed < mark, lanes_of((float)(i + 1)), choice);
    }
    return choice;
}

FORMULA void act_categorical(const lope_block *block, const lope_act_op *op, word row) {
    word size = op->distribution.size, live = live_lanes(block, row), copy = block->first + row;
    softmax sums = softmax_of(block, op->distribution, row);
    lanes choice = choose_category(block, op, sums, row);
    // A NaN among the logits must reach the environment's check, not pass for choice 0.
    choice += sums.total * 0.0f;
    lanes_scatter(floats_at(block, op->env_actions + copy), 1, choice, live);
    if (op->behaviour.actions == LOPE_NONE)
        return;

    word sample = block->step * op->copies + copy;
    GLOBAL float *log_probs = floats_at(block, op->behaviour.distributions + sample * size);
    lanes log_total = lanes_log(sums.total), chosen = choice;
    for (word i = 0; i < size; i++) {
        lanes logit = load_column(block, op->distribution.centre + i, row);
        lanes log_prob = logit - sums.peak - log_total;
        chosen = lanes_select(choice == (float)i, log_prob, chosen);
        lanes_scatter(log_probs + i, size, log_prob, live);
    }
    lanes_scatter(floats_at(block, op->behaviour.actions + sample), 1, choice, live);
    lanes_scatter(floats_at(block, op->behaviour.log_probs + sample), 1, chosen, live);
}

FORMULA void act_gaussian(const lope_block *block, const lope_act_op *op, word row) {
    word size = op->distribution.size, live = live_lanes(block, row), copy = block->first + row;
    word sample = block->step * op->copies + copy;
    bool keeps = op->behaviour.actions != LOPE_NONE;
    lanes log_prob = lanes_of(0.0f);
    for (word i = 0; i < size; i++) {
        lanes mean = load_column(block, op->distribution.centre + i, row);
        lanes log_std = load_column(block, op->distribution.log_std + i, row);
        lanes noise = lanes_of(0.0f);
        if (op->key != LOPE_NONE)
            noise = random_normal(load_key(words_at(block, op->key)), words_of(block->step),
                                  lane_rows(block, row) * size + i);
        lanes action = mean + lanes_exp(log_std) * noise;
        const GLOBAL float *bounds = floats_at(block, op->bounds + 4 * i);
        lanes bounded = lanes_clamp(action * bounds[0] + bounds[1], bounds[2], bounds[3]);
        lanes_scatter(floats_at(block, op->env_actions + copy * size + i), size, bounded, live);
        if (keeps) {
            GLOBAL float *kept = floats_at(block, op->behaviour.distributions + sample * 2 * size);
            lanes_scatter(kept + i, 2 * size, mean, live);
            lanes_scatter(kept + size + i, 2 * size, log_std, live);
            lanes_scatter(floats_at(block, op->behaviour.actions + sample * size + i), size, action,
                          live);
            log_prob += gaussian_log_prob(noise, log_std) + action * 0.0f; // carries a NaN
        }
    }
    if (keeps)
        lanes_scatter(floats_at(block, op->behaviour.log_probs + sample), 1, log_prob, live);
}

FORMULA void act(const lope_block *block, const lope_act_op *op, word row) {
    if (op->distribution.log_std == LOPE_NONE)
        act_categorical(block, op, row);
    else
        act_gaussian(block, op, row);
}

// How the present policy sees a stored sample.
typedef struct assessment {
    lanes log_prob; // of the stored action
    lanes entropy;
    lanes kl; // KL(behaviour || present), if asked for
} assessment;

// The derivative of a loss by each part of an assessment.
typedef struct assessment_slopes {
    lanes log_prob;
    float entropy, kl;
} assessment_slopes;

// A stored sample in each lane, and where its distribution and that one's gradient are.
typedef struct assessed_rows {
    lane_words samples;
    lope_distribution distribution, gradient;
    lope_behaviour behaviour;
    word row;
    bool with_kl;
} assessed_rows;

// Leaves log-probabilities in place of the logits, and probabilities in the gradient's columns.
FORMULA assessment assess_categorical(const lope_block *block, const assessed_rows *at) {
    word size = at->distribution.size;
    softmax sums = softmax_of(block, at->distribution, at->row);
    lanes log_total = lanes_log(sums.total), share = 1.0f / sums.total;
    lanes action = lanes_gather(floats_at(block, at->behaviour.actions), at->samples);
    assessment result = {lanes_of(0.0f), lanes_of(0.0f), lanes_of(0.0f)};
    for (word i = 0; i < size; i++) {
        lanes shifted = load_column(block, at->distribution.centre + i, at->row) - sums.peak;
        lanes log_prob = shifted - log_total, probability = lanes_exp(shifted) * share;
        store_column(block, at->distribution.centre + i, at->row, log_prob);
        store_column(block, at->gradient.centre + i, at->row, probability);
        result.log_prob = lanes_select(action == (float)i, log_prob, result.log_prob);
        result.entropy -= probability * log_prob;
        if (at->with_kl) {
            const GLOBAL float *stored = floats_at(block, at->behaviour.distributions + i);
            lanes old = lanes_gather(stored, at->samples * size);
            result.kl += lanes_exp(old) * (old - log_prob);
        }
    }
    return result;
}

FORMULA void differentiate_categorical(const lope_block *block, const assessed_rows *at,
                                       lanes entropy, assessment_slopes slopes) {
    word size = at->distribution.size;
    lanes action = lanes_gather(floats_at(block, at->behaviour.actions), at->samples);
    for (word i = 0; i < size; i++) {
        lanes log_prob = load_column(block, at->distribution.centre + i, at->row);
        lanes probability = load_column(block, at->gradient.centre + i, at->row);
        lanes taken = lanes_select(action == (float)i, lanes_of(1.0f), lanes_of(0.0f));
        lanes gradient = slopes.log_prob * (taken - probability) -
                         slopes.entropy * probability * (log_prob + entropy);
        if (slopes.kl != 0.0f) {
            const GLOBAL float *stored = floats_at(block, at->behaviour.distributions + i);
            gradient +=
                slopes.kl * (probability - lanes_exp(lanes_gather(stored, at->samples * size)));
        }
        store_column(block, at->gradient.centre + i, at->row, gradient);
    }
}

// One dimension of a Gaussian. Distances are in its present standard deviations.
typedef struct gaussian_axis {
    lanes log_std, precision; // precision is 1 / the standard deviation
    lanes noise;              // of the stored action
    lanes drift, log_spread;  // the behaviour's mean, and the log of its standard deviation
} gaussian_axis;

FORMULA gaussian_axis gaussian_axis_at(const lope_block *block, const assessed_rows *at, word i,
                                       bool with_kl) {
    word size = at->distribution.size;
    lanes mean = load_column(block, at->distribution.centre + i, at->row);
    lanes action = lanes_gather(floats_at(block, at->behaviour.actions + i), at->samples * size);
    gaussian_axis axis;
    axis.log_std = load_column(block, at->distribution.log_std + i, at->row);
    axis.precision = lanes_exp(-axis.log_std);
    axis.noise = (action - mean) * axis.precision;
    axis.drift = axis.log_spread = lanes_of(0.0f);
    if (with_kl) {
        const GLOBAL float *stored = floats_at(block, at->behaviour.distributions + i);
        axis.drift = (lanes_gather(stored, at->samples * (2 * size)) - mean) * axis.precision;
        axis.log_spread = lanes_gather(stored + size, at->samples * (2 * size)) - axis.log_std;
    }
    return axis;
}

// The behaviour's mean square distance from the present mean, less 1.
FORMULA lanes gaussian_excess(gaussian_axis axis) {
    return lanes_exp(2.0f * axis.log_spread) - 1.0f + axis.drift * axis.drift;
}

FORMULA assessment assess_gaussian(const lope_block *block, const assessed_rows *at) {
    assessment result = {lanes_of(0.0f), lanes_of(0.0f), lanes_of(0.0f)};
    for (word i = 0; i < at->distribution.size; i++) {
        gaussian_axis axis = gaussian_axis_at(block, at, i, at->with_kl);
        result.log_prob += gaussian_log_prob(axis.noise, axis.log_std);
        result.entropy += axis.log_std + (0.5f + HALF_LOG_TWO_PI);
        if (at->with_kl)
            result.kl += 0.5f * gaussian_excess(axis) - axis.log_spread;
    }
    return result;
}

FORMULA void differentiate_gaussian(const lope_block *block, const assessed_rows *at,
                                    assessment_slopes slopes) {
    for (word i = 0; i < at->distribution.size; i++) {
        gaussian_axis axis = gaussian_axis_at(block, at, i, slopes.kl != 0.0f);
        lanes by_mean = slopes.log_prob * axis.noise - slopes.kl * axis.drift;
        lanes by_log_std = slopes.log_prob * (axis.noise * axis.noise - 1.0f) + slopes.entropy;
        if (slopes.kl != 0.0f)
            by_log_std -= slopes.kl * gaussian_excess(axis);
        store_column(block, at->gradient.centre + i, at->row, by_mean * axis.precision);
        store_column(block, at->gradient.log_std + i, at->row, by_log_std);
    }
}

FORMULA assessment assess(const lope_block *block, const assessed_rows *at) {
    if (at->distribution.log_std == LOPE_NONE)
        return assess_categorical(block, at);
    return assess_gaussian(block, at);
}

// Follows assess, whose entropy it is given.
FORMULA void differentiate(const lope_block *block, const assessed_rows *at, lanes entropy,
                           assessment_slopes slopes) {
    if (at->distribution.log_std == LOPE_NONE)
        differentiate_categorical(block, at, entropy, slopes);
    else
        differentiate_gaussian(block, at, slopes);
}

#endif
