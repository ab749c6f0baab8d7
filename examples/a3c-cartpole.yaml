# Balances the pole with A3C's defaults.
# With `--device cuda`, each runner finds its gradients on the GPU.
run: A3C
env: CartPole-v1
stop: {episode_return_mean: 475, num_env_steps_sampled_lifetime: 1000000}
