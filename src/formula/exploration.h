// Acting, for the policies that learn from a replay buffer.
#ifndef LOPE_FORMULA_EXPLORATION_H
#define LOPE_FORMULA_EXPLORATION_H

#include "formula/squashing.h"

// Of unit variance. With a memory, it is an Ornstein-Uhlenbeck process, summed afresh from the
// draws of earlier steps, so that no copy has any state to keep.
FORMULA lanes exploring_noise(const lope_block *block, const lope_explore_op *op, word row,
                              word element) {
    lane_words draws = draw_numbers(block, &op->act, row, element);
    if (op->terms <= 1)
        return random_normal(load_key(words_at(block, op->act.key)), words_of(block->step), draws);
    if (op->owners != LOPE_NONE)
        draws = words_gather(words_at(block, op->owners), lane_rows(block, row)) *
                    action_width(op->act.distribution) +
                element;
    const GLOBAL word *settings = words_at(block, op->settings);
    word time = settings[LOPE_EXPLORE_TIME] + settings[LOPE_EXPLORE_SHIFT] + block->step;
    lanes sum = lanes_of(0.0f);
    for (word age = op->terms; age-- > 0;)
        sum = sum * op->memory +
              random_normal(load_key(settings + LOPE_EXPLORE_KEY), words_of(time - age), draws);
    return sum * sqrtf(1.0f - op->memory * op->memory);
}

// The allowed option that `draw`, from 0 to 1, falls on.
FORMULA lanes any_allowed(const lope_block *block, lope_column logits, word size, word row,
                          lanes draw) {
    lanes mark = draw * count_allowed(block, logits, size, row);
    lanes choice = lanes_of(0.0f), passed = lanes_of(0.0f);
    for (word i = 0; i < size; i++) {
        lane_mask allowed = is_allowed(load_column(block, logits + i, row));
        choice = lanes_select(allowed & (passed < mark), lanes_of((float)i), choice);
        passed += one_if(allowed);
    }
    return choice;
}

// Gives one element of each row's action to the environment, and keeps it as the policy made it.
FORMULA void give_action(const lope_block *block, const lope_act_op *op, word row, word element,
                         lanes given, lanes kept) {
    word live = live_lanes(block, row), width = action_width(op->distribution);
    word place = (block->first + row) * width + element;
    lanes_scatter(floats_at(block, op->env_actions + place), width, given, live);
    if (op->behaviour.actions != LOPE_NONE)
        lanes_scatter(
            floats_at(block, op->behaviour.actions + block->step * op->copies * width + place),
            width, kept, live);
}

FORMULA void explore(const lope_block *block, const lope_explore_op *op, word row) {
    lope_distribution distribution = op->act.distribution;
    const GLOBAL float *settings = floats_at(block, op->settings);
    bool explores = op->act.key != LOPE_NONE;
    lope_key key = {0, 0};
    if (explores)
        key = random_key(load_key(words_at(block, op->act.key)), block->step, LOPE_NONE);
    lane_mask is_random = random_uniform(key, words_of(0), lane_rows(block, row)) <
                          (explores ? settings[LOPE_EXPLORE_EPSILON] : 0.0f);
    lope_act_op chooser = op->act;
    chooser.key = op->is_greedy ? LOPE_NONE : chooser.key;
    EACH_CATEGORY(part, distribution) {
        word element = distribution.numbers + part.index;
        lope_column logits = distribution.logits + part.first;
        softmax sums = softmax_of(block, logits, part.size, row);
        lanes choice = choose_option(block, &chooser, part, sums, row);
        if (lanes_any(is_random)) {
            lanes draw =
                random_uniform(key, words_of(1), draw_numbers(block, &chooser, row, element));
            choice =
                lanes_select(is_random, any_allowed(block, logits, part.size, row, draw), choice);
        }
        choice += sums.total * 0.0f; // carries a NaN
        give_action(block, &chooser, row, element, choice, choice);
    }
    for (word i = 0; i < distribution.numbers; i++) {
        lane_words draws = draw_numbers(block, &chooser, row, i);
        lanes action = load_column(block, distribution.means + i, row);
        lanes noise = explores ? exploring_noise(block, op, row, i) : lanes_of(0.0f);
        if (distribution.log_stds == LOPE_NONE)
            action = lanes_tanh(action) + noise * settings[LOPE_EXPLORE_STDDEV];
        else
            action = lanes_tanh(action +
                                noise * lanes_exp(bounded_log_std(block, distribution, i, row)));
        if (lanes_any(is_random))
            action = lanes_select(is_random, 2.0f * random_uniform(key, words_of(1), draws) - 1.0f,
                                  action);
        action = lanes_clamp(action, -1.0f, 1.0f);
        const GLOBAL float *bounds = floats_at(block, op->act.bounds + 4 * i);
        give_action(block, &chooser, row, i,
                    lanes_clamp(action * bounds[0] + bounds[1], bounds[2], bounds[3]), action);
    }
}

#endif
