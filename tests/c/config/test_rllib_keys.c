// The fate of each key that RLlib's example files of December 2021 use most.
#include "support.h"

#undef CONFIG // declarations.h has another
#include "config/declarations.h"
#include "config/draft.h"
#include "config/listing.h"

#include <stdio.h>

enum {
    ALL_NINE = STOCHASTIC | REPLAY
};

typedef struct fate {
    const char *key, *value; // the key is a path from the top of the experiment
    unsigned of;             // the algorithms that had the key in RLlib
    // One of these three. A translation is the JSON that is found at `path`, or else at `key`.
    const char *becomes, *is_idle, *is_refused;
    const char *path;
    const char *beside; // other lines of the experiment, which may name another environment
} fate;

#define MODEL "config.model."
#define EXPLORING "config.exploration_config."
#define BUFFER "config.replay_buffer_config."
#define ALREADY "behaves that way already"
#define ON(env) "  env: " env "\n"

// clang-format off
static const fate fates[] = {
    {"env", "Acrobot-v1", ALL_NINE, .becomes = "\"Acrobot-v1\"", .beside = ""},
    {"env", "{grid_search: [a, b]}", ALL_NINE, .becomes = "{\"grid_search\": [\"a\", \"b\"]}", .beside = ""},
    {"config.env", "Acrobot-v1", ALL_NINE, .becomes = "\"Acrobot-v1\"", .path = "env", .beside = ""},
    {"config.env", "Acrobot-v1", ALL_NINE, .is_idle = "env takes precedence"},
    {"num_samples", "3", ALL_NINE, .becomes = "3"},
    {"pass_criteria", "{episode_reward_mean: 18}", ALL_NINE, .is_idle = "test runner"},
    {"time_budget_s", "90", ALL_NINE, .becomes = "90"},
    {"resources_per_trial", "{cpu: 2}", ALL_NINE, .becomes = "2", .path = "resources_per_trial.cpu"},
    {"local_dir", "~/ray_results", ALL_NINE, .becomes = "\"~/ray_results\"", .path = "storage_path"},
    {"local_dir", "s3://bucket", ALL_NINE, .is_refused = "a folder on this machine"},
    {"checkpoint_freq", "7", ALL_NINE, .becomes = "7", .path = "checkpoint.frequency"},
    {"checkpoint_at_end", "False", ALL_NINE, .becomes = "false", .path = "checkpoint.at_end"},
    {"keep_checkpoints_num", "4", ALL_NINE, .becomes = "4", .path = "checkpoint.num_to_keep"},
    {"checkpoint_score_attr", "min-loss", ALL_NINE, .becomes = "\"min\"", .path = "checkpoint.score_order"},
    {"checkpoint_config.checkpoint_frequency", "7", ALL_NINE, .becomes = "7", .path = "checkpoint.frequency"},
    {"export_formats", "[model]", ALL_NINE, .is_idle = "lope export"},
    {"max_failures", "2", ALL_NINE, .becomes = "2"},
    {"restore", "some/checkpoint", ALL_NINE, .becomes = "\"some/checkpoint\""},
    {"sync_config", "{upload_dir: somewhere}", ALL_NINE, .is_idle = "Results stay"},
    {"log_to_file", "True", ALL_NINE, .is_idle = "writes its logs"},
    {"stop.episode_reward_mean", "150", ALL_NINE, .becomes = "150"},
    {"stop.timesteps_total", "1e5", ALL_NINE, .becomes = "100000"},
    {"stop.training_iteration", "400", ALL_NINE, .becomes = "400"},
    {"stop.time_total_s", "600", ALL_NINE, .becomes = "600"},
    {"stop.evaluation/episode_reward_mean", "-700", ALL_NINE, .becomes = "-700"},

    {"config.framework", "tf", ALL_NINE, .is_idle = "own engine"},
    {"config.framework", "{grid_search: [tf, torch]}", ALL_NINE, .is_idle = "makes no trials"},
    {"config.num_workers", "3", ALL_NINE, .becomes = "3", .path = "config.num_env_runners"},
    {"config.num_envs_per_worker", "5", ALL_NINE, .becomes = "5", .path = "config.num_envs_per_env_runner"},
    {"config.num_envs_per_worker", "{grid_search: [1, 5]}", ALL_NINE, .becomes = "{\"grid_search\": [1, 5]}", .path = "config.num_envs_per_env_runner"},
    {"config.num_gpus", "0.2", ALL_NINE, .becomes = "0.2"},
    {"config.num_gpus", "2", ALL_NINE, .is_idle = "A learner uses one GPU"},
    {"config.num_gpus_per_worker", "0", ALL_NINE, .is_idle = "Sampling uses"},
    {"config._fake_gpus", "True", ALL_NINE, .is_idle = "no such machinery"},
    {"config.train_batch_size", "1000", ALL_NINE & ~A3C, .becomes = "1000"},
    {"config.train_batch_size", "1000", A3C, .is_idle = "one runner's rollout"},
    {"config.rollout_fragment_length", "25", ALL_NINE, .becomes = "25"},
    {"config.batch_mode", "complete_episodes", ALL_NINE, .becomes = "\"complete_episodes\""},
    {"config.timesteps_per_iteration", "600", ALL_NINE, .becomes = "600", .path = "config.min_sample_timesteps_per_iteration"},
    {"config.metrics_smoothing_episodes", "5", ALL_NINE, .becomes = "5", .path = "config.metrics_num_episodes_for_smoothing"},
    {"config.observation_filter", "MeanStdFilter", ALL_NINE, .becomes = "\"MeanStdFilter\""},
    {"config.env_config", "{g: 9.5}", ALL_NINE, .becomes = "{\"g\": 9.5}"},
    {"config.horizon", "150", ALL_NINE, .becomes = "150"},
    {"config.no_done_at_end", "True", ALL_NINE, .is_idle = ALREADY},
    {"config.no_done_at_end", "False", ALL_NINE, .is_idle = ALREADY, .beside = ON("Hopper-v2")},
    {"config.no_done_at_end", "True", ALL_NINE, .is_refused = "follows a termination", .beside = ON("{grid_search: [Pendulum-v1, Hopper-v2]}")},
    {"config.soft_horizon", "True", ALL_NINE, .is_idle = ALREADY, .beside = ON("Pendulum-v1") "  config.horizon: 200\n"},
    {"config.soft_horizon", "True", ALL_NINE, .is_refused = "resets the environment", .beside = ON("Pendulum-v1") "  config.horizon: 199\n"},
    {"config.soft_horizon", "True", ALL_NINE, .is_idle = ALREADY, .beside = ON("mine:Env")},
    {"config.clip_rewards", "True", ALL_NINE, .becomes = "true"},
    {"config.clip_rewards", "1.5", ALL_NINE, .becomes = "1.5"},
    {"config.clip_actions", "True", ALL_NINE, .is_idle = ALREADY},
    {"config.clip_actions", "False", ALL_NINE, .is_idle = "always clips"},
    {"config.input", "sampler", ALL_NINE, .is_idle = ALREADY},
    {"config.input", "[some.json]", ALL_NINE, .is_refused = "offline data"},
    {"config.evaluation_interval", "5", ALL_NINE, .becomes = "5"},
    {"config.evaluation_num_episodes", "7", ALL_NINE, .becomes = "7", .path = "config.evaluation_duration"},
    {"config.evaluation_config.explore", "False", STOCHASTIC | SAC, .becomes = "false"},
    {"config.evaluation_config.explore", "True", DQN | DETERMINISTIC, .becomes = "true"},
    {"config.evaluation_config.input", "sampler", ALL_NINE, .is_idle = ALREADY},
    {"config.evaluation_config.input", "some.json", ALL_NINE, .is_refused = "offline data"},
    {"config.evaluation_config.horizon", "5", ALL_NINE, .is_refused = "has the settings of training"},

    {"config.gamma", "0.95", ALL_NINE, .becomes = "0.95"},
    {"config.lr", ".0002", STOCHASTIC | DQN, .becomes = "0.0002"},
    {"config.lr", ".0002", CRITICS, .is_idle = "its own rate"},
    {"config.lr", ".0002", STOCHASTIC | DQN, .is_idle = "config.lr_schedule takes precedence", .beside = ON("x") "  config.lr_schedule: [[0, 1], [9, 0]]\n"},
    {"config.lr_schedule", "[[0, 0.0007], [20000000, 0.000000000001],]", STOCHASTIC | DQN, .becomes = "[[0, 0.0007], [20000000, 1e-12]]", .path = "config.lr"},
    {"config.lambda", "0.1", PPO | A2C | A3C | APPO, .becomes = "0.1"},
    {"config.num_sgd_iter", "6", PPO | VTRACE, .becomes = "6", .path = "config.num_epochs"},
    {"config.num_sgd_iter", "{grid_search: [1, 4]}", PPO | VTRACE, .becomes = "{\"grid_search\": [1, 4]}", .path = "config.num_epochs"},
    {"config.sgd_minibatch_size", "64", PPO, .becomes = "64", .path = "config.minibatch_size"},
    {"config.sgd_minibatch_size", "{grid_search: [128, 512]}", PPO, .becomes = "{\"grid_search\": [128, 512]}", .path = "config.minibatch_size"},
    {"config.kl_coeff", "0.5", PPO, .becomes = "0.5"},
    {"config.kl_target", "0.04", PPO, .becomes = "0.04"},
    {"config.kl_coeff", "0.5", APPO, .is_idle = "use_kl_loss"},
    {"config.kl_target", "0.04", APPO, .is_idle = "use_kl_loss"},
    {"config.kl_coeff", "0.5", APPO, .becomes = "0.5", .beside = ON("x") "  config.use_kl_loss: True\n"},
    {"config.clip_param", "0.1", PPO | APPO, .becomes = "0.1"},
    {"config.vf_loss_coeff", "0.01", STOCHASTIC, .becomes = "0.01"},
    {"config.entropy_coeff", "0.00001", STOCHASTIC, .becomes = "0.00001"},
    {"config.vtrace", "False", APPO, .becomes = "false"},
    {"config.vtrace", "True", IMPALA, .is_idle = ALREADY},
    {"config.vtrace", "False", IMPALA, .is_refused = "APPO can do without"},
    {"config.minibatch_buffer_size", "16", VTRACE, .is_idle = "follow each other"},
    {"config.inner_adaptation_steps", "1", ALL_NINE, .is_refused = "MAML"},
    {"config.inner_lr", "0.1", ALL_NINE, .is_refused = "MAML"},
    {"config.maml_optimizer_steps", "5", ALL_NINE, .is_refused = "MAML"},

    {"config.learning_starts", "256", REPLAY, .becomes = "256", .path = "config.num_steps_sampled_before_learning_starts"},
    {"config.n_step", "3", REPLAY, .becomes = "3"},
    {"config.target_network_update_freq", "32", REPLAY, .becomes = "32"},
    {"config.tau", "0.001", CRITICS, .becomes = "0.001"},
    {"config.buffer_size", "10000", REPLAY, .becomes = "10000", .path = BUFFER "capacity"},
    {"config.prioritized_replay", "False", REPLAY, .becomes = "\"EpisodeReplayBuffer\"", .path = BUFFER "type"},
    {"config.prioritized_replay", "True", REPLAY, .becomes = "\"PrioritizedEpisodeReplayBuffer\"", .path = BUFFER "type"},
    {"config.prioritized_replay_alpha", "0.5", REPLAY, .becomes = "0.5", .path = BUFFER "alpha"},
    {"config.final_prioritized_replay_beta", "1.0", REPLAY, .is_idle = "Beta stays"},
    {"config.prioritized_replay_beta_annealing_timesteps", "2000000", REPLAY, .is_idle = "Beta stays"},
    {"config.hiddens", "[512]", DQN, .becomes = "[512]", .path = MODEL "post_fcnet_hiddens"},
    {"config.noisy", "False", DQN, .is_idle = ALREADY},
    {"config.noisy", "True", DQN, .is_refused = "no noisy layers"},
    {"config.num_atoms", "1", DQN, .is_idle = ALREADY},
    {"config.num_atoms", "51", DQN, .is_refused = "not its distribution"},
    {"config.target_entropy", "-3", SAC, .becomes = "-3"},
    {"config.optimization.actor_learning_rate", "0.005", SAC, .becomes = "0.005", .path = "config.actor_lr"},
    {"config.optimization.critic_learning_rate", "0.004", SAC, .becomes = "0.004", .path = "config.critic_lr"},
    {"config.optimization.entropy_learning_rate", "0.003", SAC, .becomes = "0.003", .path = "config.alpha_lr"},
    {"config.Q_model", "{fcnet_hiddens: [7]}", SAC, .becomes = "[{\"dense\": 7, \"activation\": \"relu\"}]", .path = MODEL "layers.value"},
    {"config.policy_model", "{fcnet_hiddens: [7], fcnet_activation: tanh}", SAC, .becomes = "[{\"dense\": 7, \"activation\": \"tanh\"}]", .path = MODEL "layers.policy"},
    {"config.Q_model", "{hidden_layer_sizes: [7]}", SAC, .becomes = "[7]", .path = MODEL "fcnet_hiddens", .beside = ON("x") "  config.policy_model: {fcnet_hiddens: [7]}\n"},
    {"config.policy_model", "{custom_model: mine}", SAC, .is_refused = "built from config.model"},
    {"config.actor_hiddens", "[7]", DETERMINISTIC, .becomes = "[{\"dense\": 400, \"activation\": \"relu\"}, {\"dense\": 300, \"activation\": \"relu\"}]", .path = MODEL "layers.value"},
    {"config.critic_hiddens", "[7]", DETERMINISTIC, .becomes = "[7]", .path = MODEL "fcnet_hiddens", .beside = ON("x") "  config.actor_hiddens: [7]\n"},
    {"config.actor_lr", "0.002", DETERMINISTIC, .becomes = "0.002"},
    {"config.critic_lr", "0.003", DETERMINISTIC, .becomes = "0.003"},
    {"config.use_huber", "True", DETERMINISTIC, .becomes = "\"huber\"", .path = "config.td_error_loss_fn"},
    {"config.l2_reg", "0.000001", DETERMINISTIC, .is_idle = "no weight decay"},
    {"config.l2_reg", "0.01", DETERMINISTIC, .is_refused = "no weight decay"},

    {MODEL "fcnet_hiddens", "[32]", ALL_NINE, .becomes = "[32]"},
    {MODEL "fcnet_activation", "linear", ALL_NINE, .becomes = "\"linear\""},
    {MODEL "vf_share_layers", "True", PPO, .becomes = "true"},
    {MODEL "vf_share_layers", "False", STOCHASTIC & ~PPO, .becomes = "false"},
    {MODEL "vf_share_layers", "True", DQN, .is_idle = ALREADY},
    {MODEL "vf_share_layers", "True", CRITICS, .is_refused = "separate networks"},
    {MODEL "free_log_std", "True", STOCHASTIC | SAC, .becomes = "true"},
    {MODEL "free_log_std", "True", DQN | DETERMINISTIC, .is_refused = "no standard deviation"},
    {MODEL "use_lstm", "True", ALL_NINE, .becomes = "true"},
    {MODEL "lstm_cell_size", "64", ALL_NINE, .becomes = "64"},
    {MODEL "max_seq_len", "10", ALL_NINE, .becomes = "10"},
    {MODEL "dim", "42", ALL_NINE, .becomes = "{\"screen_size\": 42}", .path = "config.env_config", .beside = ON("PongDeterministic-v4")},
    {MODEL "dim", "42", ALL_NINE, .becomes = "{\"frameskip\": 1, \"screen_size\": 42}", .path = "config.env_config", .beside = ON("ALE/Pong-v5") "  config.env_config: {frameskip: 1}\n"},
    {MODEL "dim", "42", ALL_NINE, .is_refused = "only Atari's screens"},
    {MODEL "dim", "84", ALL_NINE, .is_idle = ALREADY},
    {MODEL "grayscale", "True", ALL_NINE, .is_idle = "always grey"},
    {MODEL "zero_mean", "False", ALL_NINE, .is_idle = "no other image is changed"},
    {MODEL "conv_activation", "tanh", ALL_NINE, .becomes = "\"tanh\""},
    {MODEL "conv_activation", "elu", ALL_NINE, .is_refused = "tanh, relu, gelu or linear"},
    {MODEL "conv_filters", "[[32, [3, 3], 2],]", ALL_NINE, .becomes = "[[32, [3, 3], 2]]"},

    {EXPLORING "epsilon_timesteps", "200000", DQN, .becomes = "200000"},
    {EXPLORING "final_epsilon", ".01", DQN, .becomes = "0.01"},
    {EXPLORING "initial_scale", "0.9", DETERMINISTIC, .becomes = "0.9"},
    {EXPLORING "final_scale", "0.5", DETERMINISTIC, .becomes = "0.5"},
    {EXPLORING "scale_timesteps", "40000", DETERMINISTIC, .becomes = "40000"},
    {EXPLORING "ou_base_scale", "0.75", DETERMINISTIC, .becomes = "0.75"},
    {EXPLORING "ou_sigma", "0.3", DETERMINISTIC, .becomes = "0.3"},
    {EXPLORING "ou_theta", "0.25", DETERMINISTIC, .becomes = "0.25"},
    {EXPLORING "random_timesteps", "5000", CRITICS, .becomes = "5000"},
    {EXPLORING "type", "GaussianNoise", DDPG, .becomes = "\"GaussianNoise\""},
    {EXPLORING "type", "OrnsteinUhlenbeckNoise", TD3, .becomes = "\"OrnsteinUhlenbeckNoise\""},
    {EXPLORING "type", "EpsilonGreedy", DQN, .is_idle = ALREADY},
    {EXPLORING "type", "SoftQ", DQN, .is_refused = "only by config.epsilon"},
    {EXPLORING "type", "ParameterNoise", DETERMINISTIC, .is_refused = "GaussianNoise or Orn"},
    {EXPLORING "type", "StochasticSampling", SAC, .is_idle = ALREADY},
    {"config.exploration_config", "{type: StochasticSampling}", STOCHASTIC, .is_idle = ALREADY},
    {"config.exploration_config", "{type: Curiosity}", STOCHASTIC, .is_refused = "only by sampling"},
    {EXPLORING "initial_stddev", "1.0", REPLAY, .is_refused = "ParameterNoise"},
    {EXPLORING "temperature", "0.5", DQN, .is_refused = "SoftQ"},
};
// clang-format on

