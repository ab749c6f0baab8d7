# Swings the pendulum up and holds it.
run: A2C
env: Pendulum-v1
stop: {num_env_steps_sampled_lifetime: 1500000}
config:
  lr: [[0, 0.0015], [1500000, 0]]
