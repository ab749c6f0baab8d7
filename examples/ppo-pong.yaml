# Beats Pong's own player from the screen, on a CPU. It needs the Python package and ale-py:
# pip install '.[atari]'
# Screens of half the usual side and a small network leave the emulator as the largest cost.
run: PPO
env: PongNoFrameskip-v4
stop: {env_runners/episode_return_mean: 18, num_env_steps_sampled_lifetime: 5000000}
checkpoint_freq: 50
config:
  env_config: {screen_size: 42}
  model:
    conv_filters: [[16, 4, 2, valid], [32, 4, 2, valid], [32, 3, 2, valid]]
    post_fcnet_hiddens: [256]
  num_envs_per_env_runner: 8
  train_batch_size: 1024
  minibatch_size: 256
  num_epochs: 4
  lambda: 0.95
  entropy_coeff: [[0, 0.01], [1000000, 0.006], [4000000, 0.002]]
  lr: [[0, 0.001], [1000000, 0.0006], [4000000, 0.0002]]
