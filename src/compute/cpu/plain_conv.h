// The reference's convolution, with sums in double precision.
#ifndef LOPE_COMPUTE_CPU_PLAIN_CONV_H
#define LOPE_COMPUTE_CPU_PLAIN_CONV_H

#include "compute/cpu/kernels.h"
#include "formula/images.h"

// Element `input` of an output pixel's patch.
static double patch_element(const lope_block *block, const lope_conv_op *op, word row, word pixel,
                            word input) {
    lope_sweep sweep = op->sweep;
    word tap = input / sweep.channels, width = sweep.across.outputs;
    return conv_input(block, op, row,
                      covered_place(sweep.down, pixel / width, tap / sweep.across.taps),
                      covered_place(sweep.across, pixel % width, tap % sweep.across.taps),
                      input % sweep.channels);
}

static size_t output_index(const lope_linear_op *op, size_t row, size_t pixel, size_t filter) {
    return row * op->y_stride + pixel * op->outputs + filter;
}

static void run_conv(const lope_cpu_block *shared, const lope_op *any) {
    const lope_block *block = &shared->block;
    const lope_conv_op *conv = &any->as.conv;
    const lope_linear_op *op = &conv->linear;
    for (word row = 0; row < block->rows; row++) {
        for (word pixel = 0; pixel < output_pixels(conv->sweep); pixel++) {
            for (word filter = 0; filter < op->outputs; filter++) {
                double sum = *floats_at(block, op->bias + filter);
                for (word input = 0; input < op->inputs; input++)
                    sum +=
                        patch_element(block, conv, row, pixel, input) *
                        *floats_at(block, op->weights + input * LOPE_PADDED(op->outputs) + filter);
                size_t index = output_index(op, row, pixel, filter);
                float kept = 0;
                column_at(block, op->y)[index] = lanes_activate(op->activation, (float)sum, &kept);
                if (op->kept != LOPE_NONE)
                    column_at(block, op->kept)[index] = kept;
            }
        }
    }
}

// Of the bias, if `input` is one past the last.
static void sum_filter_gradient(const lope_cpu_block *shared, const lope_conv_op *conv, word input,
                                word filter) {
    const lope_block *block = &shared->block;
    const lope_linear_op *op = &conv->linear;
    bool is_bias = input == op->inputs;
    lope_address first =
        is_bias ? op->bias_gradient : op->weight_gradient + input * LOPE_PADDED(op->outputs);
    float *gradient = lope_gradient_at(shared, first + filter);
    double sum = shared->accumulates ? *gradient : 0;
    for (word row = 0; row < block->rows; row++)
        for (word pixel = 0; pixel < output_pixels(conv->sweep); pixel++)
            sum += (is_bias ? 1 : patch_element(block, conv, row, pixel, input)) *
                   column_at(block, op->y)[output_index(op, row, pixel, filter)];
    *gradient = (float)sum;
}

// Of element `at` of a row's image.
static float input_gradient(const lope_block *block, const lope_conv_op *conv, word row, word at) {
    const lope_linear_op *op = &conv->linear;
    lope_sweep sweep = conv->sweep;
    word pixel = at / sweep.channels, width = sweep.across.size;
    double sum = 0;
    for (word input = at % sweep.channels; input < op->inputs; input += sweep.channels) {
        word tap = input / sweep.channels;
        word down = covering_output(sweep.down, pixel / width, tap / sweep.across.taps);
        word across = covering_output(sweep.across, pixel % width, tap % sweep.across.taps);
        if (down >= sweep.down.outputs || across >= sweep.across.outputs)
            continue;
        const float *y = column_at(block, op->y) +
                         output_index(op, row, down * sweep.across.outputs + across, 0);
        const float *weights = floats_at(block, op->weights + input * LOPE_PADDED(op->outputs));
        for (word filter = 0; filter < op->outputs; filter++)
            sum += (double)y[filter] * weights[filter];
    }
    return (float)sum;
}

static void run_conv_backward(const lope_cpu_block *shared, const lope_op *any) {
    const lope_block *block = &shared->block;
    const lope_conv_op *conv = &any->as.conv;
    const lope_linear_op *op = &conv->linear;
    for (word input = 0; input < op->inputs + (op->bias_gradient != LOPE_NONE); input++)
        for (word filter = 0; filter < op->outputs; filter++)
            sum_filter_gradient(shared, conv, input, filter);
    for (word row = 0; op->kept != LOPE_NONE && row < block->rows; row++) {
        for (word at = 0; at < image_words(conv->sweep); at++) {
            word index = row * op->x_stride + at;
            column_at(block, op->x)[index] = back_through(block, op->activation, op->kept, index, 1,
                                                          input_gradient(block, conv, row, at));
        }
    }
}

#endif
