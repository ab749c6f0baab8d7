#include "base/folders.h"
#include "tune/folder.h"
#include "tune/overview.h"
#include "tune/run.h"

#include <math.h>
#include <setjmp.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

static const char small[] = "run: PPO\n"
                            "env: CartPole-v1\n"
                            "stop: {training_iteration: 2}\n"
                            "config:\n"
                            "  threads: 1\n"
                            "  train_batch_size: 16\n"
                            "  minibatch_size: 16\n"
                            "  num_epochs: 1\n"
                            "  num_envs_per_env_runner: 2\n"
                            "  min_sample_timesteps_per_iteration: 16\n"
                            "  model: {fcnet_hiddens: []}\n";
static const lope_sources small_sources = {
    .file = "small", .text = small, .size = sizeof small - 1};

static char folder[32];
static lope_error error;

static int make_folder(void **state) {
    (void)state;
    lope_format(folder, sizeof folder, "/tmp/lope-tune-XXXXXX");
    return mkdtemp(folder) ? 0 : -1;
}

static int remove_folder(void **state) {
    (void)state;
    return lope_remove_tree(folder, &error) == LOPE_OK ? 0 : -1;
}

static void assert_ok(lope_status status) {
    if (status != LOPE_OK)
        fail_msg("%s", error.message);
}

static json_t *result_with(double steps, double mean_return, double loss) {
    json_t *result =
        json_pack("{s:f, s:{s:o}, s:{s:{s:f}}}", LOPE_STEPS_METRIC, steps, "env_runners",
                  "episode_return_mean", isnan(mean_return) ? json_null() : json_real(mean_return),
                  "learners", "default_policy", "vf_loss", loss);
    assert_non_null(result);
    return result;
}

static void a_goal_is_any_of_its_rules(void **state) {
    (void)state;
    lope_sources sources = small_sources;
    sources.stop = "{timesteps_total: 1000, episode_return_mean: -5, vf_loss: {below: 0.5}}";
    lope_experiment experiment;
    lope_trial *trial = NULL;
    assert_ok(lope_experiment_load(&sources, NULL, &experiment, &error));
    assert_ok(lope_trial_create(&experiment, NULL, &trial, &error));
    const lope_goal *goal = lope_trial_goal(trial);

    static const struct {
        double steps, mean_return, loss;
        bool window_is_full;
        const char *rule;
        double fraction;
    } cases[] = {{250, -6, 0.6, true, "", 0.25},
                 {250, NAN, 0.6, true, "", 0.25},
                 {250, -5, 0.6, false, "", 0.25},
                 {250, -5, 0.6, true, "episode_return_mean", 0.25},
                 {500, -6, 0.5, false, "vf_loss", 0.5},
                 {1000, -6, 0.6, false, "timesteps_total", 1},
                 {1500, -6, 0.6, false, "timesteps_total", 1}};
    for (size_t i = 0; i < LOPE_COUNT(cases); i++) {
        json_t *result = result_with(cases[i].steps, cases[i].mean_return, cases[i].loss);
        const lope_rule *rule = lope_goal_reached(goal, result, cases[i].window_is_full);
        assert_string_equal(rule ? rule->name : "", cases[i].rule);
        assert_true(lope_goal_fraction(goal, result) == cases[i].fraction);
        json_decref(result);
    }
    lope_trial_destroy(trial);
    lope_experiment_release(&experiment);
}

static bool flag_is_set(void *flag) {
    return *(bool *)flag;
}

static void a_trial_pauses_and_carries_on_with_no_experiment_folder(void **state) {
    (void)state;
    bool pause = false;
    lope_listener listener = {&pause, NULL, flag_is_set, NULL};
    lope_experiment experiment;
    lope_path path, checkpoint;
    assert_ok(lope_experiment_load(&small_sources, NULL, &experiment, &error));
    assert_ok(lope_path_join(&path, folder, "t0042", &error));
    for (int turn = 1; turn <= 2; turn++) {
        lope_trial *trial = NULL;
        pause = false;
        assert_ok(lope_trial_create(&experiment, &listener, &trial, &error));
        assert_ok(lope_trial_restore(trial, path.text, &error));
        assert_ok(lope_trial_begin(trial, &error));
        assert_ok(lope_trial_step(trial, &error));
        const json_t *row = lope_trial_row(trial);
        assert_string_equal(json_string_value(json_object_get(row, "trial_id")), "t0042");
        assert_int_equal(lope_result_number(row, "training_iteration"), turn);
        assert_int_equal(lope_trial_is_done(trial), turn == 2);
        pause = true;
        if (turn == 1)
            assert_int_equal(lope_trial_step(trial, &error), LOPE_INTERRUPTED);
        assert_true(lope_trial_checkpoint(trial, &checkpoint));
        assert_string_equal(strrchr(checkpoint.text, '/'),
                            turn == 1 ? "/checkpoint_000001" : "/checkpoint_000002");
        lope_trial_destroy(trial);
    }
    lope_experiment_release(&experiment);
}

