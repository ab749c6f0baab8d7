// A trial as an experiment of its own.
#include "support.h"

#include "config/draft.h"

#include <math.h>

static void a_trial_is_the_experiment_written_by_hand(void **state) {
    (void)state;
    const lope_experiment *experiment =
        LOAD(.text = CONFIG "  lr: {uniform: [0, 1]}\n  env_config: {a: {choice: [{x: 1}]}, b: 2}\n"
                            "  model: {choice: [{fcnet_hiddens: [8]}]}\nseed: 10\nstop: {loss: 1}\n"
                            "num_samples: 9\nscheduler: asha\ntime_budget_s: 5\nmax_failures: 1");
    const lope_experiment *trial = trial_of(experiment, 7,
                                            "{\"config\": {\"lr\": 0.5, \"env_config\": {\"a\": "
                                            "{\"x\": 1}}, \"model\": {\"fcnet_hiddens\": [8]}}}",
                                            "cuda:1", 2);
    const lope_experiment *by_hand =
        LOAD(.text = CONFIG
             "  lr: 0.5\n  env_config: {a: {x: 1}, b: 2}\n  model: {fcnet_hiddens: [8]}\n"
             "  device: cuda:1\n  threads: 2\nseed: 17\nstop: {loss: 1}");
    assert_true(json_equal(trial->document, by_hand->document));
    assert_true(json_equal(trial->document, LOAD(.json = trial->document)->document));
    assert_true(!trial->tuning.is_tuned && isinf(trial->time_budget_s) &&
                trial->training.seed == 17);
    assert_true(trial->training.config.lr.values[0] == 0.5 &&
                trial->training.config.hardware.threads == 2);
    assert_string_equal(trial->stops[0].metric, "loss");
    lope_error error = {LOPE_INVALID, "why"};
    lope_experiment_blame(trial, "env", &error);
    assert_string_equal(error.message, "a.yaml:2: env: why");
}

static void defaults_are_derived_for_each_trial(void **state) {
    (void)state;
    const lope_experiment *first =
        LOAD(.text = CONFIG
             "  train_batch_size: {choice: [64, 4096]}\n  num_workers: {choice: [0, 4]}");
    const lope_experiment *stored = RESUME(first, 0);
    assert_true(json_equal(first->document, stored->document));
    const lope_config *small =
        &trial_of(stored, 0, "{\"config\": {\"train_batch_size\": 64, \"num_env_runners\": 4}}",
                  NULL, 0)
             ->training.config;
    const lope_config *large =
        &trial_of(stored, 1, "{\"config\": {\"train_batch_size\": 4096, \"num_env_runners\": 0}}",
                  NULL, 0)
             ->training.config;
    assert_true(small->minibatch_size == 64 && small->num_envs_per_env_runner == 4);
    assert_true(large->minibatch_size == 256 && large->num_envs_per_env_runner == 16);

    const lope_experiment *mutated =
        LOAD(.text = CONFIG "  train_batch_size: 64\nscheduler: {type: pbt, hyperparam_mutations: "
                            "{train_batch_size: [64, 128]}}");
    assert_setting(
        trial_of(RESUME(mutated, 0), 0, "{\"config\": {\"train_batch_size\": 128}}", NULL, 0),
        "config.minibatch_size", "128");
}

static void seeds_differ_unless_they_are_tuned(void **state) {
    (void)state;
    assert_setting(
        trial_of(LOAD(.text = HEAD "seed: {choice: [5, 6]}"), 3, "{\"seed\": 6}", NULL, 0), "seed",
        "6");
    assert_setting(
        trial_of(LOAD(.text = HEAD "seed: 9223372036854775807\nnum_samples: 3"), 2, "{}", NULL, 0),
        "seed", "1");
}

