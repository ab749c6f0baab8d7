// Several sources together: flags, resuming, and the values that follow from others.
#include "support.h"

#include "config/show.h"

static void later_sources_win(void **state) {
    (void)state;
    const lope_experiment *experiment =
        LOAD(.text = CONFIG "  gamma: {grid_search: [0.1, 0.2]}\n  lambda: 0.3\n  num_epochs: 2\n"
                            "  model: {fcnet_hiddens: [5, 5], fcnet_activation: relu}\n"
                            "  env_config: {a: {b: 1, c: 2}}\nseed: 1\n",
             .env = "C:\\x #1: [y].dll", .seed = "7", .threads = "3",
             .config = "{\"gamma\": 0.4, \"lambda_\": 0.5, \"model\": {\"fcnet_hiddens\": [6]}}",
             SETTINGS("config.gamma=0.6", "config.num_sgd_iter=4", "config.env_config.a.c=x=y",
                      "config.gamma = 0.7"));
    const lope_config *config = &experiment->training.config;
    assert_string_equal(experiment->training.env, "C:\\x #1: [y].dll");
    assert_true(experiment->training.seed == 7 && config->hardware.threads == 3);
    assert_true(config->gamma == 0.7 && config->lambda == 0.5 && config->num_epochs == 4);
    assert_setting(experiment, "config.model.fcnet_hiddens", "[6]");
    assert_int_equal(config->model.fcnet_activation, LOPE_ACTIVATION_RELU);
    assert_setting(experiment, "config.env_config", "{\"a\": {\"b\": 1, \"c\": \"x=y\"}}");
    assert_setting(RESUME(experiment, SETTINGS("config.env_config=null")), "config.env_config",
                   "{}");
}

static void a_mistake_names_its_flag(void **state) {
    (void)state;
    assert_string_equal(
        REFUSAL(.text = HEAD, SETTINGS("config.gamma=-1")),
        "--set config.gamma=-1: config.gamma is -1, but must be a number from 0 to 1");
    assert_contains(REFUSAL(.text = HEAD, .seed = "x"), "--seed: seed is x, but must be");
    assert_contains(REFUSAL(.text = HEAD, .run = "X"), "--run: run is X, but must be");
    assert_contains(REFUSAL(.text = HEAD, .env = ""), "--env: env is empty, but must be text");
    assert_contains(REFUSAL(.text = HEAD, .env = "\xFF"), "--env: this is not UTF-8 text");
    assert_contains(REFUSAL(.text = HEAD, .config = "{\"lr\": "),
                    "--config: not valid YAML or JSON");
    assert_contains(REFUSAL(.text = HEAD, .config = "a.json"), "--config: config is a.json, but");
    assert_contains(REFUSAL(.text = HEAD, .stop = "5"), "--stop: stop is 5, but must be a mapping");
    static const char *const cases[][2] = {
        {"config.lr", "--set config.lr: give PATH=VALUE"},
        {"config.lr=", "--set config.lr=: the value is empty"},
        {"=1", "each part of the path must have from 1"},
        {"config..lr=1", "each part of the path must have from 1"},
        {"\xFF=1", "this is not UTF-8 text"},
        {"lr=1", "--set lr=1: lr is at the wrong level"},
        {"config.gamma.x=1", "config.gamma is {\"x\": 1}, but"},
    };
    for (size_t index = 0; index < LOPE_COUNT(cases); index++)
        assert_contains(REFUSAL(.text = HEAD, SETTINGS(cases[index][0])), cases[index][1]);

    char path[2000];
    memset(path, 'd', sizeof path);
    memcpy(path + sizeof path - sizeof "/b.yaml", "/b.yaml", sizeof "/b.yaml");
    assert_contains(REFUSAL(.file = path, .text = CONFIG "  gamma: 2"),
                    "d/b.yaml:4: config.gamma is 2, but must be a number from 0 to 1");
}

