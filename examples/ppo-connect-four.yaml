# One policy plays both sides, against itself and against its past versions.
run: PPO
env: ConnectFour
stop: {num_env_steps_sampled_lifetime: 2000000}
config:
  self_play: {pool_size: 24, interval: 10, latest_share: 0.2}
  num_envs_per_env_runner: 128
  train_batch_size: 8192
  minibatch_size: 512
  num_epochs: 3
  lr: 1e-3
  gamma: 0.9 # a quick win is worth more
  lambda: 0.8
  entropy_coeff: 0.2 # with little, it learns only the few openings that it plays itself
  observation_filter: NoFilter
  model:
    layers: [flatten, {dense: 128, activation: relu}, {dense: 128, activation: relu}]
