# RL Zoo's settings for DQN on Atari, with the network of Mnih et al. (2015), which lope chooses.
# It needs the Python package and ale-py: pip install '.[atari]'
run: DQN
env: PongNoFrameskip-v4
stop: {num_env_steps_sampled_lifetime: 10000000}
config:
  train_batch_size: 32
  rollout_fragment_length: 4
  num_steps_sampled_before_learning_starts: 100000
  exploration_config: {random_timesteps: 100000}
  epsilon: [[0, 1], [1000000, 0.01]]
  replay_buffer_config: {capacity: 100000}
  target_network_update_freq: 1000
  lr: 0.0001
  n_step: 1
  td_error_loss_fn: huber
  double_q: false
  dueling: false
  min_sample_timesteps_per_iteration: 10000
