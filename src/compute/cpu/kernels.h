// One instruction set's kernels.
#ifndef LOPE_COMPUTE_CPU_KERNELS_H
#define LOPE_COMPUTE_CPU_KERNELS_H

#include "formula/block.h"

#include <stddef.h>

// A block, with what only the CPU's own kernels need.
typedef struct lope_cpu_block {
    lope_block block;
    float *gradient;              // this thread's sums, which stand for
    lope_address gradient_origin; // the words from here
    bool accumulates;             // false in a thread's first block, which overwrites them
    const float *weights;         // the operation's, as `transpose` or a bf16 `pack` left them
    float *work;                  // see conv_room.h and bf16_room.h
} lope_cpu_block;

static inline float *lope_gradient_at(const lope_cpu_block *block, lope_address address) {
    return block->gradient + (address - block->gradient_origin);
}

typedef struct lope_cpu_kernels {
    const char *name;
    void (*run[LOPE_OP_HOST_CALL])(const lope_cpu_block *block, const lope_op *op);
    // Makes [y_stride][x_stride] of the weights, for a backward pass. NULL if it needs none.
    void (*transpose)(const float *memory, const lope_linear_op *op, float *transposed);
    // The sizes and indices of these three are multiples of 16.
    void (*add)(float *sums, const float *terms, size_t count);
    float (*sum_of_squares)(const float *values, size_t count);
    void (*adam)(float *memory, const lope_adam_op *op, word step, float norm, word begin,
                 word end);
} lope_cpu_kernels;

// What stands in for the dense kernels in bf16, on the layers that bf16_room.h picks.
typedef struct lope_cpu_bf16_kernels {
    const char *name;
    void (*pack)(const float *memory, const lope_op *op, float *weights);
    void (*dense)(const lope_cpu_block *block, const lope_op *op);
    void (*dense_backward)(const lope_cpu_block *block, const lope_op *op);
} lope_cpu_bf16_kernels;

extern const lope_cpu_bf16_kernels lope_bf16_kernels, lope_emulated_bf16_kernels;
extern const lope_cpu_kernels lope_plain_kernels, lope_avx2_kernels, lope_avx512_kernels,
    lope_neon_kernels;

#endif