static void stops_are_read(void **state) {
    (void)state;
    const lope_experiment *experiment =
        LOAD(.text = HEAD "stop:\n  timesteps_total: 1e6\n  loss: {below: '0.5'}\n"
                          "  env_runners: {episode_return_mean: -200}\n");
    const lope_stop *stops = experiment->stops;
    assert_int_equal(experiment->stop_count, 3);
    assert_string_equal(stops[0].metric, "timesteps_total");
    assert_string_equal(stops[2].metric, "env_runners/episode_return_mean");
    assert_true(stops[0].value == 1e6 && stops[1].value == 0.5 && stops[2].value == -200);
    assert_true(!stops[0].below && stops[1].below && !stops[2].below);

    assert_setting(RESUME(experiment, .stop = "{\"training_iteration\": 3}"), "stop",
                   "{\"training_iteration\": 3}");
    assert_int_equal(RESUME(experiment, .stop = "{}")->stop_count, 0);
    assert_setting(RESUME(experiment, SETTINGS("stop.num_env_steps_sampled_lifetime=2e6",
                                               "stop.episode_reward_mean=null", "stop.a.below=1")),
                   "stop",
                   "{\"num_env_steps_sampled_lifetime\": 2000000, \"loss\": {\"below\": 0.5}, "
                   "\"a\": {\"below\": 1}}");
}

static void bad_stops_are_refused(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"{a: soon}", "--stop: stop.a is soon, but must be a number, or {below: NUMBER}"},
        {"{a: null}", "stop.a is null, but"},
        {"{a: {}}", "stop.a is {}, but"},
        {"{a: {above: 1}}", "stop.a is {\"above\": 1}, but"},
        {"{a: {belwo: 1}}", "stop.a is {\"belwo\": 1}, but"},
        {"{a: {below: 1, b: 2}}", "but must be a number, or {below: NUMBER}"},
        {"{episode_reward_mean: 1, episode_return_mean: 2}", "are the same setting"},
    };
    for (size_t index = 0; index < LOPE_COUNT(cases); index++)
        assert_contains(REFUSAL(.text = HEAD, .stop = cases[index][0]), cases[index][1]);
    char many[1024] = "";
    for (int count = 0; count <= LOPE_MAX_STOPS; count++) {
        if (count == LOPE_MAX_STOPS)
            assert_int_equal(LOAD(.text = HEAD, .stop = many)->stop_count, count);
        lope_format(many + strlen(many), 16, "m%d: 1\n", count);
    }
    assert_contains(REFUSAL(.text = HEAD, .stop = many), "at most 32 metrics");
}

static void later_problems_find_their_line(void **state) {
    (void)state;
    const lope_experiment *experiment =
        LOAD(.text = "run: PPO\nconfig:\n  env: e\nstop:\n  a: 1\n  b.c: 2\n",
             SETTINGS("checkpoint_score_attr=x"));
    const char *cases[][2] = {
        {"env", "a.yaml:3: config.env: wrong"},
        {experiment->stops[1].key, "a.yaml:6: stop.b.c: wrong"},
        {"checkpoint.score_attribute",
         "--set checkpoint_score_attr=x: checkpoint_score_attr: wrong"},
        {"metric", "metric: wrong"},
    };
    for (size_t index = 0; index < LOPE_COUNT(cases); index++) {
        lope_error error = {LOPE_DEVICE, "wrong"};
        assert_int_equal(lope_experiment_blame(experiment, cases[index][0], &error), LOPE_DEVICE);
        assert_string_equal(error.message, cases[index][1]);
    }
}

static const lope_config *configured(const char *config) {
    return &LOAD(.text = HEAD, .config = config)->training.config;
}

