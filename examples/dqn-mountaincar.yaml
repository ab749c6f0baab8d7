# Rocks the car up the hill. Random actions cancel each other, so it takes none: what finds the goal
# is the drift of the weights, which long rollouts hold still for a whole episode.
run: DQN
env: MountainCar-v0
stop: {num_env_steps_sampled_lifetime: 200000}
config:
  observation_filter: MeanStdFilter
  rollout_fragment_length: 200
  training_intensity: 32
  epsilon: 0
  gamma: 0.98
  n_step: 3
  target_network_update_freq: 600
  lr: [[0, 0.004], [200000, 0]]
  replay_buffer_config: {capacity: 30000}
