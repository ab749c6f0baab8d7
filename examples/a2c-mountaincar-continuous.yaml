# Pushing costs reward, so a timid policy learns to stand still before it ever sees the goal. Wide
# noise and a long horizon get it there first.
run: A2C
env: MountainCarContinuous-v0
stop: {num_env_steps_sampled_lifetime: 190000}
config:
  num_envs_per_env_runner: 4
  rollout_fragment_length: 32
  gamma: 0.999
  lambda: 0.98
  normalize_advantages: false
  lr: [[0, 0.002], [190000, 0]]
  model: {log_std_init: 0.5}
