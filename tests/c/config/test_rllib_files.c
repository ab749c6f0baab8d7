// RLlib's experiment files, and its defaults.
#include "support.h"

#include "config/draft.h"
#include "config/listing.h"

#include <math.h>

#define NAMED(run, config) "mine: {run: " run ", env: Pendulum-v1, config: {" config "}}"
#define SEVERAL "a: {run: PPO, env: x}\nb: {run: DQN, env: y, defaults: lope}\n"

static const lope_config *config_of(const lope_experiment *experiment) {
    return &experiment->training.config;
}

// From the AlgorithmConfig classes of Ray 2.54, and the DEFAULT_CONFIG dicts of 1.13.
static void the_defaults_are_rllibs(void **state) {
    static const char shared[] =
        "{\"gamma\": 0.99, \"num_envs_per_env_runner\": 1, \"observation_filter\": \"NoFilter\","
        " \"batch_mode\": \"truncate_episodes\"}";
    static const char *const cases[][2] = {
        {"PPO",
         "{lr: 5e-5, train_batch_size: 4000, minibatch_size: 128, num_epochs: 30, "
         "num_env_runners: 2, rollout_fragment_length: auto, grad_clip: null, "
         "vf_loss_coeff: 1, entropy_coeff: 0, clip_param: 0.3, lambda: 1, use_kl_loss: true, "
         "kl_coeff: 0.2, kl_target: 0.01, vf_clip_param: 10, normalize_rewards: false, "
         "normalize_actions: true, adam_epsilon: 1e-8, min_sample_timesteps_per_iteration: 0, "
         "evaluation_config.explore: true, model.vf_share_layers: false, "
         "model.free_log_std: false, model.fcnet_hiddens: [256, 256], "
         "model.fcnet_activation: tanh}"},
        {"A2C", "{lr: 1e-4, train_batch_size: 200, rollout_fragment_length: 20, grad_clip: 40, "
                "num_env_runners: 2, lambda: 1, vf_loss_coeff: 0.5, entropy_coeff: 0.01, "
                "normalize_advantages: false, model.vf_share_layers: true}"},
        {"A3C", "{lr: 1e-4, rollout_fragment_length: 10, grad_clip: 40, num_env_runners: 2, "
                "lambda: 1, vf_loss_coeff: 0.5, entropy_coeff: 0.01}"},
        {"IMPALA", "{lr: 5e-4, train_batch_size: 500, minibatch_size: null, num_epochs: 1, "
                   "num_env_runners: 2, rollout_fragment_length: 50, grad_clip: 40, "
                   "vf_loss_coeff: 0.5, entropy_coeff: 0.01, vtrace_clip_rho_threshold: 1, "
                   "vtrace_clip_pg_rho_threshold: 1, normalize_advantages: false}"},
        {"APPO", "{lr: 5e-4, train_batch_size: 500, num_epochs: 1, rollout_fragment_length: 50, "
                 "grad_clip: 40, entropy_coeff: 0.01, clip_param: 0.4, lambda: 1, vtrace: true, "
                 "use_kl_loss: false, kl_coeff: 1, target_network_update_freq: 2, tau: 1}"},
        {"DQN", "{lr: 5e-4, train_batch_size: 32, num_env_runners: 0, grad_clip: 40, tau: 1, "
                "rollout_fragment_length: auto, target_network_update_freq: 500, n_step: 1, "
                "replay_buffer_config: {type: PrioritizedEpisodeReplayBuffer, capacity: 50000, "
                "alpha: 0.6, beta: 0.4, prioritized_replay_eps: 1e-6}, double_q: true, "
                "num_steps_sampled_before_learning_starts: 1000, dueling: true, "
                "td_error_loss_fn: huber, epsilon: [[0, 1], [10000, 0.05]], "
                "evaluation_config.explore: false, model.fcnet_activation: tanh, "
                "model.post_fcnet_hiddens: [256], min_sample_timesteps_per_iteration: 1000}"},
        {"SAC", "{actor_lr: 3e-5, critic_lr: 3e-4, alpha_lr: 3e-4, train_batch_size: 256, "
                "num_env_runners: 0, grad_clip: null, target_network_update_freq: 0, tau: 0.005, "
                "replay_buffer_config.type: PrioritizedEpisodeReplayBuffer, n_step: 1, "
                "replay_buffer_config.capacity: 1000000, twin_q: true, initial_alpha: 1, "
                "num_steps_sampled_before_learning_starts: 1500, model.fcnet_activation: relu, "
                "model.fcnet_hiddens: [256, 256], exploration_config.random_timesteps: 0}"},
        {"TD3", "{actor_lr: 1e-3, critic_lr: 1e-3, train_batch_size: 100, tau: 0.005, n_step: 1, "
                "twin_q: true, policy_delay: 2, model.fcnet_hiddens: [400, 300], "
                "replay_buffer_config.type: EpisodeReplayBuffer, td_error_loss_fn: mse, "
                "replay_buffer_config.capacity: 1000000, exploration_config.stddev: 0.1, "
                "num_steps_sampled_before_learning_starts: 10000, "
                "exploration_config.random_timesteps: 10000, exploration_config.ou_sigma: null}"},
        {"DDPG", "{actor_lr: 1e-3, critic_lr: 1e-3, train_batch_size: 256, tau: 0.002, n_step: 1, "
                 "twin_q: false, model.fcnet_hiddens: [400, 300], model.fcnet_activation: relu, "
                 "replay_buffer_config.type: PrioritizedEpisodeReplayBuffer, "
                 "replay_buffer_config.capacity: 50000, rollout_fragment_length: 1, "
                 "num_steps_sampled_before_learning_starts: 1500}"},
    };
    for (size_t index = 0; index < LOPE_COUNT(cases); index++) {
        const lope_experiment *experiment =
            LOAD(.run = cases[index][0], .env = "x", SETTINGS("defaults=rllib"));
        assert_string_equal(warnings(), "");
        const char *const texts[] = {shared, cases[index][1]};
        for (size_t part = 0; part < LOPE_COUNT(texts); part++) {
            lope_document expected = {.name = "expected"};
            assert_int_equal(
                lope_document_parse(&expected, texts[part], strlen(texts[part]), &(lope_error){0}),
                LOPE_OK);
            const char *path = NULL;
            json_t *value = NULL;
            json_object_foreach(expected.root.value, path, value) {
                if (!json_equal(lope_tree_get(experiment->training.options, path), value))
                    fail_msg("%s has another %s", cases[index][0], path);
            }
            lope_node_release(&expected.root);
        }
        release_loaded(state);
    }
}

