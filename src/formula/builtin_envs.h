// Built-in environments as operations: episodes, time limits and random streams.
#ifndef LOPE_FORMULA_BUILTIN_ENVS_H
#define LOPE_FORMULA_BUILTIN_ENVS_H

#include "formula/block.h"
#include "formula/classic_control.h"
#include "formula/random.h"

FORMULA GLOBAL double *builtin_variables(const lope_block *block, const lope_builtin_op *op,
                                         word copy) {
    return (GLOBAL double *)floats_at(block, op->variables + copy * 2 * LOPE_BUILTIN_VARIABLES);
}

FORMULA void publish_builtin(const lope_block *block, const lope_builtin_op *op, word copy,
                             const double *state, lope_address observations) {
    for (word i = 0; i < LOPE_BUILTIN_VARIABLES; i++)
        builtin_variables(block, op, copy)[i] = state[i];
    observe_control(op->kind, state, floats_at(block, observations + copy * op->observation_size),
                    op->observation_size);
}

FORMULA void reset_builtin(const lope_block *block, const lope_builtin_op *op, word row) {
    word copy = block->first + row;
    GLOBAL word *counters = words_at(block, op->counters + copy * LOPE_COPY_COUNTERS);
    lope_key key = load_key(counters + LOPE_COPY_KEY);
    word episode = counters[LOPE_COPY_EPISODE]++;
    counters[LOPE_COPY_ELAPSED] = 0;
    double state[LOPE_BUILTIN_VARIABLES];
    for (word i = 0; i < LOPE_BUILTIN_VARIABLES; i += 2) {
        lope_key bits = random_key(key, episode, i);
        state[i] = start_control(op->kind, i, (bits.low + 0.5) / 2147483648.0 - 1);
        state[i + 1] = start_control(op->kind, i + 1, (bits.high + 0.5) / 2147483648.0 - 1);
    }
    publish_builtin(block, op, copy, state, op->port.observations);
}

FORMULA void step_builtin(const lope_block *block, const lope_builtin_op *op, word row) {
    word copy = block->first + row;
    if (words_at(block, op->port.resting)[copy])
        return;
    union {
        long_word bits;
        double value;
    } option = {(long_word)op->option_bits[1] << 32 | op->option_bits[0]};
    double state[LOPE_BUILTIN_VARIABLES];
    for (word i = 0; i < LOPE_BUILTIN_VARIABLES; i++)
        state[i] = builtin_variables(block, op, copy)[i];
    float action = floats_at(block, op->port.actions)[copy];
    control_step step = advance_control(op->kind, state, action, option.value);

    GLOBAL word *counters = words_at(block, op->counters + copy * LOPE_COPY_COUNTERS);
    bool out_of_time = ++counters[LOPE_COPY_ELAPSED] >= op->time_limit;
    word ending = (step.terminated ? LOPE_TERMINATED : 0) | (out_of_time ? LOPE_TRUNCATED : 0);
    floats_at(block, op->port.rewards)[copy] = (float)step.reward + action * 0.0f; // carries a NaN
    words_at(block, op->port.endings)[copy] = ending;
    publish_builtin(block, op, copy, state,
                    ending ? op->port.final_observations : op->port.observations);
    if (ending)
        reset_builtin(block, op, row);
}

#endif
