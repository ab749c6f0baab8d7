# W3: batches large enough to fill a GPU.
run: PPO
env: CartPole-v1
stop: {num_env_steps_sampled_lifetime: 20000000}
config:
  model: {fcnet_hiddens: [128, 128], fcnet_activation: tanh, vf_share_layers: false}
  num_env_runners: 0
  num_envs_per_env_runner: 4096
  rollout_fragment_length: 32
  train_batch_size: 131072
  minibatch_size: 32768
  num_epochs: 4
  lr: 0.001
  gamma: 0.99
  lambda: 0.95
  clip_param: 0.2
  grad_clip: 0.5
  vf_loss_coeff: 0.5
  entropy_coeff: 0.0
  use_kl_loss: false
  observation_filter: NoFilter
  normalize_rewards: false
