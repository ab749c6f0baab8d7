// Action distributions: categorical choices and a diagonal Gaussian, all independent.
#ifndef LOPE_FORMULA_DISTRIBUTIONS_H
#define LOPE_FORMULA_DISTRIBUTIONS_H

#include "formula/batching.h"

#define HALF_LOG_TWO_PI 0.918938533f

// Far below any logit, yet its product with the smallest probability is still nothing.
#define MASKED_LOGIT (-1e18f)

// An option whose weight is smaller than this is never chosen, whatever the rounding.
#define LEAST_WEIGHT 1e-30f

FORMULA lanes load_column(const lope_block *block, lope_column column, word row) {
    return lanes_load(column_at(block, column) + row);
}

FORMULA void store_column(const lope_block *block, lope_column column, word row, lanes value) {
    lanes_store(column_at(block, column) + row, value);
}

FORMULA void mask_options(const lope_block *block, const lope_mask_op *op, word row) {
    lane_words samples = op->samples == LOPE_NONE
                             ? lane_rows(block, row)
                             : words_load(word_column_at(block, op->samples) + row);
    const GLOBAL word *mask = words_at(block, op->observations + op->first_word);
    bool is_packed = op->kind == LOPE_BYTES;
    // Only an episode's last observation may allow nothing. That says nothing of its worth.
    lane_words any = words_of(0);
    for (word i = 0; i < (is_packed ? (op->options + 3) / 4 : op->options); i++)
        any |= words_gather(mask + i, samples * op->row_words) << (is_packed ? 0u : 1u);
    for (word i = 0; i < op->options; i++) {
        lane_words bits = words_gather(mask + (is_packed ? i / 4 : i), samples * op->row_words);
        bits = is_packed ? bits >> (i % 4 * 8) & 255u : bits << 1; // a float's sign does not count
        store_column(block, op->logits + i, row,
                     lanes_select((bits != 0u) | (any == 0u),
                                  load_column(block, op->logits + i, row), lanes_of(MASKED_LOGIT)));
    }
}

FORMULA word action_width(lope_distribution distribution) {
    return distribution.numbers + distribution.choices;
}

FORMULA word distribution_width(lope_distribution distribution) {
    return distribution.options + 2 * distribution.numbers;
}

// One choice: its number, and its options among those of all.
typedef struct category {
    word index, first, size;
} category;

FORMULA category first_category(const lope_block *block, lope_distribution distribution) {
    category part = {0, 0, distribution.options};
    if (distribution.option_counts != LOPE_NONE)
        part.size = *words_at(block, distribution.option_counts);
    return part;
}

FORMULA category next_category(const lope_block *block, lope_distribution distribution,
                               category part) {
    category next = {part.index + 1, part.first + part.size, 0};
    if (next.index < distribution.choices)
        next.size = words_at(block, distribution.option_counts)[next.index];
    return next;
}

#define EACH_CATEGORY(part, distribution)                                                          \
    for (category part = first_category(block, distribution);                                      \
         (part).index < (distribution).choices; (part) = next_category(block, distribution, part))

// A categorical distribution's probability i is exp(logit i - peak) / total.
typedef struct softmax {
    lanes peak, total;
} softmax;

FORMULA softmax softmax_of(const lope_block *block, lope_column logits, word size, word row) {
    softmax result = {load_column(block, logits, row), lanes_of(0.0f)};
    for (word i = 1; i < size; i++) {
        lanes logit = load_column(block, logits + i, row);
        result.peak = lanes_select(logit > result.peak, logit, result.peak);
    }
    for (word i = 0; i < size; i++)
        result.total += lanes_exp(load_column(block, logits + i, row) - result.peak);
    return result;
}

// `noise` is the action's distance from the mean, in standard deviations.
FORMULA lanes gaussian_log_prob(lanes noise, lanes log_std) {
    return -0.5f * noise * noise - log_std - HALF_LOG_TWO_PI;
}

// Each element of each row's action has a draw of its own.
FORMULA lane_words draw_numbers(const lope_block *block, const lope_act_op *op, word row,
                                word element) {
    return lane_rows(block, row) * action_width(op->distribution) + element;
}

FORMULA lanes choose_option(const lope_block *block, const lope_act_op *op, category part,
                            softmax sums, word row) {
    lope_column logits = op->distribution.logits + part.first;
    lanes choice = lanes_of(0.0f);
    if (op->key == LOPE_NONE) {
        for (word i = part.size; i-- > 0;)
            choice = lanes_select(load_column(block, logits + i, row) == sums.peak,
                                  lanes_of((float)i), choice);
        return choice;
    }
    lane_words draws = draw_numbers(block, op, row, op->distribution.numbers + part.index);
    lanes mark = sums.total *
                 random_uniform(load_key(words_at(block, op->key)), words_of(block->step), draws);
    lanes passed = lanes_of(0.0f);
    for (word i = 0; i < part.size; i++) {
        lanes weight = lanes_exp(load_column(block, logits + i, row) - sums.peak);
        choice =
            lanes_select((passed < mark) & (weight > LEAST_WEIGHT), lanes_of((float)i), choice);
        passed += weight;
    }
    return choice;
}

