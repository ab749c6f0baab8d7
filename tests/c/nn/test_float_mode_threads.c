// The host's floating-point mode and the kernels' must not leak into each other, on any thread.
#include "support.h"

#include "compute/cpu/cpu.h"

#include <fenv.h>
#include <float.h>

enum {
    ROWS = 100,
    STEPS = 3,
    MOST_THREADS = 3
};

// Judged by arithmetic, since the C library need not read the register that vectors obey.
static bool rounds_up_and_keeps_denormals(void) {
    volatile float one = 1, smallest = FLT_MIN;
    volatile float sum = one + smallest, half = smallest / 2, whole = half * 2;
    return sum > 1 && whole == FLT_MIN;
}

static void count_calls_in_the_hosts_mode(void *context, void *const *arrays, size_t first,
                                          size_t rows) {
    (void)context;
    for (size_t row = first; row < first + rows; row++)
        ((word *)arrays[0])[row] += rounds_up_and_keeps_denormals();
}

// A sum that rounds to 1, a product that is denormal, and one that overflows.
static lope_address record_hard_sums(lope_program *program, lope_column x) {
    static const float weights[3][16] = {{1e-8f}, {0, 1e-20f}, {0, 0, 1e30f}}, bias[3] = {1};
    lope_linear_op op = {.x = x, .x_stride = 16, .inputs = 3, .outputs = 3, .kept = LOPE_NONE};
    op.y = lope_program_scratch(program, 3);
    op.weights = put(program->device, weights, sizeof weights / sizeof(word));
    op.bias = put(program->device, bias, 3);
    LOPE_ADD_OP(program, LOPE_OP_HEAD, linear, op);
    return record_kept(program, op.y, 3, ROWS);
}

static void assert_hard_sums(lope_device *device, lope_address kept) {
    float sums[3][ROWS];
    SUCCEEDS(lope_device_read(device, kept, sums, sizeof sums / sizeof(word), &error));
    for (int row = 0; row < ROWS; row++)
        assert_true(sums[0][row] == 1 && sums[1][row] == 0 && sums[2][row] == INFINITY);
}

static void check_modes(const char *instruction_set, int threads) {
    lope_program program = {0};
    SUCCEEDS(lope_cpu_open(instruction_set, threads, &program.device, &error));
    float inputs[ROWS][3];
    for (int row = 0; row < ROWS; row++)
        memcpy(inputs[row], (const float[]){1, 1e-20f, 1e30f}, sizeof inputs[row]);
    lope_column x = record_table(&program, inputs[0], ROWS, 3);
    lope_address before = record_hard_sums(&program, x);
    lope_address calls = lope_device_reserve(program.device, ROWS);
    lope_program_call_host(&program, &(lope_host_call){.call = count_calls_in_the_hosts_mode,
                                                       .arrays = {{calls, 1, true}},
                                                       .array_count = 1});
    lope_address after = record_hard_sums(&program, x);
    SUCCEEDS(lope_device_commit(program.device, &error));

    // Set only now, so that the threads did not inherit it.
    fenv_t original;
    assert_int_equal(fegetenv(&original), 0);
    assert_int_equal(fesetround(FE_UPWARD), 0);
    feclearexcept(FE_ALL_EXCEPT);
    feraiseexcept(FE_DIVBYZERO);
    feenableexcept(FE_OVERFLOW); // where the processor can trap
    int traps = fegetexcept();
    lope_error failure;
    lope_status status = lope_program_run(&program, 0, STEPS, &failure);
    int flags = fetestexcept(FE_DIVBYZERO | FE_OVERFLOW), traps_after = fegetexcept();
    bool kept_mode = rounds_up_and_keeps_denormals();
    assert_int_equal(fesetenv(&original), 0);

    assert_int_equal(status, LOPE_OK);
    assert_true(kept_mode);
    assert_int_equal(flags, FE_DIVBYZERO);
    assert_int_equal(traps_after, traps);
    word counts[ROWS];
    SUCCEEDS(lope_device_read(program.device, calls, counts, ROWS, &error));
    for (int row = 0; row < ROWS; row++)
        assert_int_equal(counts[row], STEPS);
    assert_hard_sums(program.device, before);
    assert_hard_sums(program.device, after);
    lope_program_release(&program);
    lope_device_close(program.device);
}

static void the_host_and_the_kernels_each_keep_their_own_mode(void **state) {
    (void)state;
    assert_false(rounds_up_and_keeps_denormals());
    for (int index = 0; lope_cpu_instruction_set(index); index++)
        for (int threads = 1; threads <= MOST_THREADS; threads++)
            check_modes(lope_cpu_instruction_set(index), threads);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_host_and_the_kernels_each_keep_their_own_mode)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
