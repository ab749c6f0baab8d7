#include "base/text.h"

#include <locale.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

static void test_format_reports_whether_it_fitted(void **state) {
    (void)state;
    char text[6];
    assert_true(lope_format(text, sizeof text, "%s=%d", "lr", 12));
    assert_string_equal(text, "lr=12");
    assert_false(lope_format(text, sizeof text, "%s=%d", "lr", 345));
    assert_string_equal(text, "lr=34");
    assert_false(lope_format(text, 0, "%s", "untouched"));
    assert_string_equal(text, "lr=34");
}

static void test_format_cuts_between_characters(void **state) {
    (void)state;
    // Characters of one, two, three, four and one bytes.
    static const char whole[] = "a\xC3\xA9\xE2\x82\xAC\xF0\x9F\x90\x8Ez";
    static const size_t kept[] = {0, 1, 1, 3, 3, 3, 6, 6, 6, 6, 10, 11};
    for (size_t room = 0; room < LOPE_COUNT(kept); room++) {
        char text[sizeof whole];
        assert_int_equal(lope_format(text, room + 1, "%s", whole), room == strlen(whole));
        assert_int_equal(strlen(text), kept[room]);
        assert_memory_equal(text, whole, kept[room]);
    }
}

static void test_parse_number_takes_whole_numbers_only(void **state) {
    (void)state;
    double value = 0;
    assert_true(lope_parse_number("1e-4", &value) && value == 1e-4);
    assert_true(lope_parse_number("-.5", &value) && value == -0.5);
    assert_true(lope_parse_number("inf", &value) && isinf(value));
    static const char *const refused[] = {"", " ", "-", "1e", "1.5x", "1.5 ", "1,5", "one"};
    for (size_t i = 0; i < LOPE_COUNT(refused); i++)
        assert_false(lope_parse_number(refused[i], &value));
}

// ctest points LOCPATH at the locale that the build generates.
static void test_a_decimal_comma_is_ignored_and_left_in_place(void **state) {
    (void)state;
    assert_non_null(setlocale(LC_ALL, "de_DE.UTF-8"));
    char text[16];
    double value = 0;
    assert_true(lope_format(text, sizeof text, "%.2f", 0.25));
    assert_string_equal(text, "0.25");
    assert_true(lope_parse_number("0.25", &value) && value == 0.25);
    assert_false(lope_parse_number("0,25", &value));

    snprintf(text, sizeof text, "%.2f", 0.25);
    assert_string_equal(text, "0,25");
    assert_non_null(setlocale(LC_ALL, "C"));
}

static void test_sizes_use_binary_units(void **state) {
    (void)state;
    static const struct {
        double bytes;
        const char *text;
    } cases[] = {{0, "0 bytes"},         {1023, "1023 bytes"},  {1024, "1.0 KiB"},
                 {0x1.4p24, "20.0 MiB"}, {0x1.8p30, "1.5 GiB"}, {0x1p60, "1024.0 PiB"}};
    for (size_t i = 0; i < LOPE_COUNT(cases); i++) {
        lope_size_text size = lope_format_size(cases[i].bytes);
        assert_string_equal(size.text, cases[i].text);
    }
}

static void test_a_copy_outlives_changes_to_the_original(void **state) {
    (void)state;
    char original[] = "gamma";
    char *copy = lope_copy_text(original);
    original[0] = 'G';
    assert_string_equal(copy, "gamma");
    free(copy);
}

static void test_edit_distance_counts_each_kind_of_slip_once(void **state) {
    (void)state;
    static const struct {
        const char *first, *second;
        int distance;
    } cases[] = {{"", "", 0},          {"", "lr", 2},         {"gamma", "GAMMA", 0},
                 {"gamma", "gama", 1}, {"gamma", "gemma", 1}, {"lambda", "lamdba", 1},
                 {"lr", "RL", 1},      {"abcd", "badc", 2},   {"kitten", "sitting", 3}};
    for (size_t i = 0; i < LOPE_COUNT(cases); i++) {
        assert_int_equal(lope_edit_distance(cases[i].first, cases[i].second), cases[i].distance);
        assert_int_equal(lope_edit_distance(cases[i].second, cases[i].first), cases[i].distance);
    }
}

static void test_edit_distance_survives_very_long_words(void **state) {
    (void)state;
    char word[4096] = {0};
    memset(word, 'x', sizeof word - 1);
    assert_int_equal(lope_edit_distance(word, word), 0);
    assert_in_range(lope_edit_distance(word, "lr"), 100, sizeof word);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_format_reports_whether_it_fitted),
        cmocka_unit_test(test_format_cuts_between_characters),
        cmocka_unit_test(test_parse_number_takes_whole_numbers_only),
        cmocka_unit_test(test_a_decimal_comma_is_ignored_and_left_in_place),
        cmocka_unit_test(test_sizes_use_binary_units),
        cmocka_unit_test(test_a_copy_outlives_changes_to_the_original),
        cmocka_unit_test(test_edit_distance_counts_each_kind_of_slip_once),
        cmocka_unit_test(test_edit_distance_survives_very_long_words),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
