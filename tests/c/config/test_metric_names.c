#include "support.h"

#include "config/metric.h"

#include <math.h>

static int make_result(void **state) {
    *state = json_loads(
        "{\"evaluation\": {\"env_runners\": {\"episode_return_mean\": 1, \"episode_len_mean\": 2}},"
        " \"env_runners\": {\"episode_return_mean\": 3.5, \"episode_return_max\": null,"
        "   \"episode_len_mean\": 4, \"num_episodes_lifetime\": 5},"
        " \"learners\": {\"red\": {\"loss\": 6, \"entropy\": 7}, \"blue\": {\"loss\": 8}},"
        " \"num_env_steps_sampled_lifetime\": 9, \"time_total_s\": 10, \"device\": \"cpu\","
        " \"custom\": {\"val/accuracy\": 11, \"episode_reward_min\": 12}}",
        0, NULL);
    return *state ? 0 : -1;
}

static int free_result(void **state) {
    json_decref(*state);
    return 0;
}

static void names_find_their_values(void **state) {
    static const struct {
        const char *name;
        double value;
    } cases[] = {
        {"episode_return_mean", 3.5},
        {"env_runners/episode_return_mean", 3.5},
        {"episode_reward_mean", 3.5},
        {"sampler_results/episode_reward_mean", 3.5},
        {"evaluation/env_runners/episode_return_mean", 1},
        {"evaluation/episode_reward_mean", 1},
        {"evaluation/sampler_results/episode_len_mean", 2},
        {"episodes_total", 5},
        {"entropy", 7},
        {"blue/loss", 8},
        {"info/learner/red/learner_stats/loss", 6},
        {"timesteps_total", 9},
        {"env_runners/num_env_steps_sampled_lifetime", 9},
        {"val/accuracy", 11},
        {"episode_reward_min", 12},
    };
    for (size_t index = 0; index < LOPE_COUNT(cases); index++) {
        lope_metric metric;
        lope_error error;
        if (lope_metric_resolve(*state, cases[index].name, &metric, &error) != LOPE_OK)
            fail_msg("%s", error.message);
        assert_true(lope_metric_value(&metric, *state) == cases[index].value);
    }
}

static void a_null_or_missing_value_is_nan(void **state) {
    lope_metric metric;
    lope_error error;
    assert_int_equal(lope_metric_resolve(*state, "episode_reward_max", &metric, &error), LOPE_OK);
    assert_string_equal(metric.path, "env_runners/episode_return_max");
    assert_true(isnan(lope_metric_value(&metric, *state)));
    assert_true(isnan(lope_metric_value(&(lope_metric){"time_total_s/x"}, *state)));
    assert_true(isnan(lope_metric_value(&metric, NULL)));
}

static void bad_names_are_explained(void **state) {
    static const char *const cases[][2] = {
        {"episode_retrun_mean", "unknown metric episode_retrun_mean; the nearest known one is "
                                "env_runners/episode_return_mean"},
        {"evaluation/episode_retrun_mean", "is evaluation/env_runners/episode_return_mean"},
        {"timestep_total", "the nearest known one is num_env_steps_sampled_lifetime"},
        {"green/entropy", "the nearest known one is learners/red/entropy"},
        {"evaluation/num_episodes_lifetime", "unknown metric"},
        {"learners", "unknown metric learners"},
        {"", "unknown metric"},
        {"info", "unknown metric info"},
        {"loss", "could be learners/red/loss or learners/blue/loss"},
        {"device", "it is not a number"},
    };
    lope_metric metric;
    lope_error error;
    for (size_t index = 0; index < LOPE_COUNT(cases); index++) {
        assert_int_equal(lope_metric_resolve(*state, cases[index][0], &metric, &error),
                         LOPE_INVALID);
        assert_contains(error.message, cases[index][1]);
    }
    json_t *unevaluated = json_deep_copy(*state);
    json_object_del(unevaluated, "evaluation");
    assert_int_equal(
        lope_metric_resolve(unevaluated, "evaluation/episode_return_mean", &metric, &error),
        LOPE_INVALID);
    assert_contains(error.message, "only if config.evaluation_interval is set");
    json_decref(unevaluated);
}

static void spellings_match(void **state) {
    (void)state;
    assert_true(lope_metric_names_match("episode_reward_mean", "env_runners/episode_return_mean"));
    assert_true(lope_metric_names_match("evaluation/episode_reward_mean",
                                        "evaluation/env_runners/episode_return_mean"));
    assert_false(lope_metric_names_match("episode_return_mean", "evaluation/episode_return_mean"));
    assert_false(lope_metric_names_match("red/loss", "blue/loss"));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(names_find_their_values),
        cmocka_unit_test(a_null_or_missing_value_is_nan),
        cmocka_unit_test(bad_names_are_explained),
        cmocka_unit_test(spellings_match),
    };
    return cmocka_run_group_tests(tests, make_result, free_result);
}
