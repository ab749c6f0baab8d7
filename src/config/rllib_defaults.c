// What `defaults: rllib` puts in place of lope's defaults. They are those of Ray 2.54, and of 1.13
// for A2C, A3C, TD3 and DDPG, which it no longer has.
#include "config/declarations.h"

#include <string.h>

// The first entry that has the key and the algorithm decides. Keys are under `config`.
// clang-format off
static const struct {
    const char *key, *fallback;
    unsigned of;
} defaults[] = {
    {"num_env_runners", "2", STOCHASTIC},
    {"num_envs_per_env_runner", "1", EVERY},
    {"train_batch_size", "4000", PPO},
    {"train_batch_size", "200", A2C},
    {"train_batch_size", "500", VTRACE},
    {"train_batch_size", "32", DQN},
    {"train_batch_size", "256", SAC | DDPG},
    {"train_batch_size", "100", TD3},
    {"rollout_fragment_length", "20", A2C},
    {"rollout_fragment_length", "10", A3C},
    {"rollout_fragment_length", "50", VTRACE},
    {"rollout_fragment_length", "auto", DQN | SAC},
    {"observation_filter", "NoFilter", EVERY},
    {"normalize_rewards", "false", STOCHASTIC},

    {"lr", "5e-5", PPO},
    {"lr", "1e-4", A2C | A3C},
    {"lr", "5e-4", VTRACE | DQN},
    {"actor_lr", "3e-5", SAC},
    {"critic_lr", "3e-4", SAC},
    {"alpha_lr", "3e-4", SAC},
    {"actor_lr", "1e-3", DETERMINISTIC},
    {"critic_lr", "1e-3", DETERMINISTIC},
    {"num_epochs", "30", PPO},
    {"minibatch_size", "128", PPO},
    {"grad_clip", "null", PPO | CRITICS},
    {"grad_clip", "40", EVERY},
    {"adam_epsilon", "1e-7", DETERMINISTIC},
    {"adam_epsilon", "1e-8", EVERY},
    {"target_network_update_freq", "500", DQN},
    {"tau", "0.002", DDPG},

    {"lambda", "1", STOCHASTIC},
    {"normalize_advantages", "false", STOCHASTIC},
    {"clip_param", "0.3", PPO},
    {"vf_clip_param", "10", PPO},
    {"vf_loss_coeff", "1", PPO},
    {"entropy_coeff", "0.01", A2C | ASYNCHRONOUS},
    {"use_kl_loss", "true", PPO},

    {"n_step", "1", REPLAY},
    {"td_error_loss_fn", "huber", DQN | SAC},
    {"replay_buffer_config.type", "PrioritizedEpisodeReplayBuffer", DQN | SAC | DDPG},
    {"replay_buffer_config.capacity", "50000", DQN | DDPG},
    {"num_steps_sampled_before_learning_starts", "1500", SAC | DDPG},
    {"num_steps_sampled_before_learning_starts", "10000", TD3},
    {"epsilon", "[[0, 1], [10000, 0.05]]", DQN},
    {"exploration_config.random_timesteps", "0", SAC},
    {"exploration_config.random_timesteps", "10000", TD3},
    {"exploration_config.type", "OrnsteinUhlenbeckNoise", DDPG},
    {"exploration_config.final_scale", "0.02", DDPG},
    {"exploration_config.scale_timesteps", "1", TD3},

    {"model.fcnet_hiddens", "[400, 300]", DETERMINISTIC},
    {"model.fcnet_hiddens", "[256, 256]", EVERY},
    {"model.fcnet_activation", "tanh", DQN},
    {"model.post_fcnet_hiddens", "[256]", DQN},
    {"model.vf_share_layers", "false", PPO | APPO},
    {"model.vf_share_layers", "true", STOCHASTIC},
    {"model.free_log_std", "false", EVERY},

    // The asynchronous algorithms and A2C report by the clock, which lope never does.
    {"min_sample_timesteps_per_iteration", "0", PPO},
    {"min_sample_timesteps_per_iteration", "100", SAC},
    {"evaluation_config.explore", "true", STOCHASTIC | SAC},
};
// clang-format on

void lope_option_take_rllib_default(int algorithm, lope_option *option) {
    static const char section[] = "config.";
    if (algorithm < 0 || !lope_starts_with(option->path, section))
        return;
    for (size_t index = 0; index < LOPE_COUNT(defaults); index++) {
        if (lope_is_among(algorithm, defaults[index].of) &&
            strcmp(defaults[index].key, option->path + strlen(section)) == 0) {
            option->fallback = defaults[index].fallback;
            return;
        }
    }
}