static void assert_status(const char *expected) {
    lope_overview *overview = NULL;
    assert_ok(lope_overview_open(folder, NULL, &overview, &error));
    assert_int_equal(overview->best, 0);
    assert_string_equal(lope_trial_state_name(overview->trials.records[0].state), expected);
    lope_overview_close(overview);
}

static lope_status start_small(const char *out, lope_run **run) {
    lope_experiment experiment;
    LOPE_TRY(lope_experiment_load(&small_sources, NULL, &experiment, &error));
    return lope_run_start(&experiment, out, NULL, run, &error);
}

static void a_run_owns_its_folder_until_it_is_closed(void **state) {
    (void)state;
    lope_run *run = NULL, *rival = NULL;
    const lope_sources none = {0};
    assert_ok(start_small(folder, &run));
    assert_int_equal(lope_run_resume(folder, &none, false, NULL, &rival, &error), LOPE_INVALID);
    assert_status("running");
    lope_run_close(run);
    assert_status("interrupted");
    assert_ok(lope_run_resume(folder, &none, false, NULL, &run, &error));
    assert_ok(lope_run_step(run, &error));
    assert_status("running");
    assert_ok(lope_run_step(run, &error));
    assert_status("finished");
    lope_run_close(run);
}

static long allocations_left;

// Spares powers of two: Jansson's parser aborts if the buffer that it doubles cannot grow.
static void *failing_malloc(size_t size) {
    bool spared = (size & (size - 1)) == 0;
    return !spared && allocations_left-- == 0 ? NULL : malloc(size);
}

static lope_status train_and_survey(const char *out) {
    bool exists = false;
    const lope_sources lower_rate = {.config = "{lr: 0.0001}"};
    lope_run *run = NULL;
    lope_overview *overview = NULL;
    json_t *trial = NULL;
    LOPE_TRY(lope_folder_has_experiment(out, &exists, &error));
    if (!exists) {
        LOPE_TRY(start_small(out, &run));
        lope_run_close(run);
    }
    LOPE_TRY(lope_run_resume(out, &lower_rate, false, NULL, &run, &error));
    lope_status status = LOPE_OK;
    while (status == LOPE_OK && !lope_trial_reached(lope_run_trial(run)))
        status = lope_run_step(run, &error);
    lope_run_close(run);
    LOPE_TRY(status);
    LOPE_TRY(lope_overview_open(out, NULL, &overview, &error));
    status = lope_overview_trial(overview, 0, &trial, &error);
    json_decref(trial);
    lope_overview_close(overview);
    return status;
}

// Under AddressSanitizer this also shows that no failure leaks.
static void a_run_can_be_finished_after_any_allocation_fails(void **state) {
    (void)state;
    int failures = 0;
    bool struck = true;
    for (long allocation = 0; struck; allocation += 41) {
        assert_ok(lope_remove_tree(folder, &error));
        allocations_left = allocation;
        json_set_alloc_funcs(failing_malloc, free);
        failures += train_and_survey(folder) != LOPE_OK;
        json_set_alloc_funcs(malloc, free);
        struck = allocations_left < 0;
        assert_ok(train_and_survey(folder));
        assert_status("finished");
    }
    assert_true(failures > 50);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_goal_is_any_of_its_rules),
        cmocka_unit_test_setup_teardown(a_trial_pauses_and_carries_on_with_no_experiment_folder,
                                        make_folder, remove_folder),
        cmocka_unit_test_setup_teardown(a_run_owns_its_folder_until_it_is_closed, make_folder,
                                        remove_folder),
        cmocka_unit_test_setup_teardown(a_run_can_be_finished_after_any_allocation_fails,
                                        make_folder, remove_folder)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
