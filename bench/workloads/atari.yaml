# RL Zoo's settings for PPO on Atari, with the network of Mnih et al. (2015), which lope chooses.
run: PPO
env: PongNoFrameskip-v4
stop: {num_env_steps_sampled_lifetime: 10000000}
config:
  num_env_runners: 0
  num_envs_per_env_runner: 8
  rollout_fragment_length: 128
  train_batch_size: 1024
  minibatch_size: 256
  num_epochs: 4
  lr: [[0, 0.00025], [10000000, 0]]
  clip_param: [[0, 0.1], [10000000, 0]]
  gamma: 0.99
  lambda: 0.95
  grad_clip: 0.5
  vf_loss_coeff: 0.5
  entropy_coeff: 0.01
  normalize_rewards: false
