# Pushing costs reward, so a timid policy learns to stand still before it ever sees the goal. Wide
# noise and a long horizon get it there first.
run: PPO
env: MountainCarContinuous-v0
stop: {num_env_steps_sampled_lifetime: 500000}
config:
  gamma: 0.999
  lambda: 0.98
  train_batch_size: 8192
  entropy_coeff: [[0, 0.01], [300000, 0]]
  model: {log_std_init: 1}
