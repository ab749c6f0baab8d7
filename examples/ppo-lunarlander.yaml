# Lands between the flags. It needs the Python package and Box2D: pip install '.[box2d]'
# With a short horizon the lander learns to hover, because the reward for landing is too far away.
run: PPO
env: LunarLander-v3
stop: {num_env_steps_sampled_lifetime: 300000}
config:
  gamma: 0.999
  lambda: 0.98
  train_batch_size: 4096
  minibatch_size: 128
  num_epochs: 10
  entropy_coeff: [[0, 0.01], [300000, 0]]
  lr: [[0, 0.0013], [300000, 0]]
