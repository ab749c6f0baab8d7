%YAML 1.1
---
cartpole-ppo:
  env: CartPole-v0
  run: PPO
  stop: {episode_reward_mean: 150, timesteps_total: 100000}
  checkpoint_freq: 2
  config: &shared
    framework: torch
    num_workers: 1
    num_sgd_iter: {grid_search: [6, 16]}
    lr_schedule: [[0, 3.0e-4], [100_000, 0.0]]
    model: {fcnet_hiddens: [32], conv_filters: [[16, [8, 8], 4]], vf_share_layers: yes}
again:
  env: 'CartPole-v1'
  run: PPO
  config:
    <<: *shared
    multiagent:
      policies: {a: [null, null, null, {gamma: 0.9}], b: {config: {lr: 1.}}}
      policies_to_train: [a]
    env_config:
      note: |
        two
        lines
