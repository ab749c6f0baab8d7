// What each option accepts, and where its value ends up. No test depends on a default's value.
#include "support.h"

#include "config/draft.h"
#include "config/listing.h"

#include <math.h>

static void every_option_reaches_its_field(void **state) {
    (void)state;
    const lope_experiment *experiment = LOAD(
            .text =
                "run: PPO\nenv: ./env.so\nname: 1.10\nseed: 9223372036854775807\nmetric: loss\n"
                "mode: min\ntime_budget_s: 1.5\n"
                "checkpoint: {frequency: 2, at_end: false, num_to_keep: 3, score_attribute: x,\n"
                "  score_order: min, interval_s: 4.5}\n"
                "config: {num_env_runners: 2, num_envs_per_env_runner: 3, train_batch_size: 100,\n"
                "  rollout_fragment_length: 5, batch_mode: complete_episodes, env_config: {g: 9},\n"
                "  observation_filter: NoFilter, normalize_rewards: false,\n"
                "  normalize_actions: true, lr: [[0, 0.5], [1e6, 0]], gamma: 0.11, lambda: 0.12,\n"
                "  num_epochs: 7, minibatch_size: 11, clip_param: 0.13, vf_clip_param: 14,\n"
                "  vf_loss_coeff: 0.15, entropy_coeff: 0.16, use_kl_loss: true, kl_coeff: 0.17,\n"
                "  kl_target: 0.18, grad_clip: 19, adam_epsilon: 0.21,\n"
                "  model: {fcnet_hiddens: [3, 5, 7], fcnet_activation: GELU,\n"
                "    vf_share_layers: true, free_log_std: false, log_std_init: -2.5},\n"
                "  device: 'opencl:2', threads: 6, precision: bf16, num_learners: 1,\n"
                "  min_sample_timesteps_per_iteration: 22, metrics_num_episodes_for_smoothing: "
                "23,\n"
                "  evaluation_interval: 24, evaluation_duration: 25,\n"
                "  evaluation_config: {explore: true}}\n");
    assert_string_equal(experiment->name, "1.10");
    assert_string_equal(experiment->metric, "loss");
    assert_true(experiment->mode == LOPE_MINIMIZE && experiment->time_budget_s == 1.5);
    lope_checkpoint_config checkpoint = experiment->checkpoint;
    assert_true(checkpoint.frequency == 2 && !checkpoint.at_end && checkpoint.num_to_keep == 3);
    assert_string_equal(checkpoint.score_attribute, "x");
    assert_true(checkpoint.score_order == LOPE_MINIMIZE && checkpoint.interval_s == 4.5);

    const lope_training *training = &experiment->training;
    assert_string_equal(training->run, "PPO");
    assert_string_equal(training->env, "./env.so");
    assert_true(training->seed == INT64_MAX);
    assert_int_equal(json_integer_value(json_object_get(training->env_config, "g")), 9);
    assert_true(json_real_value(json_object_get(training->options, "gamma")) == 0.11);

    const lope_config *c = &training->config;
    assert_true(c->num_env_runners == 2 && c->num_envs_per_env_runner == 3 && c->copies == 6);
    assert_true(c->train_batch_size == 100 && c->rollout_fragment_length == 5);
    assert_int_equal(c->steps_per_copy, 20);
    assert_true(c->batch_mode == LOPE_COMPLETE_EPISODES && c->observation_filter == LOPE_NO_FILTER);
    assert_true(!c->normalize_rewards && c->normalize_actions && c->use_kl_loss);
    assert_true(c->lr.count == 2 && c->lr.steps[1] == 1e6 && c->lr.values[0] == 0.5);
    assert_true(c->gamma == 0.11 && c->lambda == 0.12 && c->clip_param.values[0] == 0.13);
    assert_true(c->num_epochs == 7 && c->minibatch_size == 11 && c->vf_clip_param == 14);
    assert_true(c->vf_loss_coeff == 0.15 && c->entropy_coeff.values[0] == 0.16);
    assert_true(c->kl_coeff == 0.17 && c->kl_target == 0.18);
    assert_true(c->grad_clip == 19 && c->adam_epsilon == 0.21);
    assert_int_equal(c->model.fcnet_hiddens.count, 3);
    assert_memory_equal(c->model.fcnet_hiddens.values, ((int[]){3, 5, 7}), 3 * sizeof(int));
    assert_true(c->model.fcnet_activation == LOPE_ACTIVATION_GELU && c->model.vf_share_layers);
    assert_true(!c->model.free_log_std && c->model.log_std_init == -2.5);
    assert_true(c->hardware.kind == LOPE_DEVICE_OPENCL && c->hardware.threads == 6);
    assert_string_equal(c->hardware.selector, "2");
    assert_int_equal(c->hardware.precision, LOPE_BF16);
    assert_int_equal(c->min_sample_timesteps_per_iteration, 22);
    assert_int_equal(c->metrics_num_episodes_for_smoothing, 23);
    assert_true(c->evaluation_interval == 24 && c->evaluation_duration == 25);
    assert_true(c->evaluation_explore);

    const lope_experiment *again = RESUME(experiment, 0);
    assert_true(json_equal(again->document, experiment->document));
    assert_true(again->training.seed == INT64_MAX && again->training.config.steps_per_copy == 20);
}

