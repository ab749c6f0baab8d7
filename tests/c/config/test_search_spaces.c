// Spaces as dimensions, and points as values.
#include "support.h"

#include "config/document.h"

#include <math.h>

static lope_space space;

static lope_status parse(const char *yaml, lope_error *error) {
    lope_document document = {.name = "space"};
    assert_int_equal(lope_document_parse(&document, yaml, strlen(yaml), error), LOPE_OK);
    lope_space_release(&space);
    lope_status status = lope_space_parse(document.root.value, &space, error);
    lope_node_release(&document.root);
    return status;
}

static const lope_dimension *dimensions_of(const char *yaml) {
    lope_error error;
    if (parse(yaml, &error) != LOPE_OK)
        fail_msg("%s", error.message);
    return space.dimensions;
}

static void assert_realises(const double *point, const char *expected) {
    json_t *values = lope_space_realise(&space, point);
    assert_json(values, expected);
    json_decref(values);
}
#define REALISES(expected, ...) assert_realises((const double[]){__VA_ARGS__}, expected)

static int release_space(void **state) {
    (void)state;
    lope_space_release(&space);
    return 0;
}

static void dimensions_follow_key_paths(void **state) {
    (void)state;
    const lope_dimension *found =
        dimensions_of("z: {grid_search: [1, 2, 3]}\nplain: {a: 1}\n"
                      "b: {y: [7, {uniform: ['1e-1', 2]}], x: {grid_search: [u, v]}, w: 0}");
    assert_true(space.count == 3 && space.grid_size == 6);
    assert_string_equal(found[0].name, "b.x");
    assert_string_equal(found[1].name, "b.y[1]");
    assert_string_equal(found[2].name, "z");
    assert_true(found[1].kind == LOPE_UNIFORM && found[1].low == 0.1 && found[1].high == 2);
    assert_true(found[2].kind == LOPE_GRID && found[2].high == 2 && found[2].parent == -1);
    REALISES("{\"b\": {\"x\": \"v\", \"y\": [7, 0.5]}, \"z\": 3}", 1, 0.5, 2);
}

static void data_that_resembles_a_space_stays_data(void **state) {
    (void)state;
    dimensions_of(
        "a: {repeat: 4}\nb: {uniform: true}\nc: {eval: {episodes: 5}}\nd: {choice: [1], e: 2}");
    assert_int_equal(space.count, 0);
    REALISES("{}", 0);
    dimensions_of("a: {choice: [{randint: [3, 5]}], other: 1}");
    REALISES("{\"a\": {\"choice\": [4], \"other\": 1}}", 4);
}

static void quantiles_follow_each_distribution(void **state) {
    (void)state;
    const lope_dimension *found =
        dimensions_of("a: {uniform: [-2, 6]}\nb: {loguniform: [1e-4, 1]}\nc: {randint: [-1, 3]}\n"
                      "d: {choice: [x, y, z]}\ne: {quniform: [5, 42, 10]}");
    double last = nextafter(1, 0);
    assert_true(lope_dimension_at(&found[0], 0.25) == 0);
    assert_true(lope_dimension_at(&found[1], 0) == 1e-4 && lope_dimension_at(&found[1], last) <= 1);
    assert_true(fabs(lope_dimension_at(&found[1], 0.75) - 0.1) < 1e-15);
    for (int part = 0; part < 12; part++) {
        double unit = (part + 0.5) / 12;
        int quarter = part / 3, third = part / 4;
        assert_true(lope_dimension_at(&found[2], unit) == quarter - 1);
        assert_true(lope_dimension_at(&found[3], unit) == third);
        assert_true(lope_dimension_at(&found[4], unit) == 10 + 10 * quarter);
    }
    assert_true(lope_dimension_at(&found[2], last) == 2 &&
                lope_dimension_at(&found[4], last) == 40);
    REALISES("{\"a\": 1.0, \"b\": 0.5, \"c\": -1, \"d\": \"z\", \"e\": 30}", 1, 0.5, -1, 2, 30);
}

