# Lands between the flags. It needs the Python package and Box2D: pip install '.[box2d]'
run: SAC
env: LunarLanderContinuous-v3
stop: {num_env_steps_sampled_lifetime: 140000}
config:
  observation_filter: NoFilter
  num_envs_per_env_runner: 4
  initial_alpha: 0.2
  gamma: 0.995
  n_step: 5
  tau: 0.02
  lr: [[0, 0.002], [140000, 0.0001]]