static void null_and_auto_switch_things_off(void **state) {
    (void)state;
    const lope_experiment *experiment =
        LOAD(.text = CONFIG "  grad_clip: null\n  vf_clip_param: null\n  threads: auto\n"
                            "  evaluation_interval: null\n  rollout_fragment_length: auto\n"
                            "  lr: 0\n  lr_schedule: null\n  seed: null\n"
                            "  model: {fcnet_hiddens: []}\n"
                            "time_budget_s:\ncheckpoint: {interval_s: null, num_to_keep: null}\n");
    const lope_config *c = &experiment->training.config;
    assert_true(isinf(c->grad_clip) && isinf(c->vf_clip_param) && c->lr.values[0] == 0);
    assert_true(!c->hardware.threads && !c->evaluation_interval && !c->rollout_fragment_length);
    assert_true(isinf(experiment->time_budget_s) && isinf(experiment->checkpoint.interval_s));
    assert_true(!experiment->checkpoint.num_to_keep && !c->model.fcnet_hiddens.count);
    assert_true(!experiment->name && !experiment->training.seed && !experiment->stop_count);
}

static void the_table_is_consistent(void **state) {
    (void)state;
    lope_algorithm_info algorithm;
    for (int number = 0; lope_algorithm_info_at(number, &algorithm); number++) {
        const lope_experiment *experiment =
            LOAD(.run = algorithm.name, .env = "e", SETTINGS("num_samples=2"));
        lope_option option, found;
        for (int index = 0; lope_option_at(number, index, &option); index++) {
            assert_true(index < LOPE_MAX_OPTIONS);
            assert_int_equal(lope_option_find(number, option.path, &found), index);
            for (int alias = 0; alias < LOPE_MAX_ALIASES && option.aliases[alias]; alias++)
                assert_int_equal(lope_option_find(number, option.aliases[alias], &found), index);
            assert_int_equal(lope_tree_get(experiment->document, option.path) == NULL,
                             option.type == LOPE_OPTION_IGNORED ||
                                 option.type == LOPE_OPTION_COMMAND || option.only_for ||
                                 strcmp(option.path, "trainable") == 0);
        }
    }
    int index = -1;
    lope_error error;
    assert_true(lope_algorithm_find("ppo", &index, &error) == LOPE_OK && index == 0);
    assert_int_equal(lope_algorithm_find("XYZ", &index, &error), LOPE_INVALID);
    assert_contains(error.message, "unknown algorithm XYZ: it must be PPO");
}