static void sizes_follow_from_each_other(void **state) {
    (void)state;
    const lope_config *usual = configured("{}");
    assert_int_equal(configured("{num_env_runners: 3}")->copies, (usual->copies + 2) / 3 * 3);
    assert_int_equal(configured("{num_env_runners: 5000}")->copies, 5000);

    const lope_config *c = configured("{num_envs_per_env_runner: 3, train_batch_size: 10}");
    assert_true(c->steps_per_copy == 4 && c->train_batch_size == 10 && c->minibatch_size == 12);
    c = configured("{num_envs_per_env_runner: 3, rollout_fragment_length: 2}");
    assert_true(c->steps_per_copy == 2 && c->train_batch_size == 6 && c->minibatch_size == 6);
    c = configured(
        "{num_envs_per_env_runner: 3, rollout_fragment_length: 3, train_batch_size: 10}");
    assert_int_equal(c->steps_per_copy, 6);
    c = configured("{num_envs_per_env_runner: 8192, rollout_fragment_length: 8192}");
    assert_true(c->train_batch_size == 1 << 26 && c->minibatch_size == usual->minibatch_size);

    assert_contains(
        REFUSAL(.text = CONFIG "  sgd_minibatch_size: 13\n  train_batch_size: 10\n"
                               "  num_envs_per_env_runner: 3\n"),
        "a.yaml:4: config.sgd_minibatch_size is 13, but must be at most the batch's 12");
    assert_contains(REFUSAL(.text = CONFIG "  num_envs_per_env_runner: 8192\n",
                            SETTINGS("config.rollout_fragment_length=8193")),
                    "--set config.rollout_fragment_length=8193: config.rollout_fragment_length is "
                    "8193, which makes a batch of 8192 environment copies x 8193 steps");
    assert_contains(REFUSAL(.text = HEAD, .config = "{num_workers: 65536, num_envs_per_worker: "
                                                    "67108864, rollout_fragment_length: 67108864}"),
                    "a batch may have at most 67108864 steps");
}

static void resuming_with_a_change_equals_starting_with_it(void **state) {
    (void)state;
    static const char *const starts[] = {"{}", "{train_batch_size: 32}", "{num_workers: 2}",
                                         "{rollout_fragment_length: 3}",
                                         "{minibatch_size: 2, num_envs_per_worker: 5}"};
    static const char *const changes[] = {"config.num_env_runners=4",
                                          "config.num_envs_per_env_runner=2",
                                          "config.train_batch_size=16",
                                          "config.train_batch_size=99999",
                                          "config.minibatch_size=4",
                                          "config.rollout_fragment_length=7",
                                          "config.num_gpus=1",
                                          "config.rollout_fragment_length=auto",
                                          "config.lr_schedule=[[0, 1.5]]"};
    for (size_t start = 0; start < LOPE_COUNT(starts); start++) {
        const lope_experiment *stored = LOAD(.text = HEAD, .config = starts[start]);
        assert_true(json_equal(RESUME(stored, 0)->document, stored->document));
        for (size_t change = 0; change < LOPE_COUNT(changes); change++) {
            const lope_experiment *fresh =
                LOAD(.text = HEAD, .config = starts[start], SETTINGS(changes[change]));
            assert_true(
                json_equal(RESUME(stored, SETTINGS(changes[change]))->document, fresh->document));
        }
    }
}

static void stored_defaults_outlive_lopes_own(void **state) {
    (void)state;
    const char *text = CONFIG "  num_envs_per_env_runner: 7\n  minibatch_size: 5\n"
                              "  device: auto\n  num_gpus: 1\n"
                              "derived: {config.num_envs_per_env_runner: 7,\n"
                              "  config.minibatch_size: 6, config.device: auto}\n";
    const lope_config *config =
        &LOAD(.text = text, SETTINGS("config.train_batch_size=700"))->training.config;
    assert_int_equal(config->copies, 7);
    // These two were edited in the stored file, which makes them the user's own.
    assert_int_equal(config->minibatch_size, 5);
    assert_int_equal(config->hardware.kind, LOPE_DEVICE_ANY_GPU);
}

