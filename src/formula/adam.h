// Adam (Kingma and Ba, 2015) with betas 0.9 and 0.999, after clipping by the global norm.
#ifndef LOPE_FORMULA_ADAM_H
#define LOPE_FORMULA_ADAM_H

#include "formula/lanes.h"
#include "formula/operations.h"

// What every parameter of one step shares.
typedef struct adam_factors {
    float clip;    // multiplies the gradient
    float rate;    // the learning rate and
    float epsilon; // epsilon, with both bias corrections folded in
} adam_factors;

FORMULA adam_factors adam_factors_of(const GLOBAL float *memory, const lope_adam_op *op, word step,
                                     float norm) {
    const float log_beta1 = -0.105360516f, log_beta2 = -1.00050033e-3f;
    float steps = memory[op->steps_before] + (float)(step + 1);
    float first = -expm1f(steps * log_beta1), second = sqrtf(-expm1f(steps * log_beta2));
    adam_factors factors;
    factors.clip = fminf(1.0f, op->max_norm / (norm + 1e-6f));
    factors.rate = memory[op->learning_rate] * second / first;
    factors.epsilon = op->epsilon * second;
    return factors;
}

// Updates the lanes from parameter `index` on.
FORMULA void adam_step(GLOBAL float *memory, const lope_adam_op *op, adam_factors factors,
                       word index) {
    GLOBAL float *parameters = memory + op->parameters + index;
    GLOBAL float *first_at = memory + op->first_moment + index;
    GLOBAL float *second_at = memory + op->second_moment + index;
    lanes gradient = lanes_load(memory + op->gradient + index) * factors.clip;
    lanes first = 0.9f * lanes_load(first_at) + 0.1f * gradient;
    lanes second = 0.999f * lanes_load(second_at) + 0.001f * gradient * gradient;
    lanes_store(first_at, first);
    lanes_store(second_at, second);
    lanes size = lanes_at_least(lanes_sqrt(second) + factors.epsilon, 1e-30f); // epsilon may be 0
    lanes_store(parameters, lanes_load(parameters) - factors.rate * (first / size));
}

#endif
