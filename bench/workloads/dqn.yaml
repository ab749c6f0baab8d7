# RL Zoo's settings for DQN on CartPole: no double Q-learning, dueling heads or priorities.
run: DQN
env: CartPole-v1
stop: {num_env_steps_sampled_lifetime: 50000}
config:
  model: {fcnet_hiddens: [256, 256], fcnet_activation: relu}
  observation_filter: NoFilter
  num_env_runners: 0
  num_envs_per_env_runner: 1
  rollout_fragment_length: 256
  train_batch_size: 64
  training_intensity: 32  # 128 gradient steps a rollout
  num_steps_sampled_before_learning_starts: 1000
  exploration_config: {random_timesteps: 1000}
  epsilon: [[0, 1], [8000, 0.04]]
  replay_buffer_config: {type: EpisodeReplayBuffer, capacity: 100000}
  lr: 0.0023
  gamma: 0.99
  n_step: 1
  tau: 1
  target_network_update_freq: 10
  grad_clip: 10
  td_error_loss_fn: huber
  double_q: false
  dueling: false
