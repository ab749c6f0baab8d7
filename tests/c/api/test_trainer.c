#include "support.h"

#include "base/folders.h"

#include <locale.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

static lope_trainer *create(const char *experiment) {
    lope_trainer *trainer = NULL;
    if (lope_trainer_create(experiment, &trainer, &error) != LOPE_OK)
        fail_msg("%s", error.message);
    return trainer;
}

static void assert_same(json_t *first, json_t *second, bool same) {
    assert_non_null(first);
    assert_non_null(second);
    assert_int_equal(json_equal(first, second), same);
    json_decref(first);
    json_decref(second);
}

static void results_count_up_and_say_when_the_stop_is_met(void **state) {
    (void)state;
    lope_trainer *trainer = create(SMALL_EXPERIMENT);
    for (int i = 1; i <= 3; i++) {
        const char *text = NULL;
        bool done = i < 3;
        assert_int_equal(lope_trainer_train(trainer, &text, &done, &error), LOPE_OK);
        json_t *result = json_loads(text, 0, NULL);
        json_t *steps = json_object_get(result, "num_env_steps_sampled_lifetime");
        assert_int_equal(json_integer_value(steps), 128 * i);
        assert_int_equal(done, i == 3);
        assert_int_equal(json_is_true(json_object_get(result, "done")), i == 3);
        json_decref(result);
    }
    lope_trainer_destroy(trainer);
}

static void a_saved_trainer_carries_on_exactly(void **state) {
    (void)state;
    lope_trainer *first = create(SMALL_EXPERIMENT), *same = NULL, *changed = NULL;
    json_decref(train_for(first, 2));
    assert_int_equal(lope_trainer_save(first, folder, &error), LOPE_OK);
    assert_int_equal(
        lope_trainer_open(folder, "{\"config\": {\"threads\": 1}}", false, &same, NULL), LOPE_OK);
    const char *overrides = "{\"config\": {\"threads\": 1, \"lr\": 0.01}, \"env\": \"CartPole-v1\","
                            " \"stop\": {\"training_iteration\": 5}}";
    assert_int_equal(lope_trainer_open(folder, overrides, false, &changed, NULL), LOPE_OK);
    json_t *expected = train_for(first, 2);
    json_object_set_new(expected, "done", json_false()); // a checkpoint holds no stop
    assert_same(json_incref(expected), train_for(same, 2), true);
    assert_same(expected, train_for(changed, 2), false);
    bool done = false;
    assert_int_equal(lope_trainer_train(changed, NULL, &done, NULL), LOPE_OK);
    assert_true(done);
    lope_trainer_destroy(first);
    lope_trainer_destroy(same);
    lope_trainer_destroy(changed);
}

static void evaluating_leaves_training_as_it_was(void **state) {
    (void)state;
    lope_trainer *plain = create(SMALL_EXPERIMENT), *evaluated = create(SMALL_EXPERIMENT);
    const char *text = NULL;
    assert_int_equal(lope_trainer_evaluate(evaluated, 7, 1, true, &text, &error), LOPE_OK);
    json_t *result = json_loads(text, 0, NULL);
    assert_int_equal(json_integer_value(json_object_get(result, "episodes")), 7);
    assert_true(json_equal(json_object_get(result, "episode_return_mean"),
                           json_object_get(result, "episode_len_mean"))); // 1 for each step
    json_decref(result);
    assert_same(train_for(plain, 2), train_for(evaluated, 2), true);
    lope_trainer_destroy(plain);
    lope_trainer_destroy(evaluated);
}

static void messages_are_given_once(void **state) {
    (void)state;
    lope_trainer *trainer = create(SMALL_EXPERIMENT "  num_gpus_per_env_runner: 1\n");
    const char *text = lope_trainer_messages(trainer);
    assert_in_range(strstr(text, "1 thread") - text, 0, strcspn(text, "\n"));
    assert_non_null(strstr(text, "\nwarning: "));
    assert_string_equal(lope_trainer_messages(trainer), "");
    lope_trainer_destroy(trainer);
}

static void mistakes_are_named(void **state) {
    (void)state;
    lope_trainer *good = create(SMALL_EXPERIMENT), *bad = good;
    assert_failed(lope_trainer_create(SMALL_EXPERIMENT "  gamma: 1.5\n", &bad, &error),
                  LOPE_INVALID, "experiment:13");
    assert_null(bad);
    assert_failed(lope_trainer_create(SMALL_EXPERIMENT "metric: entopy\n", &bad, &error),
                  LOPE_INVALID, "entropy");
    assert_failed(
        lope_trainer_create(SMALL_EXPERIMENT "  gamma: {uniform: [0.9, 1]}\n", &bad, &error),
        LOPE_INVALID, "tune with lope train");
    assert_failed(lope_trainer_create(NULL, &bad, &error), LOPE_INVALID, "`experiment`");
    assert_failed(lope_trainer_create("", NULL, &error), LOPE_INVALID, "`trainer`");
    assert_int_equal(lope_trainer_create("", &bad, NULL), LOPE_INVALID);
    assert_failed(lope_trainer_train(NULL, NULL, NULL, &error), LOPE_INVALID, "`trainer`");
    assert_failed(lope_trainer_evaluate(good, 0, 0, false, NULL, &error), LOPE_INVALID, "episodes");
    assert_failed(lope_trainer_save(good, NULL, &error), LOPE_INVALID, "`folder`");
    assert_failed(lope_trainer_save(good, "/dev/null/x", &error), LOPE_STORAGE, "/dev/null");

    assert_int_equal(lope_trainer_save(good, folder, &error), LOPE_OK);
    static const char *const cases[][2] = {
        {"[]", "JSON object"},
        {"{", "JSON object"},
        {"{\"lr\": 1}", "lr is not allowed"},
        {"{\"config\": {\"gamma\": {\"choice\": [0.9]}}}", "search space"},
        {"{\"env\": 1}", "env as a string"},
        {"{\"config\": {\"gamma\": 2}}", "gamma"},
        {"{\"config\": {\"model\": {\"fcnet_hiddens\": [9]}}}", "cannot change from [8] to [9]"},
        {"{\"env\": \"Acrobot-v1\"}", "cannot carry on from"}};
    for (size_t i = 0; i < LOPE_COUNT(cases); i++)
        assert_failed(lope_trainer_open(folder, cases[i][0], false, &bad, &error), LOPE_INVALID,
                      cases[i][1]);
    assert_failed(lope_trainer_open(NULL, NULL, false, &bad, &error), LOPE_INVALID, "`path`");
    lope_trainer_destroy(good);
    lope_trainer_destroy(NULL);
}

