# Swings the free end above the line in as few steps as it can.
run: A2C
env: Acrobot-v1
stop: {num_env_steps_sampled_lifetime: 500000}
config:
  lr: [[0, 0.0015], [500000, 0]]
