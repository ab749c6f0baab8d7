# Lands between the flags. It needs the Python package and Box2D: pip install '.[box2d]'
# With a short horizon the lander learns to hover, because the reward for landing is too far away.
run: DQN
env: LunarLander-v3
stop: {num_env_steps_sampled_lifetime: 150000}
config:
  model: {fcnet_hiddens: [128, 128]}
  num_envs_per_env_runner: 4
  rollout_fragment_length: 1
  train_batch_size: 64
  gamma: 0.995
  n_step: 10
  td_error_loss_fn: huber
  target_network_update_freq: 500
  lr: [[0, 0.002], [150000, 0.0001]]
  epsilon: [[0, 1], [12000, 0.1], [150000, 0.02]]
  replay_buffer_config: {capacity: 50000}
