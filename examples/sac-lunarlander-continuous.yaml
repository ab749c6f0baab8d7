# Lands between the flags. It needs the Python package and Box2D: pip install '.[box2d]'
run: SAC
env: LunarLanderContinuous-v3
stop: {num_env_steps_sampled_lifetime: 200000}
config:
  observation_filter: NoFilter
  num_envs_per_env_runner: 4
  initial_alpha: 0.2
  gamma: 0.995
  n_step: 10
  tau: 0.02
  lr: [[0, 0.002], [200000, 0.0001]]
  replay_buffer_config: {capacity: 100000}
