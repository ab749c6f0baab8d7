// The elementary functions and activations, against the C library in double precision.
#include "support.h"

#include "formula/elementary.h"

#include <float.h>

enum {
    POINTS = 100000,
    ACTIVATIONS = LOPE_LINEAR + 1
};

static float point(int index, double low, double high) {
    return (float)(low + (high - low) * index / POINTS);
}

static void exp_has_a_small_relative_error(void **state) {
    (void)state;
    for (int i = 0; i <= POINTS; i++) {
        double x = point(i, -87, 88);
        assert_near(lanes_exp(x) / exp(x), 1, 3e-7);
    }
    assert_true(lanes_exp(0) == 1);
}

static void exp_saturates_short_of_zero_and_infinity(void **state) {
    (void)state;
    const float far[] = {89, 1000, FLT_MAX, INFINITY};
    for (size_t i = 0; i < LOPE_COUNT(far); i++) {
        assert_true(lanes_exp(far[i]) > 1e38f && lanes_exp(far[i]) <= FLT_MAX);
        assert_true(lanes_exp(-far[i]) < 1e-37f && lanes_exp(-far[i]) >= FLT_MIN);
    }
}

static void log_has_a_small_relative_error_even_near_one(void **state) {
    (void)state;
    for (int i = 0; i <= POINTS; i++) {
        const double xs[] = {expf(point(i, -87, 88)), point(i, 0.5, 2), point(i, 0.999, 1.001)};
        for (size_t j = 0; j < LOPE_COUNT(xs); j++)
            assert_near(lanes_log(xs[j]), log(xs[j]), 3e-7 * fabs(log(xs[j])));
    }
}

static void sin_has_a_small_relative_error(void **state) {
    (void)state;
    for (int i = 0; i <= POINTS; i++) {
        double x = point(i, -M_PI / 2, M_PI / 2);
        assert_near(lanes_sin(x), sin(x), 3e-7 * fabs(sin(x)));
    }
}

static void tanh_has_a_small_relative_error_and_is_odd(void **state) {
    (void)state;
    for (int i = 0; i <= POINTS; i++) {
        const double xs[] = {point(i, 0, 10), expf(point(i, -60, 88))};
        for (size_t j = 0; j < LOPE_COUNT(xs); j++) {
            assert_near(lanes_tanh(xs[j]), tanh(xs[j]), 6e-7 * tanh(xs[j]));
            assert_true(lanes_tanh(-xs[j]) == -lanes_tanh(xs[j]));
        }
    }
}

static void activations_and_their_slopes_are_right(void **state) {
    (void)state;
    for (word kind = 0; kind < ACTIVATIONS; kind++) {
        for (int i = 0; i <= POINTS; i++) {
            float x = point(i, -20, 20), kept = NAN;
            assert_near(lanes_activate(kind, x, &kept), true_activation(kind, x),
                        6e-7 * fmax(1, x));
            assert_near(lanes_activation_gradient(kind, 2, kept), 2 * true_slope(kind, x), 2.4e-6);
        }
    }
}

static void gelu_is_right_far_from_zero(void **state) {
    (void)state;
    const float far[] = {50, 1e6f, 1e20f};
    for (size_t i = 0; i < LOPE_COUNT(far); i++) {
        float slope = NAN;
        assert_near(lanes_gelu(far[i], &slope) / far[i], 1, 1e-7);
        assert_near(slope, 1, 1e-7);
        assert_near(lanes_gelu(-far[i], &slope), 0, 1e-7);
        assert_near(slope, 0, 1e-7);
    }
}

static void a_nan_stays_one(void **state) {
    (void)state;
    const float nans[] = {NAN, -NAN};
    for (size_t i = 0; i < LOPE_COUNT(nans); i++) {
        float x = nans[i], kept = 0;
        assert_true(isnan(lanes_exp(x)));
        assert_true(isnan(lanes_log(x)));
        assert_true(isnan(lanes_sin(x)));
        for (word kind = 0; kind < ACTIVATIONS; kind++)
            assert_true(isnan(lanes_activate(kind, x, &kept)) && isnan(kept));
    }
}

enum {
    ROWS = 4001,
    WIDTH = 48 // vectors may be activated singly or in pairs
};

// Every unit of a layer is given the row's input, and each output of a head repeats one unit.
static void activate(lope_program *program, word kind, const float *inputs, float *outputs) {
    static float ones[WIDTH], identity[WIDTH][WIDTH];
    for (int i = 0; i < WIDTH; i++)
        ones[i] = identity[i][i] = 1;
    lope_device *device = program->device;
    lope_program_clear(program);
    lope_linear_op op = {.x = record_table(program, inputs, ROWS, 1),
                         .x_stride = 16,
                         .y_stride = WIDTH,
                         .inputs = 1,
                         .outputs = WIDTH,
                         .activation = kind,
                         .kept = LOPE_NONE};
    op.y = lope_program_scratch(program, WIDTH);
    op.weights = put(device, ones, WIDTH);
    op.bias = lope_device_reserve(device, WIDTH);
    LOPE_ADD_OP(program, LOPE_OP_DENSE, linear, op);
    op.x = op.y;
    op.y = lope_program_scratch(program, WIDTH);
    op.x_stride = op.inputs = WIDTH;
    op.weights = put(device, identity, WIDTH * WIDTH);
    op.activation = LOPE_LINEAR;
    LOPE_ADD_OP(program, LOPE_OP_HEAD, linear, op);
    lope_address kept = record_kept(program, op.y, WIDTH, ROWS);
    SUCCEEDS(lope_program_run(program, 0, 1, &error));
    SUCCEEDS(lope_device_read(device, kept, outputs, WIDTH * ROWS, &error));
}

static void check_activations(lope_program *program) {
    static float inputs[ROWS], outputs[WIDTH][ROWS];
    for (int row = 0; row < ROWS; row++)
        inputs[row] = row % 97 == 0 ? NAN : (float)sinh((row - 2000) / 300.0) / 4;
    for (word kind = 0; kind < ACTIVATIONS; kind++) {
        activate(program, kind, inputs, outputs[0]);
        for (int row = 0; row < ROWS; row++) {
            double expected = true_activation(kind, inputs[row]);
            for (int unit = 0; unit < WIDTH; unit++) {
                if (isnan(inputs[row]))
                    assert_true(isnan(outputs[unit][row]));
                else
                    assert_near(outputs[unit][row], expected, 6e-7 * fmax(1, fabs(expected)));
            }
        }
    }
}

static void every_instruction_set_activates_rightly_and_keeps_a_nan(void **state) {
    (void)state;
    on_each_instruction_set(check_activations);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(exp_has_a_small_relative_error),
        cmocka_unit_test(exp_saturates_short_of_zero_and_infinity),
        cmocka_unit_test(log_has_a_small_relative_error_even_near_one),
        cmocka_unit_test(sin_has_a_small_relative_error),
        cmocka_unit_test(tanh_has_a_small_relative_error_and_is_odd),
        cmocka_unit_test(activations_and_their_slopes_are_right),
        cmocka_unit_test(gelu_is_right_far_from_zero),
        cmocka_unit_test(a_nan_stays_one),
        cmocka_unit_test(every_instruction_set_activates_rightly_and_keeps_a_nan),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
