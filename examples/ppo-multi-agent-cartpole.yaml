# Two carts, each with a policy of its own. An episode's return is the sum of both.
run: PPO
env: MultiAgentCartPole
stop: {episode_return_mean: 900, num_env_steps_sampled_lifetime: 500000}
config:
  env_config: {num_agents: 2}
  policies: [left, right]
  policy_mapping_fn: {agent_0: left, agent_1: right}