// Returns the log-probability of the choice, if the behaviour is kept.
FORMULA lanes act_categorical(const lope_block *block, const lope_act_op *op, category part,
                              word row) {
    word live = live_lanes(block, row), copy = block->first + row;
    word width = action_width(op->distribution), element = op->distribution.numbers + part.index;
    lope_column logits = op->distribution.logits + part.first;
    softmax sums = softmax_of(block, logits, part.size, row);
    lanes choice = choose_option(block, op, part, sums, row);
    // A NaN among the logits must reach the environment's check, not pass for choice 0.
    choice += sums.total * 0.0f;
    lanes_scatter(floats_at(block, op->env_actions + copy * width + element), width, choice, live);
    if (op->behaviour.actions == LOPE_NONE)
        return choice;

    word sample = block->step * op->copies + copy, stride = distribution_width(op->distribution);
    GLOBAL float *log_probs =
        floats_at(block, op->behaviour.distributions + sample * stride + part.first);
    lanes log_total = lanes_log(sums.total), chosen = choice;
    for (word i = 0; i < part.size; i++) {
        lanes log_prob = load_column(block, logits + i, row) - sums.peak - log_total;
        chosen = lanes_select(choice == (float)i, log_prob, chosen);
        lanes_scatter(log_probs + i, stride, log_prob, live);
    }
    lanes_scatter(floats_at(block, op->behaviour.actions + sample * width + element), width, choice,
                  live);
    return chosen;
}

// The same for one number.
FORMULA lanes act_gaussian(const lope_block *block, const lope_act_op *op, word i, word row) {
    word live = live_lanes(block, row), copy = block->first + row;
    word width = action_width(op->distribution);
    lanes mean = load_column(block, op->distribution.means + i, row);
    lanes log_std = load_column(block, op->distribution.log_stds + i, row);
    lanes noise = lanes_of(0.0f);
    if (op->key != LOPE_NONE)
        noise = random_normal(load_key(words_at(block, op->key)), words_of(block->step),
                              draw_numbers(block, op, row, i));
    lanes action = mean + lanes_exp(log_std) * noise;
    const GLOBAL float *bounds = floats_at(block, op->bounds + 4 * i);
    lanes bounded = lanes_clamp(action * bounds[0] + bounds[1], bounds[2], bounds[3]);
    lanes_scatter(floats_at(block, op->env_actions + copy * width + i), width, bounded, live);
    if (op->behaviour.actions == LOPE_NONE)
        return action;

    word sample = block->step * op->copies + copy, stride = distribution_width(op->distribution);
    GLOBAL float *kept = floats_at(block, op->behaviour.distributions + sample * stride +
                                              op->distribution.options + i);
    lanes_scatter(kept, stride, mean, live);
    lanes_scatter(kept + op->distribution.numbers, stride, log_std, live);
    lanes_scatter(floats_at(block, op->behaviour.actions + sample * width + i), width, action,
                  live);
    return gaussian_log_prob(noise, log_std) + action * 0.0f; // carries a NaN
}

