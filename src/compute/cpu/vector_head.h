// Heads on any vector instruction set. A head has too few outputs to fill a vector, so its lanes
// run along the inputs instead.
#ifndef LOPE_COMPUTE_CPU_VECTOR_HEAD_H
#define LOPE_COMPUTE_CPU_VECTOR_HEAD_H

#include "compute/cpu/dense_products.h"
#include "formula/distributions.h"

// Adds neighbouring lanes, so that two vectors fit in one.
FORMULA lanes fold(lanes first, lanes second) {
    return even_lanes(first, second) + odd_lanes(first, second);
}

// In every lane, added in the order of `fold`.
FORMULA lanes sum_lanes(lanes terms) {
    UNROLLED for (int count = LANES; count > 1; count /= 2) {
        terms = fold(terms, terms);
    }
    return terms;
}

enum {
    HEAD_GROUP = 4, // rows that are summed together,
    HEAD_PAIR = 2   // for so many outputs
};

// Sets groups[output] to the products of HEAD_GROUP rows of x with that output's weights, folded
// into one vector. `outputs` is a constant.
FORMULA void dot_group(lanes *groups, const float *x, const float *weights, size_t stride,
                       size_t inputs, size_t outputs) {
    lanes sums[HEAD_PAIR][HEAD_GROUP];
    UNROLLED for (size_t i = 0; i < HEAD_GROUP; i++) {
        sums[0][i] = sums[1][i] = lanes_of(0.0f);
    }
    for (const float *end = x + inputs; x < end; x += LANES, weights += LANES) {
        UNROLLED for (size_t i = 0; i < HEAD_GROUP; i++) {
            lanes value = lanes_load(x + i * stride);
            KEEP_IN_REGISTER(value);
            UNROLLED for (size_t output = 0; output < outputs; output++) {
                sums[output][i] += lanes_load(weights + output * stride) * value;
            }
        }
    }
    UNROLLED for (size_t output = 0; output < outputs; output++) {
        const lanes *sum = sums[output];
        groups[output] = fold(fold(sum[0], sum[1]), fold(sum[2], sum[3]));
    }
}

// The same for one row, with the same bits, in every lane.
FORMULA lanes dot_row(const float *x, const float *weights, size_t inputs) {
    lanes sum = lanes_of(0.0f);
    for (size_t input = 0; input < inputs; input += LANES)
        sum += lanes_load(weights + input) * lanes_load(x + input);
    return sum_lanes(sum);
}

// So many `outputs`, which is a constant, from `first` on.
FORMULA void dot_rows(const lope_block *block, const lope_linear_op *op, word first,
                      size_t outputs) {
    const float *weights = floats_at(block, op->weights + first * op->x_stride);
    for (word row = 0; row < block->rows; row += LANES) {
        lanes groups[HEAD_PAIR][4]; // of which LANES / HEAD_GROUP are used
        UNROLLED for (size_t i = 0; i < LANES / HEAD_GROUP; i++) {
            size_t top = row + i * HEAD_GROUP;
            lanes group[HEAD_PAIR] = {lanes_of(0.0f), lanes_of(0.0f)};
            if (top < block->rows)
                dot_group(group, column_at(block, op->x) + top * op->x_stride, weights,
                          op->x_stride, op->inputs, outputs);
            groups[0][i] = group[0];
            groups[1][i] = group[1];
        }
        UNROLLED for (word output = 0; output < outputs; output++) {
            const lanes *parts = groups[output];
            lanes sums = LANES > HEAD_GROUP ? fold(parts[0], parts[1]) : parts[0];
            sums = LANES > 2 * HEAD_GROUP ? fold(sums, fold(parts[2], parts[3])) : sums;
            store_column(block, op->y + first + output, row,
                         sums + floats_at(block, op->bias)[first + output]);
        }
    }
}

static void run_head(const lope_cpu_block *shared, const lope_op *any) {
    const lope_block block = shared->block;
    const lope_linear_op op = any->as.linear;
    word output = 0;
    for (; block.rows == 1 && output < op.outputs; output++) {
        const float *weights = floats_at(&block, op.weights + output * op.x_stride);
        lanes sum = dot_row(column_at(&block, op.x), weights, op.inputs);
        store_column(&block, op.y + output, 0, sum + floats_at(&block, op.bias)[output]);
    }
    for (; output + HEAD_PAIR <= op.outputs; output += HEAD_PAIR)
        dot_rows(&block, &op, output, HEAD_PAIR);
    if (output < op.outputs)
        dot_rows(&block, &op, output, 1);
}

