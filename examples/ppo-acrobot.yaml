# Swings the free end above the line in as few steps as it can.
run: PPO
env: Acrobot-v1
stop: {num_env_steps_sampled_lifetime: 1900000}
config:
  train_batch_size: 4096
  num_epochs: 4
  lambda: 0.94
  lr: [[0, 0.002], [1900000, 0]]
