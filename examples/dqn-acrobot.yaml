# Swings the tip above the line. Exploring to the end teaches it to recover from a poor swing.
run: DQN
env: Acrobot-v1
stop: {num_env_steps_sampled_lifetime: 200000}
config:
  n_step: 3
  lr: [[0, 0.0015], [200000, 0]]
  epsilon: [[0, 1], [10000, 0.1]]
  replay_buffer_config: {capacity: 200000}
