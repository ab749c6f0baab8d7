// Programs on more threads than test_operations uses, and programs that another follows.
#include "../assertions.h"
#include "cases.h"

#include "compute/cpu/cpu.h"

static void open_rig(rig *self, const char *instruction_set, int threads) {
    lope_device *device = NULL;
    SUCCEEDS(lope_cpu_open(instruction_set, threads, &device, &error));
    rig_open(self, device, true);
}

static void compare(rig *tested, rig *reference, case_function *play, word rows, word variant) {
    rig_play(reference, play, rows, variant);
    rig_check_reference(reference);
    assert_int_equal(reference->error.status, LOPE_OK);
    rig_play(tested, play, rows, variant);
    rig_compare(tested, reference);
    if (tested->error.status != LOPE_OK)
        fail_msg("%s: %s", tested->shape, tested->error.message);
}

static void sixty_four_threads_agree_with_the_reference(void **state) {
    (void)state;
    static rig reference, tested;
    open_rig(&reference, "plain", 1);
    open_rig(&tested, NULL, 64);
    for (word networks = 0; networks < 3; networks++) // 1,040 rows give every thread some
        compare(&tested, &reference, optimising, 1040, 6 + networks);
    compare(&tested, &reference, optimising, 100, 1);
    compare(&tested, &reference, meeting_a_nan, 1040, 4);
    compare(&tested, &reference, measuring, 1040, 1);
    compare(&tested, &reference, calling_the_host, 100, 0);
    compare(&tested, &reference, stepping_environments, 1040, 0);
    rig_close(&tested);
    rig_close(&reference);
}

static void record_move(lope_program *program, lope_location from, lope_location to, bool adds) {
    LOPE_ADD_OP(program, LOPE_OP_MOVE, move,
                {1, 1, from, to, adds, .activation = LOPE_LINEAR, .kept = LOPE_NONE});
}

// Each step adds 1 to its rows' counts and files them. The follower adds what was filed to zeros,
// so a row that it takes too early, twice or never comes out wrong.
static void follow(int threads, word rows, word steps) {
    static float found[4096];
    lope_device *device = NULL;
    SUCCEEDS(lope_cpu_open(NULL, threads, &device, &error));
    word samples = rows * steps;
    lope_location ones = {LOPE_IN_MEMORY, lope_device_reserve(device, rows), 0, 1, 0};
    lope_location counts = {LOPE_IN_MEMORY, lope_device_reserve(device, rows), 0, 1, 0};
    lope_location filed = {LOPE_IN_MEMORY, lope_device_reserve(device, samples), 0, 1, rows};
    lope_location sums = {LOPE_IN_MEMORY, lope_device_reserve(device, samples), 0, 1, 0};
    SUCCEEDS(lope_device_fill(device, ones.start, 1, rows, &error));
    lope_program leader = {.device = device}, follower = {.device = device};
    lope_program_pass(&leader, rows);
    lope_program_scratch(&leader, 1);
    record_move(&leader, ones, counts, true);
    record_move(&leader, counts, filed, false);
    lope_program_pass(&follower, samples);
    lope_program_scratch(&follower, 1);
    record_move(&follower, filed, sums, true);
    SUCCEEDS(lope_program_run_followed(&leader, steps, &follower, &error));
    SUCCEEDS(lope_device_read(device, sums.start, found, samples, &error));
    for (word sample = 0; sample < samples; sample++)
        assert_int_equal(found[sample], sample / rows + 1);
    lope_program_release(&leader);
    lope_program_release(&follower);
    lope_device_close(device);
}

static void a_follower_sees_every_step_once(void **state) {
    (void)state;
    static const word shapes[][2] = {{8, 128}, {1, 9}, {3, 131}, {31, 8}, {7, 5}, {64, 20}};
    for (int threads = 1; threads <= 5; threads++)
        for (size_t i = 0; i < LOPE_COUNT(shapes); i++)
            follow(threads, shapes[i][0], shapes[i][1]);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sixty_four_threads_agree_with_the_reference),
        cmocka_unit_test(a_follower_sees_every_step_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
