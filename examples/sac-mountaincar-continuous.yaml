# Rocks the car up the hill. Noise that lasts finds the goal before the cost of fuel teaches it to
# stand still.
run: SAC
env: MountainCarContinuous-v0
stop: {num_env_steps_sampled_lifetime: 40000}
config:
  exploration_config: {ou_theta: 0.05, random_timesteps: 0}
  initial_alpha: 0.1
  training_intensity: 32
  gamma: 0.999
  n_step: 5
  tau: 0.02
