#include "base/error.h"

#include <string.h>

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

static void test_failing_yields_and_records_the_status(void **state) {
    (void)state;
    lope_error error;
    assert_int_equal(lope_fail(&error, LOPE_INVALID, "gamma is %g", 1.5), LOPE_INVALID);
    assert_int_equal(error.status, LOPE_INVALID);
    assert_string_equal(error.message, "gamma is 1.5");
    assert_int_equal(lope_out_of_memory(&error), LOPE_MEMORY);
    assert_string_equal(error.message, "out of memory");
}

static void test_a_message_may_quote_the_one_it_replaces(void **state) {
    (void)state;
    lope_error error;
    lope_set_error(&error, LOPE_STORAGE, "disk full");
    lope_set_error(&error, LOPE_INVALID, "<%s, %s>", error.message, error.message);
    assert_string_equal(error.message, "<disk full, disk full>");
}

static void test_context_keeps_the_status_and_the_users_percent_signs(void **state) {
    (void)state;
    lope_error error;
    lope_set_error(&error, LOPE_STORAGE, "cannot read %s", "100%s");
    assert_int_equal(lope_prefix_error(&error, "%s:%d: ", "%n.yaml", 3), LOPE_STORAGE);
    assert_int_equal(lope_extend_error(&error, "; try %s", "%d"), LOPE_STORAGE);
    assert_string_equal(error.message, "%n.yaml:3: cannot read 100%s; try %d");
}

static void test_a_long_message_loses_only_its_end(void **state) {
    (void)state;
    lope_error error;
    const size_t room = sizeof error.message - 1;
    lope_set_error(&error, LOPE_INVALID, "%05000d", 7);
    assert_int_equal(strspn(error.message, "0"), room);
    lope_extend_error(&error, "no room");
    assert_int_equal(strspn(error.message, "0"), room);
    lope_prefix_error(&error, "a: ");
    assert_memory_equal(error.message, "a: 000", 6);
    assert_int_equal(strlen(error.message), room);
}

static lope_status counted(lope_status status, int *calls) {
    ++*calls;
    return status;
}

static lope_status try_both(lope_status first, lope_status second, int *calls) {
    *calls = 0;
    LOPE_TRY(counted(first, calls));
    LOPE_TRY(counted(second, calls));
    return LOPE_OK;
}

static void test_try_returns_the_first_failure(void **state) {
    (void)state;
    int calls = 0;
    assert_int_equal(try_both(LOPE_DEVICE, LOPE_MEMORY, &calls), LOPE_DEVICE);
    assert_int_equal(calls, 1);
    assert_int_equal(try_both(LOPE_OK, LOPE_MEMORY, &calls), LOPE_MEMORY);
    assert_int_equal(calls, 2);
    assert_int_equal(try_both(LOPE_OK, LOPE_OK, &calls), LOPE_OK);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_failing_yields_and_records_the_status),
        cmocka_unit_test(test_a_message_may_quote_the_one_it_replaces),
        cmocka_unit_test(test_context_keeps_the_status_and_the_users_percent_signs),
        cmocka_unit_test(test_a_long_message_loses_only_its_end),
        cmocka_unit_test(test_try_returns_the_first_failure),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
