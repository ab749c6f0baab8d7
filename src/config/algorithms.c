// The algorithms, each with the defaults that it has in place of the options' own.
#include "config/declarations.h"
#include "config/listing.h"

#include <math.h>
#include <string.h>

// A list of these ends with {0}.
typedef struct own_default {
    const char *key, *fallback; // the key is under `config`
} own_default;

// clang-format off
static const own_default ppo[] = {
    {"lr", "[[0, 1.5e-3], [300000, 3e-4]]"},
    {"num_epochs", "5"},
    {"minibatch_size", "256"},
    {"grad_clip", "0.5"},
    {"lambda", "0.98"},
    {0},
};

static const own_default a2c[] = {
    {"num_envs_per_env_runner", "8"},
    {"train_batch_size", "256"},
    {"lr", "1.5e-3"},
    {"grad_clip", "0.5"},
    {"lambda", "0.95"},
    {"normalize_advantages", "true"},
    {0},
};

static const own_default a3c[] = {
    {"num_env_runners", "2"},
    {"rollout_fragment_length", "8"},
    {"lr", "1e-3"},
    {"grad_clip", "0.5"},
    {0},
};

static const own_default impala[] = {
    {"num_env_runners", "2"},
    {"num_envs_per_env_runner", "8"},
    {"train_batch_size", "256"},
    {"rollout_fragment_length", "32"},
    {"lr", "8e-4"},
    {"grad_clip", "0.5"},
    {"normalize_advantages", "true"},
    {0},
};

static const own_default appo[] = {
    {"clip_param", "0.4"},
    {"kl_coeff", "1"},
    {"target_network_update_freq", "2"},
    {"tau", "1"},
    {0},
};

static const own_default replay[] = {
    {"num_envs_per_env_runner", "1"},
    {"train_batch_size", "128"},
    {"rollout_fragment_length", "1"},
    {"lr", "1e-3"},
    {"grad_clip", "null"},
    {"adam_epsilon", "1e-8"},
    {"model.fcnet_activation", "relu"},
    {"min_sample_timesteps_per_iteration", "1000"},
    {0},
};

static const own_default dqn[] = {
    {"rollout_fragment_length", "4"},
    {"observation_filter", "NoFilter"}, // early statistics make unseen states look bad
    {"n_step", "5"},
    {"lr", "5e-4"},
    {"grad_clip", "10"},
    {"target_network_update_freq", "250"},
    {"tau", "1"},
    {"replay_buffer_config.capacity", "100000"},
    {"epsilon", "[[0, 1], [10000, 0.02]]"},
    {"exploration_config.random_timesteps", "0"},
    {0},
};

static const own_default sac[] = {
    {"n_step", "5"},
    {"model.free_log_std", "false"},
    {0},
};

static const own_default ddpg[] = {
    {"twin_q", "false"},
    {"policy_delay", "1"},
    {"smooth_target_policy", "false"},
    {0},
};

static const struct {
    lope_algorithm_info info;
    lope_policy_form form;
    const own_default *defaults[2]; // the first that has a key decides
} algorithms[] = {
    {{"PPO", "Proximal policy optimisation: on-policy, for discrete and continuous actions."},
     LOPE_STOCHASTIC, {ppo}},
    {{"A2C", "Advantage actor-critic: one gradient step on each short rollout."},
     LOPE_STOCHASTIC, {a2c}},
    {{"A3C", "Asynchronous A2C: each runner sends the gradient of its own rollout."},
     LOPE_STOCHASTIC, {a3c}},
    {{"IMPALA", "An actor-critic that learns while its runners sample, corrected by V-trace."},
     LOPE_STOCHASTIC, {impala}},
    {{"APPO", "Asynchronous PPO: IMPALA's runners and V-trace, with PPO's clipped loss."},
     LOPE_STOCHASTIC, {appo, impala}},
    {{"DQN", "Deep Q-learning from a replay buffer, for discrete actions."},
     LOPE_GREEDY, {dqn, replay}},
    {{"SAC", "Soft actor-critic: a replay buffer and an entropy bonus that adapts, for bounded "
             "continuous actions and discrete ones."},
     LOPE_SQUASHED, {sac, replay}},
    {{"TD3", "Twin delayed DDPG: a deterministic actor and a replay buffer, for bounded "
             "continuous actions."},
     LOPE_DETERMINISTIC, {replay}},
    {{"DDPG", "Deep deterministic policy gradients: TD3 with one critic, no delay and no "
              "smoothing."},
     LOPE_DETERMINISTIC, {ddpg, replay}},
};
// clang-format on

bool lope_algorithm_info_at(int index, lope_algorithm_info *info) {
    if (index < 0 || (size_t)index >= LOPE_COUNT(algorithms))
        return false;
    *info = algorithms[index].info;
    return true;
}

const char *lope_own_default(int algorithm, const char *path) {
    static const char section[] = "config.";
    if (algorithm < 0 || !lope_starts_with(path, section))
        return NULL;
    for (size_t list = 0; list < LOPE_COUNT(algorithms[0].defaults); list++)
        for (const own_default *own = algorithms[algorithm].defaults[list]; own && own->key; own++)
            if (strcmp(own->key, path + strlen(section)) == 0)
                return own->fallback;
    return NULL;
}

void lope_config_start(int algorithm, lope_config *config) {
    const lope_schedule zero = {.count = 1};
    *config = (lope_config){
        .form = algorithms[algorithm].form,
        .is_asynchronous = lope_is_among(algorithm, ASYNCHRONOUS),
        .normalize_actions = true,
        .clip_param = zero,
        .entropy_coeff = zero,
        .lambda = 1,
        .num_epochs = 1,
        .vf_clip_param = INFINITY,
        .normalize_advantages = lope_is_among(algorithm, PPO),
        .vtrace = lope_is_among(algorithm, VTRACE),
        .vtrace_clip_rho_threshold = INFINITY,
        .vtrace_clip_pg_rho_threshold = INFINITY,
        .target_worker_clipping = INFINITY,
        .learner_queue_size = 1,
        .broadcast_interval = 1,
        .tau = 1,
        .replay.n_step = {1, 1},
        .exploration = {.epsilon = zero, .stddev = zero, .ou_theta = 1},
        .initial_alpha = 1,
        .target_entropy = INFINITY,
        .policy_delay = 1,
        .model.vf_share_layers = lope_is_among(algorithm, DQN),
    };
}