static void older_spellings_mean_the_same(void **state) {
    (void)state;
    const lope_experiment *old =
        LOAD(.text = "cartpole:\n  run: PPO\n  checkpoint_freq: 2\n  checkpoint_at_end: false\n"
                     "  keep_checkpoints_num: 3\n  checkpoint_score_attr: min-loss\n"
                     "  config: {env: e, seed: 4, num_workers: 5, num_envs_per_worker: 6,\n"
                     "    train_batch_size: 700, sgd_minibatch_size: 8, num_sgd_iter: 9,\n"
                     "    lambda_: 0.1, lr_schedule: [[0, 1], [2, 3]], vf_share_layers: true,\n"
                     "    entropy_coeff_schedule: [[4, 5]], timesteps_per_iteration: 11,\n"
                     "    metrics_smoothing_episodes: 12, evaluation_num_episodes: 13}\n");
    const lope_experiment *current = LOAD(
            .text =
                "name: cartpole\ndefaults: rllib\nrun: PPO\nenv: e\nseed: 4\n"
                "checkpoint: {frequency: 2, at_end: false, num_to_keep: 3, score_attribute: loss,\n"
                "  score_order: min}\n"
                "config: {num_env_runners: 5, num_envs_per_env_runner: 6, train_batch_size: 700,\n"
                "  minibatch_size: 8, num_epochs: 9, lambda: 0.1, lr: [[0, 1], [2, 3]],\n"
                "  model: {vf_share_layers: true}, entropy_coeff: [[4, 5]],\n"
                "  min_sample_timesteps_per_iteration: 11,\n"
                "  metrics_num_episodes_for_smoothing: 12, evaluation_duration: 13}\n");
    assert_true(json_equal(old->document, current->document));
    assert_string_equal(old->checkpoint.score_attribute, "loss");
    assert_int_equal(old->checkpoint.score_order, LOPE_MINIMIZE);
    assert_string_equal(REFUSAL(.text = CONFIG "  num_epochs: 1\n  num_sgd_iter: 2\n"),
                        "a.yaml:5: config.num_sgd_iter and config.num_epochs on line 4 are the "
                        "same setting: give only one");
}

static void bad_values_name_what_is_allowed(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"gamma: 1.5", "a.yaml:4: config.gamma is 1.5, but must be a number from 0 to 1"},
        {"lambda_: -0.1", "config.lambda_ is -0.1, but must be a number from 0 to 1"},
        {"gamma:", "config.gamma is empty, but"},
        {"gamma: .nan", "config.gamma is .nan, but"},
        {"gamma: true", "config.gamma is true, but"},
        {"gamma: 0x1", "config.gamma is 0x1, but"},
        {"lr: -1e-3", "config.lr is -1e-3, but must be a number of at least 0, or up to 64"},
        {"lr: 1e39", "must also fit a 32-bit float"},
        {"lr: [[0, 1e-60]]", "must also fit a 32-bit float"},
        {"lr: []", "config.lr is [], but"},
        {"lr: [0, 1]", "config.lr is [0, 1], but"},
        {"lr: [[0, 1, 2]]", "[[step, value], ...]"},
        {"lr: [[-1, 1]]", "config.lr is [[-1, 1]], but"},
        {"lr: [[0, -1]]", "config.lr is [[0, -1]], but"},
        {"lr: [[5, 1], [5, 0]]", "with rising steps"},
        {"grad_clip: 0", "must be a number above 0, or null (off)"},
        {"adam_epsilon: .inf", "config.adam_epsilon is .inf, but must be a number above 0"},
        {"num_epochs: 2.5", "config.num_epochs is 2.5, but must be an integer from 1 to"},
        {"num_epochs: 4294967297", "config.num_epochs is 4294967297, but"},
        {"threads: 0", "must be an integer from 1 to 256, or auto"},
        {"num_learners: -1", "config.num_learners is -1, but must be an integer from 0 to 65536"},
        {"num_gpus: .inf", "config.num_gpus is .inf, but must be a number from 0 to 1"},
        {"use_kl_loss: 2", "must be true or false"},
        {"batch_mode: all", "is all, but must be truncate_episodes or complete_episodes"},
        {"model: {fcnet_activation: swish}", "must be tanh, relu, gelu or linear"},
        {"model: {fcnet_hiddens: 64}", "is 64, but must be a list like [64, 64] of up to 256"},
        {"model: {fcnet_hiddens: [64, 0]}", "integers from 1 to 65536"},
        {"model: [64]", "config.model is [64], but must be a mapping"},
        {"env_config: 3", "config.env_config is 3, but must be a mapping"},
        {"seed: -1", "config.seed is -1, but must be an integer from 0 to 2^63 - 1"},
        {"seed: 9223372036854775808", "config.seed is 9223372036854775808, but"},
        {"seed: 1.5", "config.seed is 1.5, but"},
        {"device: gpu", "config.device is gpu, but must be auto, cpu, cuda, cuda:N"},
        {"device: cpu:0", "config.device is cpu:0, but"},
        {"device: 'cuda:'", "config.device is \"cuda:\", but"},
        {"device: cuda:-1", "config.device is cuda:-1, but"},
        {"device: opencl:GPU-1", "config.device is opencl:GPU-1, but"},
    };
    for (size_t index = 0; index < LOPE_COUNT(cases); index++) {
        char text[256];
        lope_format(text, sizeof text, CONFIG "  %s\n", cases[index][0]);
        const char *message = REFUSAL(.text = text);
        assert_contains(message, cases[index][1]);
        assert_contains(message, "a.yaml:4: ");
    }
    assert_contains(REFUSAL(.text = HEAD "name: ../up"), "a.yaml:3: name is ../up, but must be");
    assert_contains(REFUSAL(.text = "config: {n_step: 3}\nrun: DQX"),
                    ":2: run is DQX, but must be");
    assert_contains(REFUSAL(.text = "run: PPO"), "a.yaml: the key env is missing");
    assert_contains(REFUSAL(.env = "e"), "run is missing; give it with --run");
}

