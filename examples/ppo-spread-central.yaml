# ppo-spread.yaml, but each value function sees what all three agents see.
# It needs the Python package and PettingZoo's particle environments: pip install mpe2
run: PPO
env: mpe2.simple_spread_v4:parallel_env
stop: {num_env_steps_sampled_lifetime: 250000}
config:
  policies: [agent_0, agent_1, agent_2]
  centralized_critic: true
  num_envs_per_env_runner: 8
  train_batch_size: 1000
  minibatch_size: 250
  num_epochs: 5
  gamma: 0.9
  lambda: 0.8
  lr: [[0, 0.002], [250000, 0]]
  entropy_coeff: 0.02
