# Rocks the car up the hill. Every step scores -1 until it first gets there, so this takes many
# small updates, whose drift is what finds the goal.
run: PPO
env: MountainCar-v0
stop: {num_env_steps_sampled_lifetime: 1500000}
config:
  rollout_fragment_length: 16
  minibatch_size: 64
  num_epochs: 4
  lambda: 0.98
  lr: [[0, 0.0005], [1500000, 0]]
