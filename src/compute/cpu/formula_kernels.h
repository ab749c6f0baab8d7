// The kernels that are only formulas, compiled for the lanes of whichever file includes this.
#ifndef LOPE_COMPUTE_CPU_FORMULA_KERNELS_H
#define LOPE_COMPUTE_CPU_FORMULA_KERNELS_H

#include "compute/cpu/embedding.h"
#include "compute/cpu/kernels.h"
#include "compute/cpu/narrow_move.h"
#include "formula/adam.h"
#include "formula/formulas.h"

// The copies tell the compiler that no store can change the operation or the block.
#define DEFINE_KERNEL(kind, function, member, rows_a_call)                                         \
    static void run_##function(const lope_cpu_block *shared, const lope_op *op) {                  \
        if (LOPE_OP_##kind == LOPE_OP_OBSERVE &&                                                   \
            observe_narrow_rows(&shared->block, &op->as.observe))                                  \
            return;                                                                                \
        const lope_block block = shared->block;                                                    \
        const lope_##member##_op arguments = op->as.member;                                        \
        for (word row = 0; row < block.rows; row += (rows_a_call))                                 \
            function(&block, &arguments, row);                                                     \
    }
LOPE_FORMULA_OPERATIONS(DEFINE_KERNEL)

#define DEFINE_ELEMENT_KERNEL(kind, function, member)                                              \
    static void run_##function(const lope_cpu_block *shared, const lope_op *op) {                  \
        if (LOPE_OP_##kind == LOPE_OP_MOVE && move_narrow_rows(&shared->block, op->as.move))       \
            return;                                                                                \
        const lope_block block = shared->block;                                                    \
        const lope_##member##_op arguments = op->as.member;                                        \
        for (word row = 0; row < block.rows; row++)                                                \
            for (word at = 0; at < arguments.span; at += LANES)                                    \
                function(&block, &arguments, row, at);                                             \
    }
LOPE_ELEMENT_OPERATIONS(DEFINE_ELEMENT_KERNEL)

static void add_lanes(float *sums, const float *terms, size_t count) {
    for (size_t i = 0; i < count; i += LANES)
        lanes_store(sums + i, lanes_load(sums + i) + lanes_load(terms + i));
}

static float sum_of_squares(const float *values, size_t count) {
    enum {
        PIECE = 4096 // summed in single precision; the pieces in double
    };
    double total = 0;
    for (size_t start = 0; start < count; start += PIECE) {
        size_t end = count - start < PIECE ? count : start + PIECE, i = start;
        lanes sums[4] = {lanes_of(0.0f), lanes_of(0.0f), lanes_of(0.0f), lanes_of(0.0f)};
        for (; i + (size_t)4 * LANES <= end; i += (size_t)4 * LANES) {
            for (size_t j = 0; j < 4; j++) {
                lanes value = lanes_load(values + i + j * LANES);
                sums[j] += value * value;
            }
        }
        for (; i < end; i += LANES)
            sums[0] += lanes_load(values + i) * lanes_load(values + i);
        float parts[LANES];
        lanes_store(parts, sums[0] + sums[1] + (sums[2] + sums[3]));
        for (int lane = 0; lane < LANES; lane++)
            total += parts[lane];
    }
    return (float)total;
}

static void run_adam(float *memory, const lope_adam_op *op, word step, float norm, word begin,
                     word end) {
    const lope_adam_op arguments = *op;
    adam_factors factors = adam_factors_of(memory, op, step, norm);
    for (word index = begin; index < end; index += LANES)
        adam_step(memory, &arguments, factors, index);
}

// A lope_cpu_kernels, for a file that also defines the four linear kernels.
#define LIST_KERNEL(kind, function, member, rows_a_call) [LOPE_OP_##kind] = run_##function,
#define LIST_ELEMENT_KERNEL(kind, function, member) [LOPE_OP_##kind] = run_##function,
#define KERNEL_TABLE(table_name, transpose_function)                                               \
    {                                                                                              \
        .name = (table_name),                                                                      \
        .run = {[LOPE_OP_DENSE] = run_dense,                                                       \
                [LOPE_OP_HEAD] = run_head,                                                         \
                [LOPE_OP_DENSE_BACKWARD] = run_dense_backward,                                     \
                [LOPE_OP_HEAD_BACKWARD] = run_head_backward,                                       \
                [LOPE_OP_CONV] = run_conv,                                                         \
                [LOPE_OP_CONV_BACKWARD] = run_conv_backward,                                       \
                [LOPE_OP_NORM] = run_norm,                                                         \
                [LOPE_OP_NORM_BACKWARD] = run_norm_backward,                                       \
                [LOPE_OP_EMBED] = run_embed,                                                       \
                [LOPE_OP_EMBED_BACKWARD] = run_embed_backward,                                     \
                [LOPE_OP_RECUR] = run_recur,                                                       \
                [LOPE_OP_RECUR_BACKWARD] = run_recur_backward,                                     \
                LOPE_FORMULA_OPERATIONS(LIST_KERNEL)                                               \
                    LOPE_ELEMENT_OPERATIONS(LIST_ELEMENT_KERNEL)},                                 \
        .transpose = (transpose_function), .add = add_lanes, .sum_of_squares = sum_of_squares,     \
        .adam = run_adam                                                                           \
    }

#endif
