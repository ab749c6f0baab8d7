# Rocks the car up the hill. Noise that lasts finds the goal before the cost of fuel teaches it to
# stand still.
run: TD3
env: MountainCarContinuous-v0
stop: {num_env_steps_sampled_lifetime: 60000}
config:
  exploration_config: {ou_theta: 0.05, random_timesteps: 0, stddev: [[0, 1], [60000, 0.2]]}
  training_intensity: 32
  gamma: 0.999
  n_step: 5
  tau: 0.02
