# Balances the pole. Two runners sample while the learner updates, so no two runs are the same.
run: IMPALA
env: CartPole-v1
stop: {episode_return_mean: 475, num_env_steps_sampled_lifetime: 1000000}
config:
  num_env_runners: 2
