# W1: small networks and batches, where everything around the matrix products shows.
run: PPO
env: CartPole-v1
stop: {num_env_steps_sampled_lifetime: 1000000}
config:
  model: {fcnet_hiddens: [64, 64], fcnet_activation: tanh, vf_share_layers: false}
  num_env_runners: 0
  num_envs_per_env_runner: 8
  rollout_fragment_length: 128
  train_batch_size: 1024
  minibatch_size: 256
  num_epochs: 4
  lr: 0.0003
  gamma: 0.99
  lambda: 0.95
  clip_param: 0.2
  grad_clip: 0.5
  vf_loss_coeff: 0.5
  entropy_coeff: 0.0
  use_kl_loss: false
  observation_filter: NoFilter
  normalize_rewards: false