static void normal_and_stepped_logarithmic_quantiles(void **state) {
    (void)state;
    const lope_dimension *found =
        dimensions_of("a: {randn: [10, 2]}\nb: {qrandn: [10, 2, 3]}\nc: {qloguniform: [1, 15, 1]}");
    assert_true(fabs(lope_dimension_at(&found[0], 0.5) - 10) < 1e-12);
    assert_true(fabs(lope_dimension_at(&found[0], 0.975) - (10 + 2 * 1.959963985)) < 1e-8);
    assert_true(lope_dimension_at(&found[0], 0) == -2);
    assert_true(lope_dimension_at(&found[1], 0.5) == 9 &&
                lope_dimension_at(&found[1], 0.975) == 15);
    // 16 to the power of the quantile, rounded down.
    const double cases[][2] = {{0, 1}, {0.24, 1}, {0.26, 2}, {0.49, 3}, {0.51, 4}, {0.9999, 15}};
    for (size_t index = 0; index < LOPE_COUNT(cases); index++)
        assert_true(lope_dimension_at(&found[2], cases[index][0]) == cases[index][1]);
    REALISES("{\"a\": 9.5, \"b\": 9, \"c\": 4}", 9.5, 9.5, 4);
}

static void steps_have_no_float_noise(void **state) {
    (void)state;
    const lope_dimension *found = dimensions_of("a: {quniform: [-0.3, 0.7, 0.1]}");
    static const double tenths[] = {-0.3, -0.2, -0.1, 0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7};
    for (int index = 0; index < 11; index++)
        assert_true(lope_dimension_at(found, (index + 0.5) / 11) == tenths[index]);
    REALISES("{\"a\": 0.3}", 0.1 + 0.2);
    assert_false(signbit(lope_dimension_snap(found, -0.01)));
    assert_true(lope_dimension_snap(found, 9) == 0.7);
}

static void a_choice_activates_one_options_spaces(void **state) {
    (void)state;
    const lope_dimension *found =
        dimensions_of("a: {choice: [{n: adam, b: {choice: [0, {uniform: [0, 1]}]}}, none,\n"
                      "             {n: sgd, m: {randint: [0, 9]}}]}\nz: {randint: [0, 9]}");
    assert_int_equal(space.count, 5);
    const double sgd[] = {2, NAN, NAN, 4, 5};
    static const bool active[] = {true, false, false, true, true};
    for (int index = 0; index < 5; index++)
        assert_int_equal(lope_dimension_is_active(&found[index], sgd), active[index]);
    assert_realises(sgd, "{\"a\": {\"n\": \"sgd\", \"m\": 4}, \"z\": 5}");
    REALISES("{\"a\": \"none\", \"z\": 6}", 1, NAN, NAN, NAN, 6);
    REALISES("{\"a\": {\"n\": \"adam\", \"b\": 0.5}, \"z\": 7}", 0, 1, 0.5, NAN, 7);
    REALISES("{\"a\": {\"n\": \"adam\", \"b\": 0}, \"z\": 8}", 0, 0, NAN, NAN, 8);
}

static void a_repeat_tunes_a_lists_length(void **state) {
    (void)state;
    const lope_dimension *found = dimensions_of(
        "a: {repeat: {count: {randint: [1, 4]}, of: {randint: [0, 99]}}}\nz: {randint: [0, 9]}");
    assert_true(space.count == 5 && found[1].parent == -1);
    assert_string_equal(found[3].name, "a[2]");
    const double two[] = {2, 10, 20, NAN, 3};
    assert_true(lope_dimension_is_active(&found[2], two) &&
                !lope_dimension_is_active(&found[3], two));
    assert_realises(two, "{\"a\": [10, 20], \"z\": 3}");

    found = dimensions_of("a: {repeat: {count: {grid_search: [3, 0, 1]}, of: {randint: [0, 9]}}}");
    assert_true(space.grid_size == 3 && found[1].parent_low == 1 && found[2].parent_low == 2);
    REALISES("{\"a\": []}", 0, NAN, NAN, NAN);
    REALISES("{\"a\": [4, 5, 6]}", 2, 4, 5, 6);

    dimensions_of(
        "a: {repeat: {count: 2, of: {repeat: {count: {choice: [1, 2]}, of: {randint: [0, 9]}}}}}");
    REALISES("{\"a\": [[3], [4, 5]]}", 0, 3, NAN, 1, 4, 5);
}

