// Following each copy's trajectory: filing its steps, and estimating their advantages.
#ifndef LOPE_FORMULA_TRAJECTORIES_H
#define LOPE_FORMULA_TRAJECTORIES_H

#include "formula/elements.h"

// Keeps the observation that a cut trajectory is bootstrapped from. Returns its `next` code.
FORMULA word cut_trajectory(const lope_block *block, const lope_record_op *op, word copy,
                            lope_address observations) {
    word slot = words_at(block, op->cuts_made)[copy]++, size = op->observation_size;
    copy_floats(floats_at(block, op->cut_observations + (slot * op->copies + copy) * size),
                floats_at(block, observations + copy * size), size);
    copy_floats(floats_at(block, op->cut_states + (slot * op->copies + copy) * op->state_size),
                floats_at(block, op->states + copy * op->state_size), op->state_size);
    return LOPE_NEXT_CUT + slot;
}

// What is learned from: the reward within `clip` of 0, all of it if that is 0, or else its sign.
FORMULA float clip_reward(float reward, float clip) {
    if (clip < 0.0f)
        return reward > 0.0f ? 1.0f : reward < 0.0f ? -1.0f : reward;
    if (clip == 0.0f)
        return reward;
    return reward > clip ? clip : reward < -clip ? -clip : reward;
}

FORMULA void record_step(const lope_block *block, const lope_record_op *op, word row) {
    word copy = block->first + row, sample = block->step * op->samples_per_step + copy;
    if (words_at(block, op->port.resting)[copy])
        return;
    word taken = block->step + 1, ending = words_at(block, op->port.endings)[copy];
    words_at(block, op->steps_taken)[copy] = taken;
    if (block->step == 0)
        words_at(block, op->cuts_made)[copy] = 0;

    word next = LOPE_NEXT_SAMPLE;
    if (ending & (LOPE_TERMINATED | LOPE_LIFE_LOST))
        next = LOPE_NEXT_NOTHING;
    else if (ending & LOPE_TRUNCATED)
        next = cut_trajectory(block, op, copy, op->port.final_observations);
    else if (taken == op->cut_after)
        next = cut_trajectory(block, op, copy, op->port.observations);
    words_at(block, op->next)[sample] = next;
    ending &= ~(word)LOPE_LIFE_LOST;

    float reward = floats_at(block, op->port.rewards)[copy];
    float total = floats_at(block, op->return_so_far)[copy] + reward;
    reward = clip_reward(reward, op->reward_clip);
    float discounted = floats_at(block, op->discounted_so_far)[copy] * op->gamma + reward;
    word length = words_at(block, op->length_so_far)[copy] + 1;
    floats_at(block, op->rewards)[sample] = reward;
    floats_at(block, op->discounted_returns)[sample] = discounted;
    bool counts = ending && !(ending & LOPE_ABANDONED);
    words_at(block, op->episode_lengths)[sample] = counts ? length : 0;
    if (ending) {
        floats_at(block, op->episode_returns)[sample] = total;
        words_at(block, op->port.resting)[copy] = counts && taken >= op->rest_after;
        total = discounted = 0.0f;
        length = 0;
    }
    floats_at(block, op->return_so_far)[copy] = total;
    floats_at(block, op->discounted_so_far)[copy] = discounted;
    words_at(block, op->length_so_far)[copy] = length;
}

FORMULA void carry_state(const lope_block *block, const lope_carry_op *op, word row, word at) {
    word copy = block->first + row, live = live_elements(at, op->span);
    lanes state = lanes_load_first(floats_at(block, op->from + copy * op->span + at), live);
    word ending = words_at(block, op->endings)[copy] & ~(word)LOPE_LIFE_LOST;
    lanes_scatter(floats_at(block, op->to + copy * op->span + at), 1,
                  ending ? lanes_of(0.0f) : state, live);
}

FORMULA float cap_ratio(float ratio, float cap) {
    return ratio > cap ? cap : ratio; // keeps a NaN
}

// GAE (Schulman et al., 2016) is V-trace (Espeholt et al., 2018) with every ratio 1. A cut is
// bootstrapped from its own observation, and a true ending is not.
FORMULA void estimate_advantages(const lope_block *block, const lope_advantage_op *op, word row) {
    lope_trajectories all = op->trajectories;
    word own = block->first + row;
    bool is_listed = all.lengths == LOPE_NONE;
    word first = is_listed ? words_at(block, all.starts)[own] : 0;
    word end = is_listed ? words_at(block, all.starts)[own + 1] : words_at(block, all.lengths)[own];
    bool scales = op->return_moments != LOPE_NONE;
    float scale = scales ? floats_at(block, op->return_moments)[LOPE_MOMENT_SCALE] : 1.0f;
    float next_value = 0.0f, residual = 0.0f; // of the step after: its target less its value
    for (word step = end; step-- > first;) {
        word sample = is_listed ? words_at(block, all.list)[step] : step * all.count + own;
        word next = words_at(block, op->next)[sample], cut = next - LOPE_NEXT_CUT;
        if (next != LOPE_NEXT_SAMPLE)
            next_value = residual = 0.0f;
        if (next >= LOPE_NEXT_CUT)
            next_value = floats_at(block, op->cut_values)[is_listed ? cut : cut * all.count + own];
        float reward = floats_at(block, op->rewards)[sample];
        if (scales)
            reward = clamp_standard(reward * scale);
        float value = floats_at(block, op->values)[sample];
        float error = reward + op->gamma * next_value - value;
        float advantage = residual = error + op->gamma * op->lambda * residual;
        if (op->ratios != LOPE_NONE) {
            float ratio = floats_at(block, op->ratios)[sample], trace = cap_ratio(ratio, 1.0f);
            residual = trace * advantage + (cap_ratio(ratio, op->target_ratio_cap) - trace) * error;
            advantage *= cap_ratio(ratio, op->advantage_ratio_cap);
            floats_at(block, op->residuals)[sample] = residual;
        }
        floats_at(block, op->advantages)[sample] = advantage;
        floats_at(block, op->targets)[sample] = residual + value;
        next_value = value;
    }
}

#endif