static void values_may_not_go_together(void **state) {
    (void)state;
    const lope_experiment *experiment = LOAD(
            .text = CONFIG
            "  train_batch_size: {randint: [16, 1025]}\n  minibatch_size: {randint: [1024, 9999]}");
    assert_true(experiment->training.config.minibatch_size == 1024);
    json_t *parameters =
        json_pack("{s{sisi}}", "config", "train_batch_size", 64, "minibatch_size", 2000);
    lope_experiment trial;
    lope_error error;
    assert_int_equal(lope_experiment_of_trial(experiment, 0, parameters, NULL, 0, &trial, &error),
                     LOPE_INVALID);
    assert_contains(error.message,
                    "config.minibatch_size is 2000, but must be at most the batch's 64");
    json_object_del(json_object_get(parameters, "config"), "minibatch_size");
    assert_int_equal(lope_experiment_of_trial(experiment, 0, parameters, NULL, 0, &trial, &error),
                     LOPE_INVALID);
    assert_contains(error.message, "drawn before that was tuned");
    json_decref(parameters);
}

static void a_commands_config_gets_no_hardware(void **state) {
    (void)state;
    const lope_experiment *experiment = LOAD(
            .text =
                "command: [fit]\nmetric: m\nscheduler: asha\nconfig: {a: {uniform: [0, 1]}, b: 1}");
    const lope_experiment *trial = trial_of(experiment, 1, "{\"config\": {\"a\": 0.5}}", "cpu", 4);
    assert_json(trial->training.options, "{\"a\": 0.5, \"b\": 1}");
    assert_json(trial->tuning.command, "[\"fit\"]");
    assert_null(json_object_get(trial->document, "scheduler"));
    assert_true(json_equal(trial->document, LOAD(.json = trial->document)->document));
}

static void a_checkpoints_settings_hold_no_space(void **state) {
    (void)state;
    lope_training training;
    lope_error error;
    const json_t *tuned = LOAD(.text = CONFIG "  lr: {uniform: [0, 1]}")->document;
    assert_int_equal(lope_training_from_json(tuned, "state", &training, &error), LOPE_INVALID);
    assert_contains(error.message, "state: this is a tuned experiment");
    assert_null(training.document);
}

static long allocations_left, allocations_held;

static void *allocate(size_t size) {
    if (allocations_left-- == 0)
        return NULL;
    allocations_held++;
    return malloc(size);
}

static void release(void *memory) {
    allocations_held -= memory != NULL;
    free(memory);
}

static void any_allocation_may_fail(void **state) {
    (void)state;
    const lope_experiment *whole =
        LOAD(.text = CONFIG
             "  gamma: 0.5\n  env_config: {a: {b: {grid_search: [1, 2]}}}\n"
             "  model: {fcnet_hiddens: {repeat: {count: {choice: [2, 1]}, of: 8}}}\n"
             "scheduler: {type: pbt, hyperparam_mutations: {gamma: [1], env_config: {c: [1]}}}");
    lope_status status = LOPE_MEMORY;
    for (long allowed = 0; status != LOPE_OK || allocations_left < 0; allowed += 3) {
        lope_experiment experiment;
        lope_error error;
        allocations_left = allowed;
        json_set_alloc_funcs(allocate, release);
        status = lope_experiment_load(&(lope_sources){.json = whole->document}, NULL, &experiment,
                                      &error);
        bool is_right = status == LOPE_OK
                            ? json_equal(experiment.document, whole->document) &&
                                  json_equal(experiment.tuning.space.tree, whole->tuning.space.tree)
                            : status == LOPE_MEMORY;
        lope_experiment_release(&experiment);
        json_set_alloc_funcs(malloc, free);
        if (!is_right || allocations_held != 0)
            fail_msg("after %ld allocations, %ld are held: %s", allowed, allocations_held,
                     status == LOPE_OK ? "loaded" : error.message);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(a_trial_is_the_experiment_written_by_hand),
        TEST(defaults_are_derived_for_each_trial),
        TEST(seeds_differ_unless_they_are_tuned),
        TEST(values_may_not_go_together),
        TEST(a_commands_config_gets_no_hardware),
        TEST(a_checkpoints_settings_hold_no_space),
        TEST(any_allocation_may_fail),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
