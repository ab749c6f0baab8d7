# Balances the pole. The clipped loss lets each batch from the runners be used twice.
run: APPO
env: CartPole-v1
stop: {episode_return_mean: 475, num_env_steps_sampled_lifetime: 1000000}
config:
  num_env_runners: 2
  num_epochs: 2
