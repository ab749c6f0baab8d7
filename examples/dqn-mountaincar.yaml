# Rocks the car up the hill. Random actions cancel each other, so it takes few: what finds the goal
# is the drift of the weights, which long rollouts hold still. With ReLU, many seeds never find it.
run: DQN
env: MountainCar-v0
stop: {num_env_steps_sampled_lifetime: 120000}
config:
  model: {fcnet_activation: tanh}
  observation_filter: MeanStdFilter
  rollout_fragment_length: 200
  training_intensity: 32
  epsilon: 0.01
  gamma: 0.98
  n_step: 3
  target_network_update_freq: 600
  lr: [[0, 0.004], [120000, 0]]
  replay_buffer_config: {capacity: 30000}
