// Learning the values of actions from temporal differences.
#ifndef LOPE_FORMULA_ACTION_VALUES_H
#define LOPE_FORMULA_ACTION_VALUES_H

#include "formula/distributions.h"

FORMULA lanes load_by_row(const lope_block *block, lope_address array, word row) {
    return lanes_load_first(floats_at(block, array + block->first + row), live_lanes(block, row));
}

FORMULA void store_by_row(const lope_block *block, lope_address array, word row, lanes value) {
    lanes_scatter(floats_at(block, array + block->first + row), 1, value, live_lanes(block, row));
}

FORMULA lanes one_if(lane_mask mask) {
    return lanes_select(mask, lanes_of(1.0f), lanes_of(0.0f));
}

FORMULA lane_mask is_allowed(lanes logit) {
    return logit != MASKED_LOGIT;
}

// At least 1: an episode's last observation may allow nothing of one choice.
FORMULA lanes count_allowed(const lope_block *block, lope_column logits, word size, word row) {
    lanes count = lanes_of(0.0f);
    for (word i = 0; i < size; i++)
        count += one_if(is_allowed(load_column(block, logits + i, row)));
    return lanes_at_least(count, 1.0f);
}

// The value of each row's action. Unless `slopes` is NONE, it receives each option's part in that.
FORMULA lanes value_of_action(const lope_block *block, const lope_action_values *q,
                              lope_address actions, lope_column slopes, word row) {
    lope_distribution options = q->options;
    bool duels = q->state != LOPE_NONE;
    lanes sum = duels ? load_column(block, q->state, row) : lanes_of(0.0f);
    EACH_CATEGORY(part, options) {
        lope_column first = options.logits + part.first;
        lanes taken = lanes_gather(floats_at(block, actions + options.numbers + part.index),
                                   lane_rows(block, row) * action_width(options));
        lanes share = duels ? 1.0f / count_allowed(block, first, part.size, row) : lanes_of(0.0f);
        for (word i = 0; i < part.size; i++) {
            lanes value = load_column(block, first + i, row);
            lanes slope =
                lanes_select(is_allowed(value), one_if(taken == (float)i) - share, lanes_of(0.0f));
            sum += slope * value;
            if (slopes != LOPE_NONE)
                store_column(block, slopes + part.first + i, row, slope);
        }
    }
    return sum;
}

FORMULA void store_target(const lope_block *block, lope_bootstrap from, word row, lanes value) {
    store_by_row(block, from.targets, row,
                 load_by_row(block, from.rewards, row) +
                     load_by_row(block, from.discounts, row) * value);
}

FORMULA void action_target(const lope_block *block, const lope_action_target_op *op, word row) {
    store_target(block, op->bootstrap, row,
                 value_of_action(block, &op->values, op->actions, LOPE_NONE, row));
}

FORMULA void td_loss(const lope_block *block, const lope_td_loss_op *op, word row) {
    lanes value = value_of_action(block, &op->values, op->actions, op->option_gradient, row);
    lanes error = value - load_by_row(block, op->targets, row);
    lanes weight = load_by_row(block, op->weights, row);
    lanes bounded = lanes_clamp(error, -1.0f, 1.0f);
    lanes loss = op->is_huber ? bounded * (error - 0.5f * bounded) : error * error;
    // Bounding would hide an infinite error.
    lanes slope = (op->is_huber ? bounded + error * 0.0f : 2.0f * error) * weight * op->row_weight;
    for (word i = 0; i < op->values.options.options; i++)
        store_column(block, op->option_gradient + i, row,
                     slope * load_column(block, op->option_gradient + i, row));
    if (op->values.state != LOPE_NONE)
        store_column(block, op->state_gradient, row, slope);
    store_by_row(block, op->errors, row, lanes_select(error < 0.0f, -error, error));
    store_by_row(block, op->losses, row, weight * loss);
    store_by_row(block, op->estimates, row, value);
}

#endif
