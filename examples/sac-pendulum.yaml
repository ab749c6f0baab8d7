# Swings the pendulum up and holds it.
run: SAC
env: Pendulum-v1
stop: {num_env_steps_sampled_lifetime: 15000}
config:
  n_step: 3
  lr: [[0, 0.0015], [15000, 0]]
