// A dense layer's three products, and what goes with them in any precision.
#ifndef LOPE_COMPUTE_CPU_DENSE_PRODUCTS_H
#define LOPE_COMPUTE_CPU_DENSE_PRODUCTS_H

#include "compute/cpu/kernels.h"
#include "compute/cpu/product.h"

// Of a square of LANES vectors.
FORMULA void store_transposed(float *to, size_t stride, lanes *vectors) {
    UNROLLED for (size_t round = 1; round < LANES; round *= 2) {
        lanes dealt[LANES];
        UNROLLED for (size_t i = 0; i < LANES / 2; i++) {
            dealt[i] = even_lanes(vectors[2 * i], vectors[2 * i + 1]);
            dealt[LANES / 2 + i] = odd_lanes(vectors[2 * i], vectors[2 * i + 1]);
        }
        UNROLLED for (size_t i = 0; i < LANES; i++) {
            vectors[i] = dealt[i];
        }
    }
    UNROLLED for (size_t i = 0; i < LANES; i++) {
        lanes_store(to, vectors[i]);
        STEP_ON(to, stride);
    }
}

// `activation` is a constant wherever this is inlined.
FORMULA void activate_rows(const lope_block *block, const lope_linear_op *op, word activation) {
    float *y = column_at(block, op->y);
    float *slopes =
        activation == LOPE_GELU && op->kept != LOPE_NONE ? column_at(block, op->kept) : NULL;
    size_t stride = op->y_stride, outputs = op->outputs, end = block->rows * stride;
    if (outputs == stride && stride % 32 == 0) // one long row has the same pairs and no loop ends
        outputs = stride = end;
    for (size_t row = 0; row < end; row += stride) {
        size_t at = row;
        if (activation == LOPE_TANH && PAIRS_TANH)
            for (; at + LANES < row + outputs; at += (size_t)2 * LANES) {
                lanes pair[2] = {lanes_load(y + at), lanes_load(y + at + LANES)};
                tanh_of_pair(pair);
                lanes_store(y + at, pair[0]);
                lanes_store(y + at + LANES, pair[1]);
            }
        for (; at < row + outputs; at += LANES) {
            lanes kept;
            lanes_store(y + at, lanes_activate(activation, lanes_load(y + at), &kept));
            if (slopes)
                lanes_store(slopes + at, kept);
        }
    }
}

FORMULA void activate(const lope_block *block, const lope_linear_op *op) {
    if (op->activation == LOPE_TANH)
        activate_rows(block, op, LOPE_TANH);
    else if (op->activation == LOPE_RELU)
        activate_rows(block, op, LOPE_RELU);
    else if (op->activation == LOPE_GELU)
        activate_rows(block, op, LOPE_GELU);
}

// y = x W + bias
FORMULA product forward_product(const lope_block *block, const lope_linear_op *op) {
    return (product){.a = column_at(block, op->x),
                     .a_row = op->x_stride,
                     .a_step = 1,
                     .b = floats_at(block, op->weights),
                     .b_stride = op->y_stride,
                     .c = column_at(block, op->y),
                     .c_stride = op->y_stride,
                     .rows = block->rows,
                     .columns = op->outputs,
                     .depth = op->inputs,
                     .start = floats_at(block, op->bias)};
}

FORMULA void multiply_and_activate(product *p, const lope_block *block, const lope_linear_op *op) {
    p->takes_tanh = op->activation == LOPE_TANH && has_whole_tiles(p);
    multiply(p);
    if (!p->takes_tanh)
        activate(block, op);
}

// The gradient of W is x' times that of y.
FORMULA product gradient_product(const lope_cpu_block *shared, const lope_linear_op *op) {
    float *gradient = lope_gradient_at(shared, op->weight_gradient);
    return (product){.a = column_at(&shared->block, op->x),
                     .a_row = 1,
                     .a_step = op->x_stride,
                     .b = column_at(&shared->block, op->y),
                     .b_stride = op->y_stride,
                     .c = gradient,
                     .c_stride = op->y_stride,
                     .rows = op->inputs,
                     .columns = op->outputs,
                     .depth = shared->block.rows,
                     .start = shared->accumulates ? gradient : NULL,
                     .start_stride = op->y_stride};
}

// x = (gradient of y) times `weights`, which is [outputs][x_stride], back through the activation.
FORMULA product backward_product(const lope_block *block, const lope_linear_op *op,
                                 const float *weights) {
    return (product){.a = column_at(block, op->y),
                     .a_row = op->y_stride,
                     .a_step = 1,
                     .b = weights,
                     .b_stride = op->x_stride,
                     .c = column_at(block, op->x),
                     .c_stride = op->x_stride,
                     .rows = block->rows,
                     .columns = op->inputs,
                     .depth = op->outputs,
                     .kept = column_at(block, op->kept),
                     .activation = op->activation};
}

// Odd and even rows have sums of their own, to keep both adders busy. `vectors` is a constant.
FORMULA void sum_columns(const lope_cpu_block *shared, const lope_linear_op *op, size_t column,
                         size_t vectors) {
    float *sums = lope_gradient_at(shared, op->bias_gradient) + column;
    const float *y = column_at(&shared->block, op->y) + column;
    size_t stride = op->y_stride, left = shared->block.rows;
    lanes even[TILE_VECTORS], odd[TILE_VECTORS];
    UNROLLED for (size_t j = 0; j < vectors; j++) {
        even[j] = shared->accumulates ? lanes_load(sums + j * LANES) : lanes_of(0.0f);
        odd[j] = left % 2 ? lanes_load(y + (left - 1) * stride + j * LANES) : lanes_of(0.0f);
    }
    for (; left > 1; left -= 2, y += 2 * stride) {
        UNROLLED for (size_t j = 0; j < vectors; j++) {
            even[j] += lanes_load(y + j * LANES);
            odd[j] += lanes_load(y + stride + j * LANES);
        }
    }
    UNROLLED for (size_t j = 0; j < vectors; j++) {
        lanes_store(sums + j * LANES, even[j] + odd[j]);
    }
}

static void sum_bias_gradient(const lope_cpu_block *shared, const lope_linear_op *op) {
    if (op->bias_gradient == LOPE_NONE)
        return;
    size_t column = 0;
    for (; column + TILE_COLUMNS - LANES < op->outputs; column += TILE_COLUMNS)
        sum_columns(shared, op, column, TILE_VECTORS);
    for (; column < op->outputs; column += LANES)
        sum_columns(shared, op, column, 1);
}

#endif