static size_t count_of(const char *text, const char *part) {
    size_t count = 0;
    for (; (text = strstr(text, part)) != NULL; text++)
        count++;
    return count;
}

// An experiment with the key nested as a file would have it, or with no such key.
static const char *write_file(const char *run, const fate *case_of, bool has_key) {
    static char text[1024];
    FILE *file = fmemopen(text, sizeof text, "w");
    fprintf(file, "mine:\n  run: %s\n%s", run,
            case_of->beside ? case_of->beside : ON("Pendulum-v1"));
    int indent = 2;
    for (const char *at = case_of->key; has_key; at += strcspn(at, ".") + 1, indent += 2) {
        int length = (int)strcspn(at, ".");
        fprintf(file, "%*s%.*s: %s\n", indent, "", length, at, at[length] ? "" : case_of->value);
        has_key = at[length] != '\0';
    }
    assert_int_equal(fclose(file), 0);
    return text;
}

static void check_fate(const char *run, const fate *case_of) {
    const char *text = write_file(run, case_of, true);
    if (case_of->is_refused) {
        const char *message = REFUSAL(.text = text);
        assert_contains(message, case_of->key);
        assert_contains(message, case_of->is_refused);
        return;
    }
    const lope_experiment *experiment = LOAD(.text = text);
    char said[4096], mention[128];
    lope_format(said, sizeof said, "%s%s", warnings(), notes());
    lope_format(mention, sizeof mention, " %s ", case_of->key);
    if (case_of->becomes) {
        assert_setting(experiment, case_of->path ? case_of->path : case_of->key, case_of->becomes);
        assert_int_equal(count_of(said, "no effect"), 0);
    } else {
        assert_contains(said, case_of->is_idle);
        assert_int_equal(count_of(said, "no effect"), 1);
        assert_int_equal(count_of(said, mention), 1);
    }
    // What is stored loads back to the same, and is not reported a second time.
    assert_true(json_equal(RESUME(experiment, 0)->document, experiment->document));
    assert_string_equal(warnings(), "");
    assert_string_equal(notes(), "");
    if (case_of->is_idle && strcmp(case_of->key, "config.num_gpus") != 0 &&
        !lope_tree_get(experiment->document, case_of->key))
        assert_true(json_equal(LOAD(.text = write_file(run, case_of, false))->document,
                               experiment->document));
}