static void a_diverged_trainer_cannot_overwrite_its_checkpoint(void **state) {
    (void)state;
    lope_trainer *trainer = create(SMALL_EXPERIMENT);
    assert_int_equal(lope_trainer_save(trainer, folder, &error), LOPE_OK);
    lope_trainer_destroy(trainer);
    assert_int_equal(
        lope_trainer_open(folder, "{\"config\": {\"lr\": 1e30}}", false, &trainer, &error),
        LOPE_OK);
    assert_null(train_for(trainer, 20));
    assert_failed(lope_trainer_save(trainer, folder, &error), LOPE_DIVERGED, "failed earlier");
    assert_failed(lope_trainer_train(trainer, NULL, NULL, &error), LOPE_DIVERGED, "failed earlier");
    lope_trainer_destroy(trainer);
}

static void a_stored_plugin_needs_trust(void **state) {
    (void)state;
    const char *build = getenv("LOPE_BUILD");
    char experiment[8192];
    lope_format(experiment, sizeof experiment, "{run: PPO, env: '%s/plugins/boat.so'}",
                build ? build : "build");
    lope_trainer *trainer = create(experiment);
    assert_int_equal(lope_trainer_save(trainer, folder, &error), LOPE_OK);
    lope_trainer_destroy(trainer);
    assert_failed(lope_trainer_open(folder, NULL, false, &trainer, &error), LOPE_INVALID, "trust");
    assert_int_equal(lope_trainer_open(folder, NULL, true, &trainer, &error), LOPE_OK);
    lope_trainer_destroy(trainer);
}

static void the_hosts_locale_and_signals_are_left_alone(void **state) {
    (void)state;
    lope_trainer *plain = create(SMALL_EXPERIMENT);
    json_t *expected = train_for(plain, 1);
    signal(SIGINT, SIG_DFL);
    assert_non_null(setlocale(LC_ALL, "de_DE.UTF-8"));
    lope_trainer *german = create(SMALL_EXPERIMENT);
    assert_int_equal(lope_trainer_save(german, folder, &error), LOPE_OK);
    lope_trainer_destroy(german);
    const char *overrides = "{\"config\": {\"threads\": 1, \"lr\": 0.001}}";
    assert_int_equal(lope_trainer_open(folder, overrides, false, &german, &error), LOPE_OK);
    json_t *result = train_for(german, 1);
    assert_string_equal(localeconv()->decimal_point, ",");
    setlocale(LC_ALL, "C");
    assert_true(signal(SIGINT, SIG_DFL) == SIG_DFL);
    assert_same(expected, result, true);
    lope_trainer_destroy(plain);
    lope_trainer_destroy(german);
}

static void several_policies_train_evaluate_and_carry_on(void **state) {
    (void)state;
    lope_trainer *first = create("{run: PPO, env: MultiAgentCartPole, config: {threads: 1, "
                                 "policies: [agent_0, agent_1], self_play: 1, train_batch_size: "
                                 "512, min_sample_timesteps_per_iteration: 0}}"),
                 *second = NULL;
    json_decref(train_for(first, 2));
    assert_int_equal(lope_trainer_save(first, folder, &error), LOPE_OK);
    const char *text = NULL;
    assert_int_equal(lope_trainer_evaluate(first, 4, 0, false, &text, &error), LOPE_OK);
    json_t *evaluation = json_loads(text, 0, NULL);
    double both = 0, one = 0, other = 0;
    assert_int_equal(json_unpack(evaluation, "{sF s{sF sF}}", "episode_return_mean", &both,
                                 "module_episode_returns_mean", "agent_0", &one, "agent_1", &other),
                     0);
    assert_true(one > 0 && other > 0 && one + other == both);
    json_decref(evaluation);
    const char *overrides = "{\"config\": {\"threads\": 1}}";
    assert_int_equal(lope_trainer_open(folder, overrides, false, &second, &error), LOPE_OK);
    assert_same(train_for(first, 2), train_for(second, 2), true);
    lope_trainer_destroy(first);
    lope_trainer_destroy(second);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(results_count_up_and_say_when_the_stop_is_met),
        cmocka_unit_test(a_saved_trainer_carries_on_exactly),
        cmocka_unit_test(evaluating_leaves_training_as_it_was),
        cmocka_unit_test(several_policies_train_evaluate_and_carry_on),
        cmocka_unit_test(messages_are_given_once),
        cmocka_unit_test(mistakes_are_named),
        cmocka_unit_test(a_diverged_trainer_cannot_overwrite_its_checkpoint),
        cmocka_unit_test(a_stored_plugin_needs_trust),
        cmocka_unit_test(the_hosts_locale_and_signals_are_left_alone)};
    return cmocka_run_group_tests(tests, make_folder, remove_folder);
}