static void lists_have_a_longest_length(void **state) {
    (void)state;
    char widths[2048] = "config.model.fcnet_hiddens=[", points[2048] = "config.lr=[";
    for (int count = 1; count <= LOPE_MAX_LAYERS + 1; count++) {
        size_t used = strlen(widths) - (count > 1);
        lope_format(widths + used, sizeof widths - used, "%d,]", count);
        if (count == LOPE_MAX_LAYERS) {
            const lope_training *training = &LOAD(.text = HEAD, SETTINGS(widths))->training;
            assert_int_equal(training->config.model.fcnet_hiddens.values[count - 1], count);
        }
    }
    assert_contains(REFUSAL(.text = HEAD, SETTINGS(widths)), "of up to 256 integers");
    for (int count = 1; count <= LOPE_MAX_SCHEDULE_POINTS + 1; count++) {
        size_t used = strlen(points) - (count > 1);
        lope_format(points + used, sizeof points - used, "[%d,1],]", count);
        if (count == LOPE_MAX_SCHEDULE_POINTS)
            assert_int_equal(LOAD(.text = HEAD, SETTINGS(points))->training.config.lr.count, count);
    }
    assert_contains(REFUSAL(.text = HEAD, SETTINGS(points)), "or up to 64 of them");
}

static void unknown_keys_name_the_nearest(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {CONFIG "  gama: 1", ":4: unknown key config.gama; the nearest known one is config.gamma"},
        {CONFIG "  Gamma: 1", "the nearest known one is config.gamma"},
        {CONFIG "  num_wokers: 1", "the nearest known one is config.num_env_runners"},
        {CONFIG "  minibatch: 1", "the nearest known one is config.minibatch_size"},
        {CONFIG "  learning_rate: 1", "the nearest known one is config.lr"},
        {CONFIG "  model:\n    fcnet_hidden: []", "known one is config.model.fcnet_hiddens"},
        {HEAD "confg: {}", ":3: unknown key confg; the nearest known one is config"},
        {HEAD "num_sample: 2", "the nearest known one is num_samples"},
        {"rnu: PPO", "the nearest known one is run"},
        {HEAD "lr: 1", ":3: lr is at the wrong level: it belongs under config, as config.lr"},
        {HEAD "model: {}", "it belongs under config, as config.model"},
        {CONFIG "  fcnet_hiddens: []", "it belongs under config.model, as config.model.fcnet_"},
        {CONFIG "  stop: {}", "config.stop is at the wrong level: stop belongs at the top"},
        {HEAD "config: {lr:0.1}", "unknown key config.lr:0.1; put a colon and a space"},
        {HEAD "\"\\e[2J\": 1", "unknown key ?[2J;"},
        {HEAD "'%s%n': 1", "unknown key %s%n;"},
    };
    for (size_t index = 0; index < LOPE_COUNT(cases); index++)
        assert_contains(REFUSAL(.text = cases[index][0]), cases[index][1]);
}

