// From the splits' partial gradients to new parameters, in two kernels and a fixed order.
#ifndef LOPE_COMPUTE_KERNELS_ADAM_KERNELS_H
#define LOPE_COMPUTE_KERNELS_ADAM_KERNELS_H

#include "compute/kernels/dialect.h"
#include "formula/adam.h"

// The sum of every thread's value, given to every thread.
FORMULA float sum_over_group(LOCAL float *values, float value) {
    values[THREAD] = value;
    SYNCHRONISE();
    float sum = 0.0f;
    if (THREAD < 16)
        for (word i = THREAD; i < GROUP_SIZE; i += 16)
            sum += values[i];
    SYNCHRONISE();
    if (THREAD < 16)
        values[THREAD] = sum;
    SYNCHRONISE();
    sum = 0.0f;
    for (word i = 0; i < 16; i++)
        sum += values[i];
    return sum;
}

FORMULA GLOBAL float *group_squares(GLOBAL float *scratch, const lope_launch *launch) {
    return partial_at(scratch, launch, launch->partials.splits, launch->partials.origin);
}

// Also leaves each group's sum of squares. With no splits, the gradient is in place already.
KERNEL(sum_partials) {
    SHARED float values[GROUP_SIZE];
    lope_partials partials = launch.partials;
    float squares = 0.0f;
    for (word i = GROUP_X * GROUP_SIZE + THREAD; i < partials.size; i += GROUPS_X * GROUP_SIZE) {
        const GLOBAL float *first = partial_at(scratch, &launch, 0, partials.origin + i);
        float sum = partials.splits == 0 ? memory[partials.origin + i] : 0.0f;
        _Pragma("unroll 16") for (word split = 0; split < partials.splits; split++) {
            sum += first[(long_word)split * partials.size];
        }
        memory[partials.origin + i] = sum;
        squares += sum * sum;
    }
    squares = sum_over_group(values, squares);
    if (THREAD == 0) {
        float earlier = memory[launch.as.adam.norm];
        group_squares(scratch, &launch)[GROUP_X] = isfinite(earlier) ? squares : earlier * earlier;
    }
}

// Every group finds the norm for itself, from the `count` sums of squares.
KERNEL(take_adam_step) {
    SHARED float values[GROUP_SIZE];
    const lope_adam_op *op = &launch.as.adam;
    float squares = 0.0f;
    for (word i = THREAD; i < launch.count; i += GROUP_SIZE)
        squares += group_squares(scratch, &launch)[i];
    float norm = sqrtf(sum_over_group(values, squares));
    if (GROUP_X == 0 && THREAD == 0)
        memory[op->norm] = norm;
    if (!isfinite(norm) || op->parameters == LOPE_NONE)
        return;
    adam_factors factors = adam_factors_of(memory, op, launch.step, norm);
    for (word i = GROUP_X * GROUP_SIZE + THREAD; i < op->size; i += GROUPS_X * GROUP_SIZE)
        adam_step(memory, op, factors, i);
}

#endif
