#include "support.h"

#include "compute/cpu/cpu.h"

static lope_device *open_device(void) {
    lope_device *device = NULL;
    SUCCEEDS(lope_cpu_open(NULL, 1, &device, &error));
    return device;
}

enum {
    LONGEST = 10001
};

// Word i of the array is `first` + i x `step`.
static void assert_sequence(lope_device *device, lope_address address, word count, word first,
                            word step) {
    static word found[LONGEST];
    SUCCEEDS(lope_device_read(device, address, found, count, &error));
    for (word i = 0; i < count; i++)
        assert_int_equal(found[i], first + i * step);
}

static void write_sequence(lope_device *device, lope_address address, word count, word first) {
    static word values[LONGEST];
    for (word i = 0; i < count; i++)
        values[i] = first + i;
    SUCCEEDS(lope_device_write(device, address, values, count, &error));
}

static void growing_keeps_the_contents_and_adds_zeros(void **state) {
    (void)state;
    static const word sizes[] = {1, 17, 0, 1024, LONGEST, 16, 3};
    lope_address addresses[LOPE_COUNT(sizes)];
    lope_device *device = open_device();
    for (word added = 0; added < LOPE_COUNT(sizes); added++) {
        addresses[added] = lope_device_reserve(device, sizes[added]);
        assert_int_equal(addresses[added] % 16, 0);
        assert_sequence(device, addresses[added], sizes[added], 0, 0);
        write_sequence(device, addresses[added], sizes[added], (added + 1) << 20);
        for (word i = 0; i <= added; i++)
            assert_sequence(device, addresses[i], sizes[i], (i + 1) << 20, 1);
    }
    lope_device_close(device);
}

static void a_program_outlives_the_growth_of_its_memory(void **state) {
    (void)state;
    lope_program program = {.device = open_device()};
    float coefficient = 1;
    lope_address kl = put(program.device, &coefficient, 1);
    lope_address address = put(program.device, &coefficient, 1);
    lope_program_pass(&program, 1);
    LOPE_ADD_OP(&program, LOPE_OP_ADAPT_KL, adapt_kl,
                {kl, address, 100, lope_device_reserve(program.device, 1)});
    for (int turn = 0; turn < 3; turn++) {
        SUCCEEDS(lope_program_run(&program, 0, 1, &error));
        lope_device_reserve(program.device, 100000);
    }
    SUCCEEDS(lope_device_read(program.device, address, &coefficient, 1, &error));
    assert_near(coefficient, 0.125, 0);
    lope_program_release(&program);
    lope_device_close(program.device);
}

static void filling_and_copying_touch_just_their_words(void **state) {
    (void)state;
    lope_device *device = open_device();
    lope_address from = lope_device_reserve(device, LONGEST);
    lope_address to = lope_device_reserve(device, LONGEST);
    write_sequence(device, from, LONGEST, 5);
    SUCCEEDS(lope_device_copy(device, to + 1, from + 2, LONGEST - 2, &error));
    SUCCEEDS(lope_device_fill(device, from + 1, 1.0f, LONGEST - 2, &error));
    assert_sequence(device, to, 1, 0, 0);
    assert_sequence(device, to + 1, LONGEST - 2, 7, 1);
    assert_sequence(device, to + LONGEST - 1, 1, 0, 0);
    assert_sequence(device, from, 1, 5, 0);
    assert_sequence(device, from + 1, LONGEST - 2, 0x3F800000, 0);
    assert_sequence(device, from + LONGEST - 1, 1, 4 + LONGEST, 0);
    lope_device_close(device);
}

static void assert_refused(lope_status status, const lope_error *error, const char *size) {
    assert_int_equal(status, LOPE_MEMORY);
    assert_int_equal(error->status, LOPE_MEMORY);
    if (!strstr(error->message, size))
        fail_msg("\"%s\" is not in \"%s\"", size, error->message);
}

static void too_much_is_refused_with_its_size_wherever_it_is_first_needed(void **state) {
    (void)state;
    const size_t gibibyte = (size_t)1 << 28; // in words
    const struct {
        size_t arrays, words;
        const char *size;
    } requests[] = {{1, 9 * gibibyte, "needs 9.0 GiB"},
                    {5, 4 * gibibyte, "needs 20.0 GiB"},
                    {2, 1536 * gibibyte, "needs 3.0 TiB"}};
    for (size_t i = 0; i < LOPE_COUNT(requests); i++) {
        lope_program program = {.device = open_device()};
        word value = 1;
        lope_address address = put(program.device, &value, 1);
        for (size_t array = 0; array < requests[i].arrays; array++)
            lope_device_reserve(program.device, requests[i].words);
        lope_error error;
        const char *size = requests[i].size;
        assert_refused(lope_device_commit(program.device, &error), &error, size);
        assert_refused(lope_device_write(program.device, address, &value, 1, &error), &error, size);
        assert_refused(lope_device_read(program.device, address, &value, 1, &error), &error, size);
        assert_refused(lope_program_run(&program, 0, 1, &error), &error, size);
        lope_device_close(program.device);
    }
}

static void an_unknown_instruction_set_is_refused_with_the_known_ones(void **state) {
    (void)state;
    lope_device *device = NULL;
    lope_error error;
    assert_int_equal(lope_cpu_open("mmx", 1, &device, &error), LOPE_DEVICE);
    assert_null(device);
    assert_non_null(strstr(error.message, "'mmx'"));
    assert_non_null(strstr(error.message, " plain"));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(growing_keeps_the_contents_and_adds_zeros),
        cmocka_unit_test(a_program_outlives_the_growth_of_its_memory),
        cmocka_unit_test(filling_and_copying_touch_just_their_words),
        cmocka_unit_test(too_much_is_refused_with_its_size_wherever_it_is_first_needed),
        cmocka_unit_test(an_unknown_instruction_set_is_refused_with_the_known_ones),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
