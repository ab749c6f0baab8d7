# Teaches MuJoCo's cheetah to run. It needs the Python package and MuJoCo:
# pip install . 'gymnasium[mujoco]'
# With half the usual width and half the gradient steps, it takes minutes of one core.
run: SAC
env: HalfCheetah-v5
stop: {num_env_steps_sampled_lifetime: 1000000}
config:
  model: {fcnet_hiddens: [128, 128]}
  observation_filter: NoFilter
  num_envs_per_env_runner: 2
  train_batch_size: 256
  training_intensity: 128
  n_step: 1
  lr: [[0, 0.001], [1000000, 0.0002]]
  tau: 0.01
  num_steps_sampled_before_learning_starts: 10000
  exploration_config: {random_timesteps: 10000}
  min_sample_timesteps_per_iteration: 10000
  evaluation_interval: 10
