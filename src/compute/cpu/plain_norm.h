// The reference for layer normalisation.
#ifndef LOPE_COMPUTE_CPU_PLAIN_NORM_H
#define LOPE_COMPUTE_CPU_PLAIN_NORM_H

#include "compute/cpu/kernels.h"
#include "formula/elementary.h"

static double norm_parameter(const lope_block *block, lope_address vector, word i, double absent) {
    return vector == LOPE_NONE ? absent : *floats_at(block, vector + i);
}

static void run_norm(const lope_cpu_block *shared, const lope_op *any) {
    const lope_block *block = &shared->block;
    const lope_norm_op *op = &any->as.norm;
    for (size_t row = 0; row < block->rows; row++) {
        const float *x = column_at(block, op->x) + row * op->stride;
        float *y = column_at(block, op->y) + row * op->stride;
        double mean = 0, variance = 0;
        for (word i = 0; i < op->width; i++)
            mean += (double)x[i] / op->width;
        for (word i = 0; i < op->width; i++)
            variance += (x[i] - mean) * (x[i] - mean) / op->width;
        double scale = 1 / sqrt(variance + op->epsilon);
        column_at(block, op->statistics)[row] = (float)mean;
        column_at(block, op->statistics + 1)[row] = (float)scale;
        for (word i = 0; i < op->width; i++) {
            double value = (x[i] - mean) * scale * norm_parameter(block, op->weight, i, 1) +
                           norm_parameter(block, op->bias, i, 0);
            float kept = 0;
            y[i] = lanes_activate(op->activation, (float)value, &kept);
            if (op->kept != LOPE_NONE)
                column_at(block, op->kept)[row * op->stride + i] = kept;
        }
        memset(y + op->width, 0, (op->span - op->width) * sizeof *y);
    }
}

static void add_norm_gradient(const lope_cpu_block *block, lope_address vector, word i,
                              double sum) {
    if (vector == LOPE_NONE)
        return;
    float *gradient = lope_gradient_at(block, vector + i);
    *gradient = (float)(sum + (block->accumulates ? *gradient : 0));
}

static void run_norm_backward(const lope_cpu_block *shared, const lope_op *any) {
    const lope_block *block = &shared->block;
    const lope_norm_op *op = &any->as.norm;
    const float *means = column_at(block, op->statistics), *scales = means + block->pitch;
    float *x = column_at(block, op->x), *y = column_at(block, op->y);
    for (word i = 0; i < op->width; i++) {
        double weight = 0, bias = 0;
        for (size_t row = 0, at = i; row < block->rows; row++, at += op->stride) {
            weight += y[at] * ((double)x[at] - means[row]) * scales[row];
            bias += y[at];
        }
        add_norm_gradient(shared, op->weight_gradient, i, weight);
        add_norm_gradient(shared, op->bias_gradient, i, bias);
    }
    for (size_t row = 0; op->kept != LOPE_NONE && row < block->rows; row++) {
        double mean = means[row], scale = scales[row], level = 0, tilt = 0;
        for (word i = 0; i < op->width; i++) {
            double slope = y[i] * norm_parameter(block, op->weight, i, 1) / op->width;
            level += slope;
            tilt += slope * (x[i] - mean) * scale;
        }
        for (word i = 0; i < op->width; i++) {
            double slope = y[i] * norm_parameter(block, op->weight, i, 1);
            x[i] = lanes_activation_gradient(
                op->activation, (float)(scale * (slope - level - (x[i] - mean) * scale * tilt)),
                column_at(block, op->kept)[row * op->stride + i]);
        }
        memset(x + op->width, 0, (op->span - op->width) * sizeof *x);
        x += op->stride;
        y += op->stride;
    }
}

#endif