static void settings_that_ask_for_nothing_are_dropped(void **state) {
    (void)state;
    assert_contains(REFUSAL(.text = CONFIG "  model: {use_attention: true}"), "no attention");
    const lope_experiment *single =
        LOAD(.text = CONFIG "  model: {use_attention: False}\n"
                            "num_samples: 1\nscheduler: {type: fifo}\nsearch:\nexecutor: local\n");
    assert_true(json_equal(single->document, LOAD(.text = HEAD)->document));
}

static void some_keys_have_no_effect(void **state) {
    (void)state;
    const lope_experiment *experiment =
        LOAD(.text = CONFIG "  framework: torch\n  num_gpus_per_worker: 1\n",
             SETTINGS("config.eager_tracing=true"));
    assert_contains(warnings(), "a.yaml:4: config.framework has no effect.");
    assert_contains(warnings(), "a.yaml:5: config.num_gpus_per_worker has no effect.");
    assert_contains(warnings(), "--set config.eager_tracing=true: config.eager_tracing has no");
    assert_true(json_equal(experiment->document, LOAD(.text = HEAD)->document));
    assert_string_equal(warnings(), "");
    assert_contains(REFUSAL(.text = CONFIG "  framework: torch\n  gamma: 2"), "config.gamma");
}

static void a_kl_setting_without_the_penalty_is_reported(void **state) {
    (void)state;
    const lope_experiment *idle = LOAD(.text = CONFIG "  kl_coeff: 1\n  kl_target: 0.1\n");
    assert_contains(warnings(), "a.yaml:4: config.kl_coeff has no effect. The KL penalty needs");
    assert_contains(warnings(), "a.yaml:5: config.kl_target has no effect.");
    RESUME(idle, SETTINGS("config.gamma=0.5"));
    assert_string_equal(warnings(), "");
    RESUME(idle, SETTINGS("config.kl_coeff=2"));
    assert_contains(warnings(), "config.kl_coeff has no effect.");
    LOAD(.text = CONFIG "  kl_coeff: 0\n");
    assert_string_equal(warnings(), "");
    LOAD(.text = CONFIG "  kl_coeff: 1\n  use_kl_loss: true\n");
    assert_string_equal(warnings(), "");
}

static void keys_of_rllib_that_lope_lacks_are_explained(void **state) {
    (void)state;
    const lope_experiment *harmless =
        LOAD(.text = CONFIG "  use_gae: True\n  horizon: null\n"
                            "  multiagent: {}\n  evaluation_duration_unit: episodes\n");
    assert_true(json_equal(harmless->document, LOAD(.text = HEAD)->document));
    static const char *const cases[][2] = {
        {CONFIG "  use_gae: false", ":4: config.use_gae is false, but lope always uses GAE"},
        {CONFIG "  explore: false", "training always explores"},
        {CONFIG "  evaluation_config: {env_config: {a: 1}}", "evaluation uses config.env_config"},
        {CONFIG "  model_config: {}", "the nearest known one is config.model"},
    };
    for (size_t index = 0; index < LOPE_COUNT(cases); index++)
        assert_contains(REFUSAL(.text = cases[index][0]), cases[index][1]);
}

static void schedules_are_linear_between_points(void **state) {
    (void)state;
    lope_schedule schedule = {3, {100, 200, 600}, {1, 3, 0}};
    static const double cases[][2] = {{0, 1},      {100, 1}, {125, 1.5}, {200, 3},
                                      {500, 0.75}, {600, 0}, {1e12, 0}};
    for (size_t index = 0; index < LOPE_COUNT(cases); index++)
        assert_true(lope_schedule_value(&schedule, cases[index][0]) == cases[index][1]);
    assert_true(lope_schedule_value(&(lope_schedule){1, {0}, {0.25}}, 77) == 0.25);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(every_option_reaches_its_field),
        TEST(null_and_auto_switch_things_off),
        TEST(the_table_is_consistent),
        TEST(older_spellings_mean_the_same),
        TEST(bad_values_name_what_is_allowed),
        TEST(lists_have_a_longest_length),
        TEST(unknown_keys_name_the_nearest),
        TEST(settings_that_ask_for_nothing_are_dropped),
        TEST(some_keys_have_no_effect),
        TEST(schedules_are_linear_between_points),
        TEST(a_kl_setting_without_the_penalty_is_reported),
        TEST(keys_of_rllib_that_lope_lacks_are_explained),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
