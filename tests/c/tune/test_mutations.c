// What PBT's mutation can make of a value, for each kind of space.
#include "../assertions.h"
#include "base/text.h"
#include "tune/explore.h"

#include <stdlib.h>
#include <string.h>

enum {
    DRAWS = 400
};

// Single quotes stand for double ones.
static json_t *parse(const char *text) {
    char quoted[400];
    lope_format(quoted, sizeof quoted, "%s", text);
    for (char *quote = quoted; (quote = strchr(quote, '\'')) != NULL;)
        *quote = '"';
    json_t *value = json_loads(quoted, JSON_DECODE_ANY, NULL);
    assert_non_null(value);
    return value;
}

// Counts each outcome under its text, in which an integer differs from a real.
static json_t *outcomes(const char *space, const char *value, double resample, double up,
                        double down) {
    json_t *mutations = json_pack("{s{so}}", "config", "x", parse(space));
    json_t *parameters = json_pack("{s{so si}}", "config", "x", parse(value), "other", 5);
    json_t *original = json_deep_copy(parameters), *counts = json_object();
    lope_scheduler_config config = {.mutations = mutations,
                                    .resample_probability = resample,
                                    .perturbation_factors = {up, down}};
    for (uint32_t draw = 0; draw < DRAWS; draw++) {
        json_t *mutated = lope_explore(&config, parameters, (lope_draws){{draw, 0}, 0}), *x = NULL;
        int other = 0;
        assert_int_equal(json_unpack(mutated, "{s{so si !}}", "config", "x", &x, "other", &other),
                         0);
        assert_int_equal(other, 5);
        char *text = json_dumps(x, JSON_ENCODE_ANY | JSON_COMPACT | JSON_SORT_KEYS |
                                       JSON_REAL_PRECISION(12));
        json_object_set_new(counts, text,
                            json_integer(json_integer_value(json_object_get(counts, text)) + 1));
        free(text);
        json_decref(mutated);
    }
    assert_true(json_equal(parameters, original));
    json_decref(mutations);
    json_decref(parameters);
    json_decref(original);
    return counts;
}

// `wanted` has a space between each two, and all must come about equally often. Releases `counts`.
static void expect(json_t *counts, const char *wanted) {
    size_t kinds = 0;
    for (const char *next = wanted; *next; kinds++) {
        char outcome[100];
        size_t length = strcspn(next, " ");
        lope_format(outcome, sizeof outcome, "%.*s", (int)length, next);
        double share = json_number_value(json_object_get(counts, outcome)) / DRAWS;
        if (fabs(share * (double)json_object_size(counts) - 1) > 0.4)
            fail_msg("wanted %s, and found %s", wanted, json_dumps(counts, 0));
        next += length + (next[length] == ' ');
    }
    assert_int_equal(json_object_size(counts), kinds);
    json_decref(counts);
}

static void values_move_and_stay_in_their_spaces(void **state) {
    (void)state;
    const char *const cases[][3] = {
        {"{'loguniform': [0.001, 1]}", "0.01", "0.012 0.008"},
        {"{'uniform': [0.9, 0.999]}", "0.99", "0.999 0.9"},
        {"{'uniform': [-2, 2]}", "-1", "-1.2 -0.8"},
        {"{'uniform': [0, 0.5]}", "0", "0.1 0.0"},
        {"{'uniform': [0, 0.5]}", "7", "0.5"},
        {"{'randint': [0, 200]}", "100", "120 80"},
        {"{'randint': [0, 10]}", "1", "2 0"},
        {"{'randint': [0, 10]}", "0", "1 0"},
        {"{'randint': [1, 10]}", "9", "9 7"},
        {"{'randint': [-5, 5]}", "-1", "-2 0"},
        {"{'randint': [-5, 5]}", "0", "1 -1"},
        {"{'quniform': [0.1, 1, 0.1]}", "0.2", "0.3 0.1"},
        {"{'quniform': [16, 512, 16]}", "256", "304 208"},
        {"{'quniform': [16, 512, 16]}", "16", "32 16"},
        {"{'choice': [1, 5, 30, 7]}", "30", "5 7"},
        {"{'choice': [1, 5, 30, 7]}", "1.0", "1 5"},
        {"{'choice': [1, 5, 30, 7]}", "7", "30 7"},
        {"{'choice': [1, 5, 30, 7]}", "6", "1 5 30 7"},
        {"{'grid_search': ['a', 'b', 'c']}", "'b'", "\"a\" \"c\""},
        {"{'choice': [[8], [8, 8], [9, 9], []]}", "[9, 9]", "[8,8] []"},
        {"{'randint': [0, 3]}", "[[0, 1], [5, 2]]", "0 1 2"},
        {"[{'randint': [1, 99]}, 4]", "[10, 4]", "[12,4] [8,4]"},
        {"{'a': {'randint': [1, 99]}}", "{'a': 10, 'b': 1}",
         "{\"a\":12,\"b\":1} {\"a\":8,\"b\":1}"},
        {"{'a': {'randint': [1, 3]}}", "{}", "{\"a\":1} {\"a\":2}"},
        {"{'repeat': {'count': {'randint': [0, 4]}, 'of': 8}}", "[8]", "[] [8,8]"},
        {"{'repeat': {'count': {'randint': [0, 4]}, 'of': 8}}", "[]", "[] [8]"},
        {"{'repeat': {'count': 2, 'of': {'choice': [1, 2, 3]}}}", "[2, 3]",
         "[1,2] [1,3] [3,2] [3,3]"},
        {"{'repeat': {'count': {'randint': [1, 4]}, 'of': {'randint': [1, 99]}}}", "[10]",
         "[12] [8] [12,12] [8,8]"},
    };
    for (size_t i = 0; i < LOPE_COUNT(cases); i++)
        expect(outcomes(cases[i][0], cases[i][1], 0, 1.2, 0.8), cases[i][2]);
}

static void a_space_inside_a_choice_is_mutated_where_the_choice_stays(void **state) {
    (void)state;
    expect(outcomes("{'choice': [null, {'randint': [1, 99]}]}", "10", 0, 2, 2), "null 20");
    expect(outcomes("{'choice': [{'repeat': {'count': 2, 'of': {'randint': [1, 9]}}}, 0]}",
                    "[1, 3]", 0, 2, 2),
           "[2,6] 0");
}

static void factors_and_resampling_are_as_set(void **state) {
    (void)state;
    expect(outcomes("{'uniform': [0, 1]}", "0.5", 0, 0, 0), "0.0");
    expect(outcomes("{'uniform': [0, 1]}", "0", 0, 0, 0), "0.0");
    expect(outcomes("{'randint': [0, 9]}", "3", 0, 1, 1), "3");
    expect(outcomes("{'randint': [0, 4]}", "3", 1, 1, 1), "0 1 2 3");
    json_t *counts = outcomes("{'uniform': [0, 1]}", "0.5", 0.25, 1, 1);
    assert_near(json_number_value(json_object_get(counts, "0.5")), 0.75 * DRAWS, 30);
    assert_near((double)json_object_size(counts), 0.25 * DRAWS, 30);
    json_decref(counts);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(values_move_and_stay_in_their_spaces),
        cmocka_unit_test(a_space_inside_a_choice_is_mutated_where_the_choice_stays),
        cmocka_unit_test(factors_and_resampling_are_as_set),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
