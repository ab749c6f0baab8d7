# Balances the pole for all 500 steps.
run: PPO
env: CartPole-v1
stop: {num_env_steps_sampled_lifetime: 100000}
config:
  lr: [[0, 0.0015], [100000, 0]]