FORMULA void act(const lope_block *block, const lope_act_op *op, word row) {
    lanes log_prob = lanes_of(0.0f);
    EACH_CATEGORY(part, op->distribution) {
        log_prob += act_categorical(block, op, part, row);
    }
    for (word i = 0; i < op->distribution.numbers; i++)
        log_prob += act_gaussian(block, op, i, row);
    word sample = block->step * op->copies + block->first + row;
    if (op->behaviour.actions != LOPE_NONE)
        lanes_scatter(floats_at(block, op->behaviour.log_probs + sample), 1, log_prob,
                      live_lanes(block, row));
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

FORMULA lanes stored_action(const lope_block *block, const assessed_rows *at, word element) {
    return lanes_gather(floats_at(block, at->behaviour.actions + element),
                        at->samples * action_width(at->distribution));
}

FORMULA lanes stored_output(const lope_block *block, const assessed_rows *at, word output) {
    return lanes_gather(floats_at(block, at->behaviour.distributions + output),
                        at->samples * distribution_width(at->distribution));
}

// Leaves log-probabilities in place of the logits, and probabilities in the gradient's columns.
FORMULA void assess_categorical(const lope_block *block, const assessed_rows *at, category part,
                                assessment *result) {
    lope_column logits = at->distribution.logits + part.first;
    softmax sums = softmax_of(block, logits, part.size, at->row);
    lanes log_total = lanes_log(sums.total), share = 1.0f / sums.total, chosen = lanes_of(0.0f);
    lanes action = stored_action(block, at, at->distribution.numbers + part.index);
    for (word i = 0; i < part.size; i++) {
        lanes shifted = load_column(block, logits + i, at->row) - sums.peak;
        lanes log_prob = shifted - log_total, probability = lanes_exp(shifted) * share;
        store_column(block, logits + i, at->row, log_prob);
        store_column(block, at->gradient.logits + part.first + i, at->row, probability);
        chosen = lanes_select(action == (float)i, log_prob, chosen);
        result->entropy -= probability * log_prob;
        if (at->with_kl) {
            lanes old = stored_output(block, at, part.first + i);
            result->kl += lanes_exp(old) * (old - log_prob);
        }
    }
    result->log_prob += chosen;
}

FORMULA void differentiate_categorical(const lope_block *block, const assessed_rows *at,
                                       category part, assessment_slopes slopes) {
    lope_column log_probs = at->distribution.logits + part.first;
    lope_column gradients = at->gradient.logits + part.first;
    lanes action = stored_action(block, at, at->distribution.numbers + part.index);
    lanes entropy = lanes_of(0.0f);
    for (word i = 0; i < part.size; i++)
        entropy -=
            load_column(block, gradients + i, at->row) * load_column(block, log_probs + i, at->row);
    for (word i = 0; i < part.size; i++) {
        lanes log_prob = load_column(block, log_probs + i, at->row);
        lanes probability = load_column(block, gradients + i, at->row);
        lanes taken = lanes_select(action == (float)i, lanes_of(1.0f), lanes_of(0.0f));
        lanes gradient = slopes.log_prob * (taken - probability) -
                         slopes.entropy * probability * (log_prob + entropy);
        if (slopes.kl != 0.0f)
            gradient +=
                slopes.kl * (probability - lanes_exp(stored_output(block, at, part.first + i)));
        store_column(block, gradients + i, at->row, gradient);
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
    lanes mean = load_column(block, at->distribution.means + i, at->row);
    gaussian_axis axis;
    axis.log_std = load_column(block, at->distribution.log_stds + i, at->row);
    axis.precision = lanes_exp(-axis.log_std);
    axis.noise = (stored_action(block, at, i) - mean) * axis.precision;
    axis.drift = axis.log_spread = lanes_of(0.0f);
    if (with_kl) {
        word output = at->distribution.options + i;
        axis.drift = (stored_output(block, at, output) - mean) * axis.precision;
        axis.log_spread =
            stored_output(block, at, output + at->distribution.numbers) - axis.log_std;
    }
    return axis;
}

// The behaviour's mean square distance from the present mean, less 1.
FORMULA lanes gaussian_excess(gaussian_axis axis) {
    return lanes_exp(2.0f * axis.log_spread) - 1.0f + axis.drift * axis.drift;
}

FORMULA assessment assess(const lope_block *block, const assessed_rows *at) {
    assessment result = {lanes_of(0.0f), lanes_of(0.0f), lanes_of(0.0f)};
    EACH_CATEGORY(part, at->distribution) {
        assess_categorical(block, at, part, &result);
    }
    for (word i = 0; i < at->distribution.numbers; i++) {
        gaussian_axis axis = gaussian_axis_at(block, at, i, at->with_kl);
        result.log_prob += gaussian_log_prob(axis.noise, axis.log_std);
        result.entropy += axis.log_std + (0.5f + HALF_LOG_TWO_PI);
        if (at->with_kl)
            result.kl += 0.5f * gaussian_excess(axis) - axis.log_spread;
    }
    return result;
}

// Follows assess.
FORMULA void differentiate(const lope_block *block, const assessed_rows *at,
                           assessment_slopes slopes) {
    EACH_CATEGORY(part, at->distribution) {
        differentiate_categorical(block, at, part, slopes);
    }
    for (word i = 0; i < at->distribution.numbers; i++) {
        gaussian_axis axis = gaussian_axis_at(block, at, i, slopes.kl != 0.0f);
        lanes by_mean = slopes.log_prob * axis.noise - slopes.kl * axis.drift;
        lanes by_log_std = slopes.log_prob * (axis.noise * axis.noise - 1.0f) + slopes.entropy;
        if (slopes.kl != 0.0f)
            by_log_std -= slopes.kl * gaussian_excess(axis);
        store_column(block, at->gradient.means + i, at->row, by_mean * axis.precision);
        store_column(block, at->gradient.log_stds + i, at->row, by_log_std);
    }
}

#endif
