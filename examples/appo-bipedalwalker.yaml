# Learns to walk while its runners go on sampling. It needs the Python package and Box2D:
# pip install '.[box2d]'
# Give it a runner for each core: the learner needs little of one.
run: APPO
env: BipedalWalker-v3
stop: {num_env_steps_sampled_lifetime: 1000000}
config:
  num_env_runners: 2
  num_envs_per_env_runner: 16
  rollout_fragment_length: 64
  train_batch_size: 2048
  minibatch_size: 128
  num_epochs: 6
  gamma: 0.99
  lambda: 0.95
  normalize_advantages: true
  clip_param: 0.2
  target_network_update_freq: 1
  entropy_coeff: 0
  grad_clip: 0.5
  lr: [[0, 0.0008], [1000000, 0]]
  model: {log_std_init: -0.5}
