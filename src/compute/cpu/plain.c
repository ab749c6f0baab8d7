// The reference: every kernel as plain loops, with sums in double precision. It also serves
// processors that have none of the other instruction sets.
#include "compute/cpu/formula_kernels.h"
#include "compute/cpu/plain_conv.h"
#include "compute/cpu/plain_norm.h"
#include "compute/cpu/plain_recurrence.h"

// Where the elements of a DENSE or HEAD operation are.
typedef struct layout {
    float *x, *y, *kept; // x[row * x_row + input], y[row * y_row + output * y_output]
    size_t x_row, y_row, y_output;
    size_t weight_input, weight_output; // steps through the weights
} layout;

static layout layout_of(const lope_block *block, const lope_linear_op *op, bool is_head) {
    return (layout){
        .x = column_at(block, op->x),
        .y = column_at(block, op->y),
        .kept = op->kept == LOPE_NONE ? NULL : column_at(block, op->kept),
        .x_row = op->x_stride,
        .y_row = is_head ? 1 : op->y_stride,
        .y_output = is_head ? block->pitch : 1,
        .weight_input = is_head ? 1 : op->y_stride,
        .weight_output = is_head ? op->x_stride : 1,
    };
}

static void forward(const lope_block *block, const lope_linear_op *op, bool is_head) {
    layout at = layout_of(block, op, is_head);
    const float *weights = floats_at(block, op->weights), *bias = floats_at(block, op->bias);
    for (size_t row = 0; row < block->rows; row++) {
        for (size_t output = 0; output < op->outputs; output++) {
            double sum = bias[output];
            for (size_t input = 0; input < op->inputs; input++)
                sum += (double)at.x[row * at.x_row + input] *
                       weights[input * at.weight_input + output * at.weight_output];
            size_t index = row * at.y_row + output * at.y_output;
            float kept = 0;
            at.y[index] = lanes_activate(is_head ? LOPE_LINEAR : op->activation, (float)sum, &kept);
            if (!is_head && at.kept)
                at.kept[index] = kept;
        }
    }
}

static void sum_parameter_gradients(const lope_cpu_block *block, const lope_linear_op *op,
                                    layout at) {
    for (size_t output = 0; output < op->outputs; output++) {
        for (size_t input = 0; input < op->inputs + (op->bias_gradient != LOPE_NONE); input++) {
            bool is_bias = input == op->inputs;
            float *gradient = is_bias ? lope_gradient_at(block, op->bias_gradient) + output
                                      : lope_gradient_at(block, op->weight_gradient) +
                                            input * at.weight_input + output * at.weight_output;
            double sum = block->accumulates ? *gradient : 0;
            for (size_t row = 0; row < block->block.rows; row++)
                sum += (is_bias ? 1.0 : at.x[row * at.x_row + input]) *
                       at.y[row * at.y_row + output * at.y_output];
            *gradient = (float)sum;
        }
    }
}

static void backward(const lope_cpu_block *block, const lope_linear_op *op, bool is_head) {
    layout at = layout_of(&block->block, op, is_head);
    if (op->weight_gradient != LOPE_NONE)
        sum_parameter_gradients(block, op, at);
    const float *weights = floats_at(&block->block, op->weights);
    for (size_t row = 0; at.kept && row < block->block.rows; row++) {
        for (size_t input = 0; input < op->inputs; input++) {
            double sum = 0;
            for (size_t output = 0; output < op->outputs; output++)
                sum += (double)at.y[row * at.y_row + output * at.y_output] *
                       weights[input * at.weight_input + output * at.weight_output];
            size_t index = row * at.x_row + input;
            at.x[index] = lanes_activation_gradient(op->activation, (float)sum, at.kept[index]);
        }
    }
}

static void run_dense(const lope_cpu_block *block, const lope_op *op) {
    forward(&block->block, &op->as.linear, false);
}

static void run_head(const lope_cpu_block *block, const lope_op *op) {
    forward(&block->block, &op->as.linear, true);
}

static void run_dense_backward(const lope_cpu_block *block, const lope_op *op) {
    backward(block, &op->as.linear, false);
}

static void run_head_backward(const lope_cpu_block *block, const lope_op *op) {
    backward(block, &op->as.linear, true);
}

const lope_cpu_kernels lope_plain_kernels = KERNEL_TABLE("plain", NULL);
