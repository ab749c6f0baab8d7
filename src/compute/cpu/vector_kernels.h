// The dense layers on any vector instruction set. plain.c says the same in plain loops.
#ifndef LOPE_COMPUTE_CPU_VECTOR_KERNELS_H
#define LOPE_COMPUTE_CPU_VECTOR_KERNELS_H

#include "compute/cpu/dense_products.h"
#include "compute/cpu/formula_kernels.h"
#include "compute/cpu/vector_head.h"
#include "compute/cpu/vector_norm.h"
#include "compute/cpu/vector_recurrence.h"

static void transpose_weights(const float *memory, const lope_linear_op *op, float *transposed) {
    const size_t inputs = op->inputs, outputs = op->outputs;
    const size_t x_stride = op->x_stride, y_stride = op->y_stride;
    for (size_t input = 0; input < inputs; input += LANES) {
        for (size_t output = 0; output < outputs; output += LANES) {
            const float *corner = memory + op->weights + input * y_stride + output;
            lanes square[LANES];
            UNROLLED for (size_t i = 0; i < LANES; i++) {
                square[i] = input + i < inputs ? lanes_load(corner + i * y_stride) : lanes_of(0.0f);
            }
            store_transposed(transposed + output * x_stride + input, x_stride, square);
        }
    }
}

static void run_dense(const lope_cpu_block *shared, const lope_op *any) {
    product forward = forward_product(&shared->block, &any->as.linear);
    multiply_and_activate(&forward, &shared->block, &any->as.linear);
}

static void run_dense_backward(const lope_cpu_block *shared, const lope_op *any) {
    const lope_linear_op *op = &any->as.linear;
    if (op->weight_gradient != LOPE_NONE) {
        product gradient = gradient_product(shared, op);
        multiply(&gradient);
        sum_bias_gradient(shared, op);
    }
    if (op->kept != LOPE_NONE) {
        product backward = backward_product(&shared->block, op, shared->weights);
        multiply(&backward);
    }
}

#endif