static void only_a_named_experiment_has_them_unasked(void **state) {
    (void)state;
    assert_setting(LOAD(.text = NAMED("PPO", "")), "defaults", "\"rllib\"");
    assert_contains(notes(), "a.yaml:1: whatever is not given has RLlib's defaults for PPO, since");
    assert_setting(LOAD(.text = HEAD), "config.num_epochs", "5");
    assert_string_equal(notes(), "");
    assert_setting(LOAD(.text = HEAD "defaults: rllib"), "config.num_epochs", "30");
    assert_string_equal(notes(), "a.yaml:3: whatever is not given has RLlib's defaults for PPO\n");
    assert_setting(LOAD(.text = CONFIG "  defaults: RLlib"), "config.num_epochs", "30");
    assert_setting(LOAD(.text = NAMED("PPO", ""), SETTINGS("defaults=lope")), "config.num_epochs",
                   "5");
    assert_setting(LOAD(.text = NAMED("PPO", "defaults: lope")), "config.num_epochs", "5");
    assert_string_equal(notes(), "");
    assert_contains(REFUSAL(.text = HEAD "defaults: sb3"), "must be lope or rllib");
    assert_null(json_object_get(LOAD(.text = "mine: {command: [x]}")->document, "defaults"));
}

static void they_are_stored_and_cannot_change(void **state) {
    (void)state;
    const lope_experiment *first = LOAD(.text = NAMED("PPO", ""));
    assert_json(json_object_get(first->training.document, "defaults"), "\"rllib\"");
    // What is derived afresh follows RLlib's defaults too.
    const lope_experiment *later =
        RESUME(first, SETTINGS("config.num_workers=4", "config.rollout_fragment_length=10"));
    assert_int_equal(config_of(later)->copies, 4);
    assert_int_equal(config_of(later)->steps_per_copy, 1000);
    assert_int_equal(config_of(later)->minibatch_size, 128);
    assert_contains(REFUSAL(.json = first->document, .stored = true, SETTINGS("defaults=lope")),
                    "defaults cannot change");
    assert_contains(REFUSAL(.text = HEAD, .stored = true, SETTINGS("defaults=rllib")),
                    "defaults cannot change");
    const lope_experiment *tuned = LOAD(.text = NAMED("A2C", "num_workers: {grid_search: [1, 5]}"));
    const lope_config *trial =
        config_of(trial_of(tuned, 1, "{\"config\": {\"num_env_runners\": 5}}", NULL, 0));
    assert_int_equal(trial->copies, 5);
    assert_int_equal(trial->steps_per_copy, 40);
}