static void assert_device(const lope_experiment *experiment, lope_device_kind kind,
                          const char *asked_by) {
    const lope_experiment *both[] = {experiment, RESUME(experiment, 0)};
    for (size_t index = 0; index < LOPE_COUNT(both); index++) {
        assert_int_equal(both[index]->training.config.hardware.kind, kind);
        assert_string_equal(both[index]->training.config.hardware.asked_by, asked_by);
    }
}

static void the_first_device_setting_decides(void **state) {
    (void)state;
    assert_device(LOAD(.text = HEAD), LOPE_DEVICE_AUTO, "device: auto");
    assert_device(LOAD(.text = CONFIG "  num_gpus: 1"), LOPE_DEVICE_ANY_GPU, "num_gpus: 1");
    assert_device(LOAD(.text = CONFIG "  num_gpus: 1\n  num_gpus_per_learner: 0"), LOPE_DEVICE_CPU,
                  "num_gpus_per_learner: 0");
    assert_device(LOAD(.text = CONFIG "  num_gpus: 1\n  device: auto"), LOPE_DEVICE_AUTO,
                  "device: auto");
    assert_device(LOAD(.text = HEAD, .device = "cpu", SETTINGS("config.device=cuda")),
                  LOPE_DEVICE_CPU, "device: cpu");

    const lope_experiment *cuda =
        LOAD(.text = CONFIG "  device: cuda:GPU-0a1b", SETTINGS("config.num_gpus=0"));
    assert_contains(warnings(), "config.num_gpus has no effect. \"device: cuda:GPU-0a1b\" takes");
    assert_device(cuda, LOPE_DEVICE_CUDA, "device: cuda:GPU-0a1b");
    assert_string_equal(cuda->training.config.hardware.selector, "GPU-0a1b");

    const lope_experiment *half = LOAD(.text = CONFIG "  num_gpus_per_learner: 0.5");
    assert_device(half, LOPE_DEVICE_ANY_GPU, "num_gpus_per_learner: 0.5");
    assert_device(RESUME(cuda, SETTINGS("config.num_gpus=0")), LOPE_DEVICE_CPU, "num_gpus: 0");
    assert_device(RESUME(half, SETTINGS("config.num_gpus=0")), LOPE_DEVICE_CPU, "num_gpus: 0");
    assert_device(RESUME(half, .device = "cpu"), LOPE_DEVICE_CPU, "device: cpu");
}

static void changes_are_listed(void **state) {
    (void)state;
    const lope_experiment *before =
        LOAD(.text = CONFIG "  gamma: 0.9\n  lambda: 1\n  env_config: {a: x}\nstop: {b: 1}");
    json_t *changes = lope_experiment_changes(
        before, RESUME(before, .stop = "{c: {below: 2}}",
                       SETTINGS("config.gamma=0.99", "config.lambda_=1.0", "config.device=auto",
                                "config.env_config.a=y")));
    char *text = lope_json_text(changes, JSON_COMPACT);
    assert_string_equal(text,
                        "[{\"key\":\"stop.b\",\"from\":\"1\",\"to\":\"unset\"},"
                        "{\"key\":\"stop.c\",\"from\":\"unset\",\"to\":\"{\\\"below\\\": 2}\"},"
                        "{\"key\":\"config.env_config.a\",\"from\":\"x\",\"to\":\"y\"},"
                        "{\"key\":\"config.gamma\",\"from\":\"0.9\",\"to\":\"0.99\"}]");
    free(text);
    json_decref(changes);
}

