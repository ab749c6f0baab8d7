// Dense layers whose products take operands rounded to bf16, and sum in fp32. The file that
// includes this defines the two instructions first:
//   round_two(high, low)  vcvtne2ps2bf16: the 32 numbers of `low` and then `high`, rounded
//   dot_pairs(sum, a, b)  vdpbf16ps: adds to each lane the products of its two numbers in a and b
#ifndef LOPE_COMPUTE_CPU_BF16_KERNELS_H
#define LOPE_COMPUTE_CPU_BF16_KERNELS_H

#define MULTIPLY_ADD dot_pairs
#include "compute/cpu/bf16_room.h"
#include "compute/cpu/dense_products.h"

// The pairs of a row of `width` from number `at` on. What is past its end counts as zero.
FORMULA lanes pair_neighbours(const float *row, size_t at, size_t width) {
    size_t left = width - at;
    if (left >= (size_t)2 * LANES)
        return round_two(lanes_load(row + at + LANES), lanes_load(row + at));
    if (left > LANES)
        return round_two(lanes_load_first(row + at + LANES, left - LANES), lanes_load(row + at));
    return round_two(lanes_of(0.0f), lanes_load_first(row + at, left));
}

// Pairs each lane of `first` with the same lane of `second`.
FORMULA lanes pair_lanes(lanes first, lanes second) {
    lane_words in_turn = (lane_numbers() >> 1) + (lane_numbers() & 1) * LANES;
    return round_two(_mm512_permutex2var_ps(first, (__m512i)(in_turn + LANES / 2), second),
                     _mm512_permutex2var_ps(first, (__m512i)in_turn, second));
}

// Makes [pairs of rows][stride] of [rows][stride].
static void pair_rows(float *to, const float *from, size_t rows, size_t width, size_t stride) {
    for (; rows > 1; rows -= 2, from += 2 * stride, to += stride)
        for (size_t at = 0; at < width; at += LANES)
            lanes_store(to + at, pair_lanes(lanes_load(from + at), lanes_load(from + stride + at)));
    for (size_t at = 0; rows > 0 && at < width; at += LANES)
        lanes_store(to + at, pair_lanes(lanes_load(from + at), lanes_of(0.0f)));
}

// Replaces a row-major `a` with its pairs, which it leaves in `room`.
static void pair_along_a(product *p, float *room) {
    const size_t width = p->depth, stride = paired_stride(width), a_row = p->a_row, rows = p->rows;
    const float *a = p->a;
    for (size_t row = 0; row < rows; row++)
        for (size_t at = 0; at < width; at += (size_t)2 * LANES)
            lanes_store(room + row * stride + at / 2, pair_neighbours(a + row * a_row, at, width));
    p->a = room;
    p->a_row = stride;
    p->depth = pairs_in(width);
}

static void pack_weights(const float *memory, const lope_op *any, float *packed) {
    const lope_linear_op op = any->as.linear;
    const float *weights = memory + op.weights;
    if (any->kind == LOPE_OP_DENSE) {
        pair_rows(packed, weights, op.inputs, op.outputs, op.y_stride);
        return;
    }
    for (size_t input = 0; input < op.inputs; input += LANES) {
        for (size_t output = 0; output < op.outputs; output += (size_t)2 * LANES) {
            lanes square[LANES];
            UNROLLED for (size_t i = 0; i < LANES; i++) {
                square[i] =
                    input + i < op.inputs
                        ? pair_neighbours(weights + (input + i) * op.y_stride, output, op.outputs)
                        : lanes_of(0.0f);
            }
            store_transposed(packed + output / 2 * op.x_stride + input, op.x_stride, square);
        }
    }
}

static void run_dense(const lope_cpu_block *shared, const lope_op *any) {
    product forward = forward_product(&shared->block, &any->as.linear);
    pair_along_a(&forward, shared->work);
    forward.b = shared->weights;
    multiply_and_activate(&forward, &shared->block, &any->as.linear);
}

static void run_dense_backward(const lope_cpu_block *shared, const lope_op *any) {
    const lope_linear_op *op = &any->as.linear;
    if (op->weight_gradient != LOPE_NONE) {
        product gradient = gradient_product(shared, op);
        size_t rows = shared->block.rows;
        float *x = shared->work, *y = x + pairs_in(rows) * op->x_stride;
        pair_rows(x, gradient.a, rows, op->inputs, op->x_stride);
        pair_rows(y, gradient.b, rows, op->outputs, op->y_stride);
        gradient.a = x;
        gradient.b = y;
        gradient.depth = pairs_in(rows);
        multiply(&gradient);
        sum_bias_gradient(shared, op);
    }
    if (op->kept != LOPE_NONE) {
        product backward = backward_product(&shared->block, op, shared->weights);
        pair_along_a(&backward, shared->work);
        multiply(&backward);
    }
}

#define BF16_TABLE(table_name)                                                                     \
    { (table_name), pack_weights, run_dense, run_dense_backward }

#endif
