// The linear layers on any vector instruction set. plain.c says the same in plain loops.
#ifndef LOPE_COMPUTE_CPU_VECTOR_KERNELS_H
#define LOPE_COMPUTE_CPU_VECTOR_KERNELS_H

#include "compute/cpu/formula_kernels.h"
#include "compute/cpu/product.h"
#include "compute/cpu/vector_norm.h"
#include "compute/cpu/vector_recurrence.h"

// Adds neighbouring lanes until `count` vectors fit in one, each in its own LANES / count lanes.
FORMULA lanes fold(lanes *vectors, size_t count) {
    UNROLLED for (count /= 2; count > 0; count /= 2) {
        UNROLLED for (size_t i = 0; i < count; i++) {
            vectors[i] = even_lanes(vectors[2 * i], vectors[2 * i + 1]) +
                         odd_lanes(vectors[2 * i], vectors[2 * i + 1]);
        }
    }
    return vectors[0];
}

// In every lane, added in the order of `fold`.
FORMULA lanes sum_lanes(lanes terms) {
    UNROLLED for (int count = LANES; count > 1; count /= 2) {
        terms = even_lanes(terms, terms) + odd_lanes(terms, terms);
    }
    return terms;
}

FORMULA void transpose_square(lanes *vectors) {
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
}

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
            transpose_square(square);
            UNROLLED for (size_t i = 0; i < LANES; i++) {
                lanes_store(transposed + (output + i) * x_stride + input, square[i]);
            }
        }
    }
}

