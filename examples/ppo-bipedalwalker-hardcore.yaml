# Walks over pits, stumps and stairs. It needs the Python package and Box2D: pip install '.[box2d]'
# These are RL Zoo's settings, with which it published 122. They have not been run to the end here.
run: PPO
env: BipedalWalkerHardcore-v3
stop: {num_env_steps_sampled_lifetime: 100000000}
checkpoint: {num_to_keep: 3, score_attribute: episode_return_mean}
config:
  num_env_runners: 4
  num_envs_per_env_runner: 4
  train_batch_size: 32768
  minibatch_size: 64
  num_epochs: 10
  gamma: 0.99
  lambda: 0.95
  entropy_coeff: 0.001
  lr: [[0, 0.00025], [100000000, 0]]
  clip_param: [[0, 0.2], [100000000, 0]]