static void a_bad_space_is_named(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"{uniform: [2, 1]}", "reversed"},
        {"{uniform: [1, 1]}", "empty"},
        {"{randint: [3, 3]}", "is never drawn"},
        {"{randint: [0.5, 3]}", "two integers"},
        {"{loguniform: [0, 1]}", "above 0"},
        {"{loguniform: [-1, 1]}", "above 0"},
        {"{uniform: [1]}", "two numbers"},
        {"{uniform: [0, x]}", "two numbers"},
        {"{uniform: [-1e308, 1e308]}", "too wide"},
        {"{quniform: [0, 1]}", "three numbers"},
        {"{quniform: [0, 1, 0]}", "step must be above 0"},
        {"{quniform: [0, 1, 1e-300]}", "too small"},
        {"{quniform: [1, 2, 5]}", "no multiple"},
        {"{choice: []}", "one value or more"},
        {"{grid_search: 3}", "one value or more"},
        {"{choice: [{grid_search: [1]}]}", "inside a choice"},
        {"{repeat: {count: 2, of: {grid_search: [1]}}}", "inside a repeat"},
        {"{repeat: {of: 1}}", "count: COUNT"},
        {"{repeat: {count: 0, of: 1}}", "never above 0"},
        {"{repeat: {count: -1, of: 1}}", "from 0 to 1024"},
        {"{repeat: {count: {uniform: [1, 3]}, of: 1}}", "from 0 to 1024"},
        {"{repeat: {count: {choice: [1, 2.5]}, of: 1}}", "from 0 to 1024"},
        {"{repeat: {count: 1024, of: [{randint: [0, 2]}, {randint: [0, 2]}]}}",
         "at most 1024 values"},
        {"{repeat: {count: 999, of: {repeat: {count: 999, of: 1}}}}", "at most 100000 values"},
        {"{eval: '1 + 1'}", "never runs a value as code"},
        {"{sample_from: f}", "never runs a value as code"},
        {"{lograndint: [1, 9]}", "lope's spaces are"},
        {"{randn: [0, 0]}", "the standard deviation must be above 0"},
        {"{qrandn: [0, 1]}", "qrandn takes three numbers, [mean, sd, step]"},
        {"{qloguniform: [0, 1, 0.1]}", "must be above 0"},
    };
    for (size_t index = 0; index < LOPE_COUNT(cases); index++) {
        char text[256];
        lope_error error;
        lope_format(text, sizeof text, "a: {b: %s}", cases[index][0]);
        assert_int_equal(parse(text, &error), LOPE_INVALID);
        assert_true(lope_starts_with(error.message, "a.b") && !space.tree && !space.dimensions);
        assert_contains(error.message, cases[index][1]);
    }
}

static void a_grid_has_at_most_a_million_points(void **state) {
    (void)state;
    char text[4096] = "";
    lope_error error;
    for (int axis = 1; axis <= 30; axis++) { // 10^30 overflows any integer
        size_t used = strlen(text);
        lope_format(text + used, sizeof text - used,
                    "a%d: {grid_search: [0, 1, 2, 3, 4, 5, 6, 7, 8, 9]}\n", axis);
        assert_int_equal(parse(text, &error), axis <= 6 ? LOPE_OK : LOPE_INVALID);
    }
    assert_contains(error.message, "at least 10000000 trials, and there may be at most 1000000");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(dimensions_follow_key_paths),
        cmocka_unit_test(data_that_resembles_a_space_stays_data),
        cmocka_unit_test(quantiles_follow_each_distribution),
        cmocka_unit_test(normal_and_stepped_logarithmic_quantiles),
        cmocka_unit_test(steps_have_no_float_noise),
        cmocka_unit_test(a_choice_activates_one_options_spaces),
        cmocka_unit_test(a_repeat_tunes_a_lists_length),
        cmocka_unit_test(a_bad_space_is_named),
        cmocka_unit_test(a_grid_has_at_most_a_million_points),
    };
    return cmocka_run_group_tests(tests, NULL, release_space);
}
