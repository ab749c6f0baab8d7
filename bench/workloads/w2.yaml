# W2: wider networks and continuous actions, where the matrix products are nearly everything.
run: PPO
env: Pendulum-v1
stop: {num_env_steps_sampled_lifetime: 400000}
config:
  model: {fcnet_hiddens: [256, 256], fcnet_activation: tanh, vf_share_layers: false}
  num_env_runners: 0
  num_envs_per_env_runner: 64
  rollout_fragment_length: 64
  train_batch_size: 4096
  minibatch_size: 1024
  num_epochs: 4
  lr: 0.001
  gamma: 0.9
  lambda: 0.95
  clip_param: 0.2
  grad_clip: 0.5
  vf_loss_coeff: 0.5
  entropy_coeff: 0.0
  use_kl_loss: false
  observation_filter: NoFilter
  normalize_rewards: false
