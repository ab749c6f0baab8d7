# Balances the pole. Standardised observations show it the cart's slow drift.
run: DQN
env: CartPole-v1
stop: {num_env_steps_sampled_lifetime: 60000}
config:
  observation_filter: MeanStdFilter
  lr: [[0, 0.001], [60000, 0]]
