# Walks to the end of the course. It needs the Python package and Box2D: pip install '.[box2d]'
# Torque costs reward and wide noise knocks the walker over, so it starts with less than usual.
run: PPO
env: BipedalWalker-v3
stop: {num_env_steps_sampled_lifetime: 700000}
config:
  gamma: 0.99
  lambda: 0.95
  train_batch_size: 4096
  minibatch_size: 128
  num_epochs: 10
  lr: [[0, 0.0008], [700000, 0]]
  model: {log_std_init: -0.5}