static void a_checkpoints_training_has_no_hardware(void **state) {
    (void)state;
    const lope_training *original =
        &LOAD(.text = CONFIG "  num_gpus: 1\n  threads: 2\n  precision: tf32\n  gamma: 0.5\n"
                             "  train_batch_size: 33\n  env_config: {device: robot}\nseed: 3")
             ->training;
    json_t *portable = lope_training_portable_json(original);
    assert_int_equal(json_object_size(portable), 5);
    static const char *const keys[] = {"device",   "threads",      "precision",
                                       "num_gpus", "num_learners", "num_gpus_per_learner"};
    for (size_t index = 0; index < LOPE_COUNT(keys); index++) {
        assert_null(json_object_get(json_object_get(portable, "config"), keys[index]));
        assert_non_null(json_object_get(original->options, keys[index]));
    }

    lope_training training, refused;
    lope_error error;
    assert_int_equal(lope_training_from_json(portable, "state", &training, &error), LOPE_OK);
    json_object_set_new(json_object_get(portable, "config"), "gamma", json_real(1.5));
    assert_int_equal(lope_training_from_json(portable, "state", &refused, &error), LOPE_INVALID);
    assert_contains(error.message, "state: config.gamma is 1.5, but");
    assert_int_equal(lope_training_from_json(NULL, "state", &refused, &error), LOPE_INVALID);
    json_decref(portable);

    assert_string_equal(training.env, "CartPole-v1");
    assert_string_equal(json_string_value(json_object_get(training.env_config, "device")), "robot");
    assert_true(training.seed == 3 && training.config.gamma == 0.5);
    assert_int_equal(training.config.minibatch_size, original->config.minibatch_size);
    assert_int_equal(training.config.hardware.kind, LOPE_DEVICE_AUTO);
    lope_training_release(&training);
}

static long allocations_left, allocations_held;

// Fails once.
static void *scarce_malloc(size_t size) {
    if (allocations_left-- == 0)
        return NULL;
    allocations_held++;
    return malloc(size);
}

static void counted_free(void *block) {
    allocations_held -= block != NULL;
    free(block);
}

static void any_allocation_may_fail(void **state) {
    (void)state;
    static const char text[] =
        "a:\n  run: DDPG\n  stop: {b: {below: 1}}\n  checkpoint_score_attr: min-c\n  config:\n"
        "    env_config: &d {gamma: 0.5}\n    <<: *d\n    lr: [[0, 1], [2, 0]]\n"
        "    actor_hiddens: [3]\n    log_level: INFO\n    model: {dim: 42}\n    num_gpus: 2\n";
    lope_sources sources = {.text = text,
                            .size = sizeof text - 1,
                            .env = "ALE/Pong-v5",
                            .config = "{\"env_config\": {\"f\": [{}]}}",
                            SETTINGS("config.num_gpus=0")};
    const json_t *expected = load(sources)->document;
    long failures = 0;
    for (long allowed = 0; allocations_left <= 0; allowed++) {
        allocations_left = allowed;
        json_set_alloc_funcs(scarce_malloc, counted_free);
        lope_experiment experiment;
        lope_error error;
        lope_status status = lope_experiment_load(&sources, NULL, &experiment, &error);
        bool is_right = status == LOPE_OK ? json_equal(experiment.document, expected)
                                          : status == LOPE_MEMORY && error.status == status;
        lope_experiment_release(&experiment);
        json_set_alloc_funcs(malloc, free);
        if (!is_right || allocations_held != 0)
            fail_msg("allocation %ld: status %d, %ld leaked", allowed, status, allocations_held);
        failures += status != LOPE_OK;
    }
    assert_true(failures > 100);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(later_sources_win),
        TEST(a_mistake_names_its_flag),
        TEST(stops_are_read),
        TEST(bad_stops_are_refused),
        TEST(later_problems_find_their_line),
        TEST(sizes_follow_from_each_other),
        TEST(resuming_with_a_change_equals_starting_with_it),
        TEST(stored_defaults_outlive_lopes_own),
        TEST(the_first_device_setting_decides),
        TEST(changes_are_listed),
        TEST(a_checkpoints_training_has_no_hardware),
        TEST(any_allocation_may_fail),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