static void a_network_of_ones_own_replaces_their_layers(void **state) {
    (void)state;
    const lope_experiment *own = LOAD(.text = NAMED("DQN", "model: {layers: [8]}"));
    assert_int_equal(config_of(RESUME(own, 0))->model.post_fcnet_hiddens.count, 0);
    assert_false(config_of(LOAD(.text = NAMED("PPO", "")))->model.has_own_widths);
}

static void ddpg_explores_as_rllibs(void **state) {
    (void)state;
    const lope_exploration_config *usual = &config_of(LOAD(.text = NAMED("DDPG", "")))->exploration;
    double settled = 2 * 0.1 * 0.2 / sqrt(1 - 0.85 * 0.85);
    assert_true(usual->ou_theta == 0.15);
    assert_true(fabs(lope_schedule_value(&usual->stddev, 1000) - settled) < 1e-12);
    assert_true(fabs(lope_schedule_value(&usual->stddev, 11000) - 0.02 * settled) < 1e-12);
    const lope_exploration_config *white =
        &config_of(
             LOAD(.text = NAMED("DDPG", "exploration_config: {type: GaussianNoise, stddev: 0.3}")))
             ->exploration;
    assert_true(white->ou_theta == 1 && lope_schedule_value(&white->stddev, 0) == 0.3);
}

static void one_of_several_is_chosen_by_name(void **state) {
    (void)state;
    json_t *names = NULL;
    lope_sources sources = {.text = SEVERAL, .size = strlen(SEVERAL)};
    assert_int_equal(lope_experiment_names(&sources, &names, &(lope_error){0}), LOPE_OK);
    assert_json(names, "[\"a\", \"b\"]");
    json_decref(names);
    const lope_experiment *second = LOAD(.text = SEVERAL, .chosen = "b");
    assert_string_equal(second->name, "b");
    assert_setting(second, "config.n_step", "5");
    assert_contains(REFUSAL(.text = SEVERAL, .chosen = "c"),
                    "no experiment is named c; there are a, b");
    assert_contains(REFUSAL(.text = SEVERAL), "has 2 experiments");
    assert_contains(REFUSAL(.text = "a: {run: PPO}\nenv: x"),
                    ":2: env stands beside the experiment a");
    assert_contains(REFUSAL(.text = "a: {env: x, config: {}}"), "the key run is missing");
    assert_string_equal(LOAD(.text = "a: {env: x, config: {}}", .run = "SAC")->name, "a");
}

static void the_grids_multiply(void **state) {
    (void)state;
    const lope_experiment *sweep =
        LOAD(.text = "sweep:\n  run: PPO\n  num_samples: 2\n  env:\n"
                     "    grid_search:\n      - a  # one\n      - b\n"
                     "  config:\n    lr: {grid_search: [1e-3, .0003, 1e-5]}\n");
    assert_int_equal(sweep->tuning.trial_count, 12);
}

static void gpus_are_counted_as_in_rllib(void **state) {
    (void)state;
    assert_int_equal(
        config_of(LOAD(.text = NAMED("PPO", "num_gpus: 2, _fake_gpus: true")))->hardware.kind,
        LOPE_DEVICE_CPU);
    assert_string_equal(warnings(),
                        "a.yaml:1: config.num_gpus has no effect. _fake_gpus asks for the CPU.\n");
    assert_int_equal(config_of(LOAD(.text = NAMED("PPO", "num_gpus: 2")))->hardware.kind,
                     LOPE_DEVICE_ANY_GPU);
    assert_int_equal(
        config_of(LOAD(.text = NAMED("PPO", "_fake_gpus: true"), .config = "{num_gpus: 1}"))
            ->hardware.kind,
        LOPE_DEVICE_ANY_GPU);
}