// Both products of the backward pass in one sweep down some columns of x, with their weights and
// sums in registers. The last three arguments are constants.
FORMULA void sweep_columns(const lope_cpu_block *shared, const lope_linear_op *op, size_t column,
                           size_t vectors, size_t outputs, word activation) {
    const size_t stride = op->x_stride, pitch = shared->block.pitch, rows = shared->block.rows;
    float *gradient = lope_gradient_at(shared, op->weight_gradient) + column;
    lanes weights[HEAD_PAIR][TILE_VECTORS], sums[HEAD_PAIR][TILE_VECTORS];
    UNROLLED for (size_t i = 0; i < outputs; i++) {
        UNROLLED for (size_t j = 0; j < vectors; j++) {
            size_t at = i * stride + j * LANES;
            weights[i][j] = lanes_load(floats_at(&shared->block, op->weights) + column + at);
            sums[i][j] = shared->accumulates ? lanes_load(gradient + at) : lanes_of(0.0f);
        }
    }
    float *x = column_at(&shared->block, op->x) + column;
    const float *y = column_at(&shared->block, op->y);
    for (size_t row = 0; row < rows; row++, x += stride) {
        lanes slopes[HEAD_PAIR];
        UNROLLED for (size_t i = 0; i < outputs; i++) {
            slopes[i] = lanes_of(y[i * pitch + row]);
        }
        UNROLLED for (size_t j = 0; j < vectors; j++) {
            lanes value = lanes_load(x + j * LANES), back = slopes[0] * weights[0][j];
            UNROLLED for (size_t i = 0; i < outputs; i++) {
                sums[i][j] += slopes[i] * value;
                back = i > 0 ? back + slopes[i] * weights[i][j] : back;
            }
            lanes_store(x + j * LANES, lanes_activation_gradient(activation, back, value));
        }
    }
    UNROLLED for (size_t i = 0; i < outputs; i++) {
        UNROLLED for (size_t j = 0; j < vectors; j++) {
            lanes_store(gradient + i * stride + j * LANES, sums[i][j]);
        }
    }
}

FORMULA void sweep_back(const lope_cpu_block *shared, const lope_linear_op *op, size_t outputs,
                        word activation) {
    size_t column = 0;
    for (; column + TILE_COLUMNS - LANES < op->inputs; column += TILE_COLUMNS)
        sweep_columns(shared, op, column, TILE_VECTORS, outputs, activation);
    for (; column < op->inputs; column += LANES)
        sweep_columns(shared, op, column, 1, outputs, activation);
}

// False unless the head learns, has one or two outputs, and follows tanh or ReLU.
static bool sweep_narrow_head(const lope_cpu_block *shared, const lope_linear_op *op) {
    if (op->weight_gradient == LOPE_NONE || op->kept != op->x)
        return false;
    if (op->activation == LOPE_TANH && op->outputs == 1)
        sweep_back(shared, op, 1, LOPE_TANH);
    else if (op->activation == LOPE_TANH && op->outputs == HEAD_PAIR)
        sweep_back(shared, op, HEAD_PAIR, LOPE_TANH);
    else if (op->activation == LOPE_RELU && op->outputs == 1)
        sweep_back(shared, op, 1, LOPE_RELU);
    else if (op->activation == LOPE_RELU && op->outputs == HEAD_PAIR)
        sweep_back(shared, op, HEAD_PAIR, LOPE_RELU);
    else
        return false;
    return true;
}

static void sum_head_weight_gradient(const lope_cpu_block *shared, const lope_linear_op *op) {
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
}

static void sum_head_bias_gradient(const lope_cpu_block *shared, const lope_linear_op *op) {
    const lope_block *block = &shared->block;
    float *gradient = lope_gradient_at(shared, op->bias_gradient);
    for (word output = 0; output < op->outputs; output++) {
        lanes sums = lanes_of(0.0f);
        for (word row = 0; row < block->rows; row += LANES)
            sums +=
                lanes_load_first(column_at(block, op->y + output) + row, live_lanes(block, row));
        gradient[output] = sum_lanes(sums)[0] + (shared->accumulates ? gradient[output] : 0.0f);
    }
}

static void run_head_backward(const lope_cpu_block *shared, const lope_op *any) {
    const lope_block *block = &shared->block;
    const lope_linear_op *op = &any->as.linear;
    if (op->weight_gradient != LOPE_NONE && op->bias_gradient != LOPE_NONE)
        sum_head_bias_gradient(shared, op);
    if (sweep_narrow_head(shared, op))
        return;
    if (op->weight_gradient != LOPE_NONE)
        sum_head_weight_gradient(shared, op);
    if (op->kept != LOPE_NONE) {
        product backward = backward_product(block, op, floats_at(block, op->weights));
        backward.a_row = 1;
        backward.a_step = block->pitch;
        multiply(&backward);
    }
}

#endif
