#include "support.h"

#include "compute/cpu/cpu.h"
#include "nn/layer.h"

void on_each_instruction_set(void (*check)(lope_program *program)) {
    for (int index = 0; lope_cpu_instruction_set(index); index++) {
        lope_program program = {0};
        SUCCEEDS(lope_cpu_open(lope_cpu_instruction_set(index), 1, &program.device, &error));
        print_message("on %s\n", lope_device_description(program.device));
        check(&program);
        lope_program_release(&program);
        lope_device_close(program.device);
    }
}

double uniform(uint64_t *state, double low, double high) {
    *state = *state * 6364136223846793005u + 1442695040888963407u;
    return low + (high - low) * ((double)(*state >> 32) + 0.5) / 4294967296.0;
}

lope_address put(lope_device *device, const void *values, size_t words) {
    lope_address address = lope_device_reserve(device, words);
    SUCCEEDS(lope_device_write(device, address, values, words, &error));
    return address;
}

lope_column record_table(lope_program *program, const float *table, word rows, word width) {
    word stride = lope_row_stride(width);
    lope_program_pass(program, rows);
    lope_column x = lope_program_scratch(program, stride);
    LOPE_ADD_OP(program, LOPE_OP_OBSERVE, observe,
                {.observations = put(program->device, table, (size_t)rows * width),
                 .size = width,
                 .samples = LOPE_NONE,
                 .moments = LOPE_NONE,
                 .archive = LOPE_NONE,
                 .x = x,
                 .x_stride = stride,
                 .padded_size = stride});
    return x;
}

lope_address record_kept(lope_program *program, lope_column first, word count, word rows) {
    lope_address kept = lope_device_reserve(program->device, (size_t)count * rows);
    for (word i = 0; i < count; i++)
        LOPE_ADD_OP(program, LOPE_OP_KEEP, keep, {first + i, LOPE_NONE, kept + i * rows});
    return kept;
}

void assert_chi_square(const char *what, const word *counts, const double *probabilities,
                       size_t cells, double freedom) {
    double total = 0, statistic = 0;
    for (size_t i = 0; i < cells; i++)
        total += counts[i];
    for (size_t i = 0; i < cells; i++) {
        double expected = total * (probabilities ? probabilities[i] : 1.0 / (double)cells);
        if (expected > 0 || counts[i] > 0)
            statistic += (counts[i] - expected) * (counts[i] - expected) / expected;
    }
    double variance = 2 / (9 * freedom); // Wilson and Hilferty: its cube root is nearly normal
    if (!(fabs(cbrt(statistic / freedom) - (1 - variance)) < 4.5 * sqrt(variance)))
        fail_msg("%s: chi-square is %.1f with %.0f degrees of freedom", what, statistic, freedom);
}

void assert_drawn_from(const char *what, const word *counts, const double *probabilities,
                       size_t cells) {
    double freedom = -1;
    for (size_t i = 0; i < cells; i++)
        freedom += !probabilities || probabilities[i] > 0;
    assert_chi_square(what, counts, probabilities, cells, freedom);
}

double normal_below(double x) {
    return erfc(-x / M_SQRT2) / 2;
}

double true_activation(word kind, double x) {
    if (kind == LOPE_TANH)
        return tanh(x);
    if (kind == LOPE_GELU)
        return x * normal_below(x);
    return kind == LOPE_RELU && x < 0 ? 0 : x;
}

double true_slope(word kind, double x) {
    if (kind == LOPE_TANH)
        return 1 - tanh(x) * tanh(x);
    if (kind == LOPE_GELU)
        return normal_below(x) + x * exp(-x * x / 2) / sqrt(2 * M_PI);
    return kind == LOPE_RELU && x <= 0 ? 0 : 1;
}
