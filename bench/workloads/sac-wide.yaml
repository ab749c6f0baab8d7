# SAC with RL Zoo's settings for Pendulum, for as long as it takes to learn.
run: SAC
env: Pendulum-v1
stop: {num_env_steps_sampled_lifetime: 3500}
config:
  model: {fcnet_hiddens: [256, 256], fcnet_activation: relu}
  observation_filter: NoFilter
  num_env_runners: 0
  num_envs_per_env_runner: 1
  rollout_fragment_length: 1
  train_batch_size: 256
  training_intensity: 256  # one gradient step an environment step
  num_steps_sampled_before_learning_starts: 100
  exploration_config: {random_timesteps: 100}
  replay_buffer_config: {type: EpisodeReplayBuffer, capacity: 1000000}
  lr: 0.001
  gamma: 0.99
  n_step: 1
  tau: 0.005
  target_network_update_freq: 0
  twin_q: true
  initial_alpha: 1
  min_sample_timesteps_per_iteration: 250