static char under_way[256];

static int name_failed_case(void **state) {
    if (*under_way)
        print_error("the case was %s\n", under_way);
    return release_loaded(state);
}

static void each_key_meets_its_fate(void **state) {
    lope_algorithm_info algorithm;
    for (int number = 0; lope_algorithm_info_at(number, &algorithm); number++) {
        for (size_t index = 0; index < LOPE_COUNT(fates); index++) {
            if (!lope_is_among(number, fates[index].of))
                continue;
            lope_format(under_way, sizeof under_way, "%s with %s: %s", algorithm.name,
                        fates[index].key, fates[index].value);
            check_fate(algorithm.name, &fates[index]);
            under_way[0] = '\0';
            release_loaded(state);
        }
    }
}

static bool has_fate(const char *section, const char *word, size_t length) {
    char key[128];
    lope_format(key, sizeof key, "%s%.*s", section, (int)length, word);
    for (size_t index = 0; index < LOPE_COUNT(fates); index++)
        if (lope_starts_with(fates[index].key, key) && strchr(".", fates[index].key[strlen(key)]))
            return true;
    return false;
}

static void no_counted_key_is_left_out(void **state) {
    (void)state;
    static const struct {
        const char *section, *keys;
    } counted[] = {
        {"", "env config stop num_samples pass_criteria"},
        {"stop.", "episode_reward_mean timesteps_total training_iteration time_total_s "
                  "evaluation/episode_reward_mean"},
        {"config.",
         "framework num_workers num_gpus train_batch_size model rollout_fragment_length gamma lr "
         "num_envs_per_worker learning_starts n_step target_network_update_freq num_sgd_iter "
         "timesteps_per_iteration observation_filter prioritized_replay exploration_config lambda "
         "horizon tau clip_rewards kl_coeff clip_param evaluation_interval clip_actions "
         "vf_loss_coeff batch_mode buffer_size sgd_minibatch_size no_done_at_end optimization "
         "_fake_gpus metrics_smoothing_episodes Q_model policy_model prioritized_replay_alpha "
         "target_entropy soft_horizon actor_hiddens critic_hiddens env_config "
         "evaluation_num_episodes kl_target inner_adaptation_steps inner_lr maml_optimizer_steps "
         "vtrace entropy_coeff evaluation_config input num_gpus_per_worker use_huber actor_lr "
         "critic_lr final_prioritized_replay_beta hiddens lr_schedule noisy num_atoms "
         "prioritized_replay_beta_annealing_timesteps"},
        {MODEL, "fcnet_hiddens fcnet_activation vf_share_layers free_log_std use_lstm dim "
                "grayscale lstm_cell_size max_seq_len zero_mean conv_activation conv_filters"},
        {EXPLORING, "epsilon_timesteps final_epsilon final_scale ou_base_scale initial_scale "
                    "ou_sigma ou_theta random_timesteps scale_timesteps type initial_stddev "
                    "temperature"},
        {"config.optimization.", "actor_learning_rate critic_learning_rate entropy_learning_rate"},
        {"config.evaluation_config.", "input explore"},
    };
    for (size_t index = 0; index < LOPE_COUNT(counted); index++)
        for (const char *at = counted[index].keys; *at; at += strspn(at, " ")) {
            if (!has_fate(counted[index].section, at, strcspn(at, " ")))
                fail_msg("%s%.*s has no case", counted[index].section, (int)strcspn(at, " "), at);
            at += strcspn(at, " ");
        }
}

// Nor may a key be dropped in silence for an algorithm that it does not belong to.
static void a_foreign_key_is_never_dropped(void **state) {
    lope_algorithm_info algorithm;
    for (int number = 0; lope_algorithm_info_at(number, &algorithm); number++) {
        for (size_t index = 0; index < LOPE_COUNT(fates); index++) {
            lope_experiment with;
            const char *text = write_file(algorithm.name, &fates[index], true);
            lope_sources sources = {.text = text, .size = strlen(text)};
            if (lope_is_among(number, fates[index].of) ||
                lope_experiment_load(&sources, NULL, &with, &(lope_error){0}) != LOPE_OK)
                continue;
            lope_experiment_release(&with);
            LOAD(.text = text);
            bool is_said = strstr(warnings(), "no effect") || strstr(notes(), "no effect");
            lope_option option;
            if (!is_said && lope_option_find(number, fates[index].key, &option) < 0 &&
                !strstr(fates[index].key, "_hiddens") && !strstr(fates[index].key, "_model"))
                fail_msg("%s drops %s", algorithm.name, fates[index].key);
            release_loaded(state);
        }
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(each_key_meets_its_fate, name_failed_case),
        TEST(no_counted_key_is_left_out), TEST(a_foreign_key_is_never_dropped)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
