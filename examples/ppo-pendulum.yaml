# Swings the pendulum up and holds it. A short horizon suits a task that is over in a few swings.
run: PPO
env: Pendulum-v1
stop: {num_env_steps_sampled_lifetime: 200000}
config:
  gamma: 0.95
  lambda: 0.9
  num_epochs: 10
  minibatch_size: 128
  lr: [[0, 0.002], [200000, 0]]
