// A dense layer in bf16, against sums in double precision of operands that are rounded here. The
// tolerance is that of fp32 sums, a hundredth of what another rounding would change. It runs on the
// emulation wherever there is AVX-512, and on the instructions wherever they are.
#include "../assertions.h"

#include "base/cpu.h"
#include "compute/cpu/cpu.h"

#include <stdlib.h>

typedef struct shape {
    word rows, inputs, outputs, activation;
    bool is_rounded;
} shape;

// A matrix, on the host and on the device.
typedef struct matrix {
    word rows, stride;
    float *values;
    lope_address address;
} matrix;

static double number(const matrix *of, size_t row, size_t column) {
    return of->values[row * of->stride + column];
}

// To 8 significant bits, with ties to even.
static double operand(const shape *layer, const matrix *of, size_t row, size_t column) {
    int exponent = 0;
    double fraction = frexp(number(of, row, column), &exponent);
    return ldexp(layer->is_rounded ? nearbyint(fraction * 256) / 256 : fraction, exponent);
}

// Up to `size` either way. Some have 9 significant bits, and half of those are ties.
static matrix draw(lope_device *device, word rows, word width, float size, float padding) {
    static uint64_t state = 1;
    matrix made = {.rows = rows, .stride = LOPE_PADDED(width) + (width % 3 ? 0 : 16)};
    size_t count = (size_t)rows * made.stride;
    made.values = calloc(count, sizeof(float));
    assert_non_null(made.values);
    for (size_t i = 0; i < count; i++) {
        state = state * 6364136223846793005u + 1442695040888963407u;
        double value = (double)(state >> 40) / (1 << 23) - 1;
        value = i % 5 ? value : trunc(value * 512) / 512;
        made.values[i] = i % made.stride < width ? (float)value * size : padding;
    }
    made.address = lope_device_reserve(device, count);
    SUCCEEDS(lope_device_write(device, made.address, made.values, count, &error));
    return made;
}

static void move(lope_program *program, const matrix *table, lope_column column, bool inwards) {
    lope_location ends[2] = {{LOPE_IN_MEMORY, table->address, 0, table->stride, 0},
                             {LOPE_IN_MATRIX, column, 0, table->stride, 0}};
    LOPE_ADD_OP(program, LOPE_OP_MOVE, move,
                {table->stride, table->stride, ends[!inwards], ends[inwards],
                 .activation = LOPE_LINEAR, .kept = LOPE_NONE});
}

enum {
    X,
    WEIGHTS,
    BIAS,
    Y_GRADIENT,
    Y, // the results, from here on
    X_GRADIENT,
    WEIGHT_GRADIENT,
    BIAS_GRADIENT, // follows the weights' in memory
    MATRICES
};

static void run_layer(lope_device *device, const shape *layer, matrix *all) {
    lope_program program = {.device = device};
    lope_program_pass(&program, layer->rows);
    lope_linear_op op = {.x_stride = all[X].stride,
                         .y_stride = all[Y].stride,
                         .inputs = layer->inputs,
                         .outputs = layer->outputs,
                         .weights = all[WEIGHTS].address,
                         .bias = all[BIAS].address,
                         .weight_gradient = all[WEIGHT_GRADIENT].address,
                         .bias_gradient = all[BIAS_GRADIENT].address,
                         .activation = layer->activation,
                         .kept = LOPE_NONE};
    op.x = lope_program_scratch(&program, op.x_stride);
    op.y = lope_program_scratch(&program, op.y_stride);
    move(&program, &all[X], op.x, true);
    LOPE_ADD_OP(&program, LOPE_OP_DENSE, linear, op);
    move(&program, &all[Y], op.y, false);
    move(&program, &all[Y_GRADIENT], op.y, true);
    op.kept = op.x;
    LOPE_ADD_OP(&program, LOPE_OP_DENSE_BACKWARD, linear, op);
    move(&program, &all[X_GRADIENT], op.x, false);
    lope_adam_op adam = {.parameters = LOPE_NONE,
                         .gradient = op.weight_gradient,
                         .size = (op.inputs + 1) * op.y_stride,
                         .norm = lope_device_reserve(device, 1)};
    lope_program_differentiates(&program, adam.gradient, adam.size);
    lope_program_optimise(&program, &adam);
    SUCCEEDS(lope_program_run(&program, 0, 1, &error));
    for (int i = Y; i < MATRICES; i++)
        SUCCEEDS(lope_device_read(device, all[i].address, all[i].values,
                                  (size_t)all[i].rows * all[i].stride, &error));
    lope_program_release(&program);
}

static const double tolerance = 1e-5;

// A large layer is checked at every `step`th output of its rows.
static void check_rows(const shape *layer, const matrix *all, size_t step) {
    bool takes_tanh = layer->activation == LOPE_TANH;
    for (size_t row = 0; row < layer->rows; row++) {
        for (size_t output = row % step; output < layer->outputs; output += step) {
            double sum = number(&all[BIAS], 0, output);
            for (size_t i = 0; i < layer->inputs; i++)
                sum += operand(layer, &all[X], row, i) * operand(layer, &all[WEIGHTS], i, output);
            assert_near(number(&all[Y], row, output), takes_tanh ? tanh(sum) : sum, tolerance);
        }
        for (size_t input = row % step; input < layer->inputs; input += step) {
            double sum = 0, x = number(&all[X], row, input);
            for (size_t i = 0; i < layer->outputs; i++)
                sum += operand(layer, &all[Y_GRADIENT], row, i) *
                       operand(layer, &all[WEIGHTS], input, i);
            assert_near(number(&all[X_GRADIENT], row, input), sum * (takes_tanh ? 1 - x * x : 1),
                        tolerance);
        }
    }
}