// Two vectors for one division, where the divider would otherwise set the pace.
FORMULA void tanh_of_pair(float *y) {
    lanes first_below, first = tanh_fraction(lanes_load(y), &first_below);
    lanes second_below, second = tanh_fraction(lanes_load(y + LANES), &second_below);
    lanes share = TANH_SCALE / (first_below * second_below);
    lanes_store(y, first * second_below * share);
    lanes_store(y + LANES, second * first_below * share);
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
        if (activation == LOPE_TANH && LANES == 16)
            for (; at + LANES < row + outputs; at += (size_t)2 * LANES)
                tanh_of_pair(y + at);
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

static void run_dense(const lope_cpu_block *shared, const lope_op *any) {
    const lope_block *block = &shared->block;
    const lope_linear_op *op = &any->as.linear;
    multiply(&(product){.a = column_at(block, op->x),
                        .a_row = op->x_stride,
                        .a_step = 1,
                        .b = floats_at(block, op->weights),
                        .b_stride = op->y_stride,
                        .c = column_at(block, op->y),
                        .c_stride = op->y_stride,
                        .rows = block->rows,
                        .columns = op->outputs,
                        .depth = op->inputs,
                        .start = floats_at(block, op->bias)});
    activate(block, op);
}

#if LANES > 8
#define GROUP 8 // more rows than this would run out of address registers
#else
#define GROUP LANES
#endif

// The products of GROUP rows of x with `weights`, folded into one vector.
FORMULA lanes dot_group(const float *x, size_t stride, const float *weights, size_t inputs) {
    lanes sums[GROUP];
    UNROLLED for (size_t i = 0; i < GROUP; i++) {
        sums[i] = lanes_of(0.0f);
    }
    for (size_t input = 0; input < inputs; input += LANES) {
        lanes weight = lanes_load(weights + input);
        UNROLLED for (size_t i = 0; i < GROUP; i++) {
            sums[i] += weight * lanes_load(x + i * stride + input);
        }
    }
    return fold(sums, GROUP);
}

// The same for one row, with the same bits, in every lane.
FORMULA lanes dot_row(const float *x, const float *weights, size_t inputs) {
    lanes sum = lanes_of(0.0f);
    for (size_t input = 0; input < inputs; input += LANES)
        sum += lanes_load(weights + input) * lanes_load(x + input);
    return sum_lanes(sum);
}

// A head has too few outputs to fill a vector, so its lanes run along the inputs instead.
static void run_head(const lope_cpu_block *shared, const lope_op *any) {
    const lope_block block = shared->block;
    const lope_linear_op op = any->as.linear;
    for (word output = 0; output < op.outputs; output++) {
        const float *weights = floats_at(&block, op.weights + output * op.x_stride);
        float bias = floats_at(&block, op.bias)[output];
        if (block.rows == 1) {
            lanes sum = dot_row(column_at(&block, op.x), weights, op.inputs);
            store_column(&block, op.y + output, 0, sum + bias);
            continue;
        }
        for (word row = 0; row < block.rows; row += LANES) {
            lanes groups[LANES / GROUP];
            UNROLLED for (size_t i = 0; i < LANES / GROUP; i++) {
                size_t first = row + i * GROUP;
                groups[i] = lanes_of(0.0f);
                if (first < block.rows)
                    groups[i] = dot_group(column_at(&block, op.x) + first * op.x_stride,
                                          op.x_stride, weights, op.inputs);
            }
            store_column(&block, op.y + output, row, fold(groups, LANES / GROUP) + bias);
        }
    }
}

// x = (gradient of y) times `weights`, which is [outputs][x_stride], back through the activation.
static void propagate(const lope_block *block, const lope_linear_op *op, size_t y_row,
                      size_t y_output, const float *weights) {
    if (op->kept == LOPE_NONE)
        return;
    multiply(&(product){.a = column_at(block, op->y),
                        .a_row = y_row,
                        .a_step = y_output,
                        .b = weights,
                        .b_stride = op->x_stride,
                        .c = column_at(block, op->x),
                        .c_stride = op->x_stride,
                        .rows = block->rows,
                        .columns = op->inputs,
                        .depth = op->outputs,
                        .kept = column_at(block, op->kept),
                        .activation = op->activation});
}

static void sum_dense_gradients(const lope_cpu_block *shared, const lope_linear_op *op) {
    const lope_block *block = &shared->block;
    float *weight_gradient = lope_gradient_at(shared, op->weight_gradient);
    product sums = {.a = column_at(block, op->x),
                    .a_row = 1,
                    .a_step = op->x_stride,
                    .b = column_at(block, op->y),
                    .b_stride = op->y_stride,
                    .c = weight_gradient,
                    .c_stride = op->y_stride,
                    .rows = op->inputs,
                    .columns = op->outputs,
                    .depth = block->rows,
                    .start = shared->accumulates ? weight_gradient : NULL,
                    .start_stride = op->y_stride};
    multiply(&sums);

    const float one = 1; // the bias is the weight of an input that is always 1
    if (op->bias_gradient != LOPE_NONE) {
        sums.a = &one;
        sums.a_step = 0;
        sums.rows = 1;
        sums.c = lope_gradient_at(shared, op->bias_gradient);
        sums.start = shared->accumulates ? sums.c : NULL;
        multiply(&sums);
    }
}

static void run_dense_backward(const lope_cpu_block *shared, const lope_op *any) {
    const lope_linear_op *op = &any->as.linear;
    if (op->weight_gradient != LOPE_NONE)
        sum_dense_gradients(shared, op);
    propagate(&shared->block, op, op->y_stride, 1, shared->transposed);
}

static void sum_head_gradients(const lope_cpu_block *shared, const lope_linear_op *op) {
    const lope_block *block = &shared->block;
    float *weight_gradient = lope_gradient_at(shared, op->weight_gradient);
    multiply(&(product){.a = column_at(block, op->y),
                        .a_row = block->pitch,
                        .a_step = 1,
                        .b = column_at(block, op->x),
                        .b_stride = op->x_stride,
                        .c = weight_gradient,
                        .c_stride = op->x_stride,
                        .rows = op->outputs,
                        .columns = op->inputs,
                        .depth = block->rows,
                        .start = shared->accumulates ? weight_gradient : NULL,
                        .start_stride = op->x_stride});

    for (word output = 0; op->bias_gradient != LOPE_NONE && output < op->outputs; output++) {
        float *bias_gradient = lope_gradient_at(shared, op->bias_gradient);
        lanes sums = lanes_of(0.0f);
        for (word row = 0; row < block->rows; row += LANES)
            sums +=
                lanes_load_first(column_at(block, op->y + output) + row, live_lanes(block, row));
        bias_gradient[output] =
            sum_lanes(sums)[0] + (shared->accumulates ? bias_gradient[output] : 0.0f);
    }
}

static void run_head_backward(const lope_cpu_block *shared, const lope_op *any) {
    const lope_block *block = &shared->block;
    const lope_linear_op *op = &any->as.linear;
    if (op->weight_gradient != LOPE_NONE)
        sum_head_gradients(shared, op);
    propagate(block, op, 1, block->pitch, floats_at(block, op->weights));
}

#endif
