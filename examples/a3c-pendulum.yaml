# Swings the pendulum up. A short horizon keeps the advantages of short rollouts precise.
run: A3C
env: Pendulum-v1
stop: {num_env_steps_sampled_lifetime: 1000000}
config:
  gamma: 0.9
  lambda: 0.9
  lr: [[0, 0.002], [1000000, 0]]
