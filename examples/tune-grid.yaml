# Six trials: each learning rate with each network.
run: PPO
env: CartPole-v1
stop: {num_env_steps_sampled_lifetime: 60000}
config:
  lr: {grid_search: [0.0001, 0.0005, 0.002]}
  model:
    fcnet_hiddens: {grid_search: [[32], [64, 64]]}