static void a_schedule_prevails_in_either_order(void **state) {
    (void)state;
    assert_setting(LOAD(.text = NAMED("PPO", "lr: 1, lr_schedule: [[0, 2]]")), "config.lr",
                   "[[0, 2]]");
    assert_setting(LOAD(.text = NAMED("PPO", "lr_schedule: [[0, 2]], lr: 1")), "config.lr",
                   "[[0, 2]]");
    assert_setting(LOAD(.text = NAMED("PPO", "lr: 1, lr_schedule: null")), "config.lr", "1");
    assert_setting(LOAD(.text = NAMED("PPO", "lr_schedule: [[0, 2]]"), .config = "{lr: 1}"),
                   "config.lr", "1");
}

static void a_flag_amends_the_actor_or_the_critics(void **state) {
    (void)state;
    static const char file[] = NAMED("TD3", "actor_hiddens: [3], critic_hiddens: [5]");
    assert_setting(LOAD(.text = file, .config = "{actor_hiddens: [5]}"),
                   "config.model.fcnet_hiddens", "[5]");
    const lope_experiment *both = LOAD(.text = file, SETTINGS("config.model.fcnet_hiddens=[9]"));
    assert_setting(both, "config.model.fcnet_hiddens", "[9]");
    assert_setting(both, "config.model.layers", "null");
    assert_contains(REFUSAL(.text = NAMED("TD3", "actor_hiddens: [0]")),
                    "config.actor_hiddens is [0]");
    assert_contains(REFUSAL(.text = NAMED("TD3", "actor_hiddens: {grid_search: [[1], [2]]}")),
                    "tune config.model.fcnet_hiddens");
}

static void a_key_in_two_sources_is_reported_once(void **state) {
    (void)state;
    LOAD(.text = NAMED("PPO", "log_level: INFO, monitor: true"), .config = "{log_level: DEBUG}");
    assert_string_equal(
        warnings(),
        "--config: config.log_level, config.monitor have no effect. lope has no such machinery.\n");
}

static void an_absent_algorithm_names_the_nearest(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"APEX", "DQN"},        {"CQL", "SAC"},          {"MAML", "PPO"},
        {"MBMPO", "PPO"},       {"APEX_DDPG", "DDPG"},   {"ARS", "PPO"},
        {"DDPPO", "PPO"},       {"ES", "PPO"},           {"PG", "A2C"},
        {"R2D2", "DQN"},        {"SimpleQ", "DQN"},      {"BC", "A2C"},
        {"DREAMER", "SAC"},     {"MARWIL", "A2C"},       {"AlphaStar", "APPO"},
        {"BanditLinTS", "DQN"}, {"BanditLinUCB", "DQN"}, {"QMIX", "DQN"},
        {"RNNSAC", "SAC"},      {"SlateQ", "DQN"},       {"contrib/MADDPG", "DDPG"},
        {"dreamerv3", "SAC"}};
    for (size_t index = 0; index < LOPE_COUNT(cases); index++) {
        char file[128], expected[128];
        lope_format(file, sizeof file, "a:\n  run: %s\n  env: x\n  config: {inner_lr: 1}",
                    cases[index][0]);
        lope_format(expected, sizeof expected,
                    "a.yaml:2: lope has no %s; the nearest algorithm is %s", cases[index][0],
                    cases[index][1]);
        assert_contains(REFUSAL(.text = file), expected);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {TEST(the_defaults_are_rllibs),
                                       TEST(only_a_named_experiment_has_them_unasked),
                                       TEST(they_are_stored_and_cannot_change),
                                       TEST(a_network_of_ones_own_replaces_their_layers),
                                       TEST(ddpg_explores_as_rllibs),
                                       TEST(one_of_several_is_chosen_by_name),
                                       TEST(the_grids_multiply),
                                       TEST(gpus_are_counted_as_in_rllib),
                                       TEST(a_schedule_prevails_in_either_order),
                                       TEST(a_flag_amends_the_actor_or_the_critics),
                                       TEST(a_key_in_two_sources_is_reported_once),
                                       TEST(an_absent_algorithm_names_the_nearest)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