static void check_gradients(const shape *layer, const matrix *all, size_t step) {
    for (size_t output = 0; output < all[Y].stride; output++) { // the padding's are zero
        double bias = 0;
        for (size_t row = 0; row < layer->rows; row++)
            bias += number(&all[Y_GRADIENT], row, output);
        assert_near(number(&all[BIAS_GRADIENT], 0, output), bias, tolerance);
        for (size_t input = output % step; input < layer->inputs; input += step) {
            double sum = 0;
            for (size_t i = 0; i < layer->rows; i++)
                sum +=
                    operand(layer, &all[X], i, input) * operand(layer, &all[Y_GRADIENT], i, output);
            assert_near(number(&all[WEIGHT_GRADIENT], input, output), sum, tolerance);
        }
    }
}

static void check_layer(const char *instruction_set, int threads, const shape *layer) {
    lope_device *device = NULL;
    SUCCEEDS(lope_cpu_open(instruction_set, threads, &device, &error));
    lope_cpu_ask_for_precision(device, LOPE_BF16);
    assert_int_equal(lope_device_precision(device), LOPE_BF16);
    word rows = layer->rows, inputs = layer->inputs, outputs = layer->outputs;
    matrix all[MATRICES];
    all[X] = draw(device, rows, inputs, 1, NAN); // its padding is undefined
    all[WEIGHTS] = draw(device, inputs, outputs, 0.125f, 0);
    all[BIAS] = draw(device, 1, outputs, 1, 0);
    all[Y_GRADIENT] = draw(device, rows, outputs, 0.25f, 0);
    all[Y] = draw(device, rows, outputs, 1, 0);
    all[X_GRADIENT] = draw(device, rows, inputs, 1, 0);
    all[WEIGHT_GRADIENT] = draw(device, inputs, outputs, 1, 0);
    all[BIAS_GRADIENT] = draw(device, 1, outputs, 1, 0);
    run_layer(device, layer, all);
    size_t step = inputs * outputs > 50000 ? 23 : inputs * outputs > 5000 ? 3 : 1;
    check_rows(layer, all, step);
    check_gradients(layer, all, step);
    for (int i = 0; i < MATRICES; i++)
        free(all[i].values);
    lope_device_close(device);
}

static void check_layers(const char *instruction_set) {
    static const shape layers[] = {
        {32, 32, 32, LOPE_LINEAR, true},  {33, 33, 47, LOPE_TANH, true},
        {97, 64, 64, LOPE_TANH, true},    {193, 49, 33, LOPE_LINEAR, true},
        {51, 100, 127, LOPE_TANH, true},  {40, 81, 112, LOPE_LINEAR, true},
        {64, 256, 256, LOPE_TANH, true},  {35, 801, 705, LOPE_LINEAR, true}, // in parts
        {33, 705, 801, LOPE_TANH, true},  {31, 64, 64, LOPE_TANH, false},
        {64, 31, 64, LOPE_LINEAR, false}, {64, 64, 31, LOPE_LINEAR, false}};
    for (size_t i = 0; i < LOPE_COUNT(layers); i++)
        for (int threads = 1; threads <= 2; threads++)
            check_layer(instruction_set, threads, &layers[i]);
}

static void the_emulation_rounds_and_sums_rightly_where_it_can_run(void **state) {
    (void)state;
    lope_device *device = NULL;
    lope_error refusal;
    if (lope_probe_cpu().avx512)
        check_layers(LOPE_EMULATED_BF16);
    else
        assert_int_equal(lope_cpu_open(LOPE_EMULATED_BF16, 1, &device, &refusal), LOPE_DEVICE);
}

static lope_precision precision_given(const char *instruction_set, lope_precision asked) {
    lope_device *device = NULL;
    SUCCEEDS(lope_cpu_open(instruction_set, 1, &device, &error));
    lope_cpu_ask_for_precision(device, asked);
    lope_precision given = lope_device_precision(device);
    assert_int_equal(strstr(lope_device_description(device), "bf16") != NULL, given == LOPE_BF16);
    lope_device_close(device);
    return given;
}

static void the_instructions_do_too_and_nothing_else_is_chosen_unasked(void **state) {
    (void)state;
    if (lope_probe_cpu().bf16)
        check_layers(NULL);
    else
        assert_int_equal(precision_given(NULL, LOPE_BF16), LOPE_FP32);
    assert_int_equal(precision_given(NULL, LOPE_FP32), LOPE_FP32);
    assert_int_equal(precision_given(NULL, LOPE_TF32), LOPE_FP32);
    assert_int_equal(precision_given("plain", LOPE_BF16), LOPE_FP32);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_emulation_rounds_and_sums_rightly_where_it_can_run),
        cmocka_unit_test(the_instructions_do_too_and_nothing_else_is_chosen_unasked),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
