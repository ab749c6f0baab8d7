// Which dense layers are multiplied in bf16, and the room that they need. A word holds two numbers
// that are neighbours along a product's depth, the earlier in its low half.
#ifndef LOPE_COMPUTE_CPU_BF16_ROOM_H
#define LOPE_COMPUTE_CPU_BF16_ROOM_H

#include "formula/operations.h"

#include <stddef.h>

// Below these, rounding the operands costs more than the faster product gains.
enum {
    BF16_LEAST_ROWS = 32, // of a pass
    BF16_LEAST_WIDTH = 32
};

static inline bool suits_bf16(const lope_op *op) {
    return (op->kind == LOPE_OP_DENSE || op->kind == LOPE_OP_DENSE_BACKWARD) &&
           op->as.linear.inputs >= BF16_LEAST_WIDTH && op->as.linear.outputs >= BF16_LEAST_WIDTH;
}

static inline size_t pairs_in(size_t count) {
    return (count + 1) / 2;
}

// Of a row that is paired along its length: an odd number of cache lines, which spreads the rows
// over the cache's sets.
static inline size_t paired_stride(size_t width) {
    return LOPE_PADDED(pairs_in(width)) | 16;
}

// DENSE has [pairs of inputs][y_stride], and DENSE_BACKWARD [pairs of outputs][x_stride].
static inline size_t bf16_weight_words(const lope_op *op) {
    const lope_linear_op *linear = &op->as.linear;
    if (op->kind == LOPE_OP_DENSE)
        return pairs_in(linear->inputs) * linear->y_stride;
    return linear->kept == LOPE_NONE ? 0
                                     : LOPE_PADDED(pairs_in(linear->outputs)) * linear->x_stride;
}

// For the other operands of a block of at most `pitch` rows, which is even.
static inline size_t bf16_work_words(const lope_linear_op *op, size_t pitch) {
    return pitch * (paired_stride(op->x_stride) + paired_stride(op->y_stride));
}

#endif
