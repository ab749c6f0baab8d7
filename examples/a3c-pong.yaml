# Plays Pong from the screen. It needs the Python package and ale-py: pip install '.[atari]'
# Give it a runner for each core. With `--device cuda`, each finds its gradients on the GPU.
# These settings have not been run to the end.
run: A3C
env: PongNoFrameskip-v4
stop: {env_runners/episode_return_mean: 18, num_env_steps_sampled_lifetime: 10000000}
checkpoint_freq: 50
config:
  env_config: {screen_size: 42}
  model:
    conv_filters: [[16, 4, 2, valid], [32, 4, 2, valid], [32, 3, 2, valid]]
    post_fcnet_hiddens: [256]
  num_env_runners: 2
  num_envs_per_env_runner: 8
  rollout_fragment_length: 10
  entropy_coeff: 0.01
  lr: [[0, 0.001], [10000000, 0.0002]]
