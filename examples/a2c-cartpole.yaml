# Balances the pole for all 500 steps.
run: A2C
env: CartPole-v1
stop: {num_env_steps_sampled_lifetime: 300000}
config:
  lr: [[0, 0.0015], [300000, 0]]
