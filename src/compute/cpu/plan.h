// How a program's passes are shared among threads, and cut into blocks.
#ifndef LOPE_COMPUTE_CPU_PLAN_H
#define LOPE_COMPUTE_CPU_PLAN_H

#include "compute/cpu/bf16_room.h"
#include "compute/cpu/executor.h"

// How one pass is shared out. Its threads each take a run of rows, in blocks.
typedef struct pass_plan {
    int first_thread, threads;
    word grain; // a thread's rows start at a multiple of this
    word block_rows, pitch;
    bool rounds;       // the layers that suit bf16
    size_t work_words; // for its convolutions and those layers
    float *partials; // [threads - 1][gradient_size]; the first thread sums into the gradient itself
    size_t partial_words;
} pass_plan;

typedef struct program_plan {
    bool uses_team;
    pass_plan passes[];
} program_plan;

static inline bool is_rounded(const pass_plan *plan, const lope_op *op) {
    return plan->rounds && suits_bf16(op);
}

// Of the copy of an operation's weights that each thread transposes or rounds for itself.
static inline size_t rearranged_words(const lope_cpu_device *device, const pass_plan *plan,
                                      const lope_op *op) {
    if (is_rounded(plan, op))
        return bf16_weight_words(op);
    const lope_linear_op *linear = &op->as.linear; // or the start of a lope_recurrent_op
    bool propagates = op->kind == LOPE_OP_RECUR_BACKWARD ||
                      (op->kind == LOPE_OP_DENSE_BACKWARD && linear->kept != LOPE_NONE);
    if (!propagates || !device->kernels->transpose)
        return 0;
    return (size_t)linear->x_stride * linear->y_stride;
}

#endif
