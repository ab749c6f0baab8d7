"""A grid over the learning rate on Pendulum-v1. The best checkpoint then plays in Gymnasium."""

import gymnasium as gym
import numpy as np

import lope
from lope import tune
from lope.algorithms.algorithm import Algorithm
from lope.algorithms.ppo import PPOConfig

METRIC = "env_runners/episode_return_mean"

lope.init()

config = (
    PPOConfig()
    .environment("Pendulum-v1")
    .env_runners(num_env_runners=2, batch_mode="complete_episodes")
    .training(
        lr=tune.grid_search([1e-5, 1e-4, 1e-3]),
        gamma=0.95,
        lambda_=0.9,
        num_epochs=10,
        minibatch_size=128,
    )
)

tuner = tune.Tuner(
    config.algo_class,
    param_space=config,
    tune_config=tune.TuneConfig(metric=METRIC, mode="max"),
    run_config=tune.RunConfig(
        name="grid_pendulum",
        storage_path="lope_results",
        stop={"num_env_steps_sampled_lifetime": 200_000},
        checkpoint_config=tune.CheckpointConfig(checkpoint_at_end=True),
    ),
)
best = tuner.fit().get_best_result()
print("Best lr:", best.config["lr"])
print("Best checkpoint:", best.checkpoint.path)

algo = Algorithm.from_checkpoint(best.checkpoint)
env = gym.make("Pendulum-v1")
returns = []
for seed in range(10):
    observation, _ = env.reset(seed=seed)
    total, done = 0.0, False
    while not done:
        action = algo.compute_single_action(observation, explore=False)
        observation, reward, terminated, truncated, _ = env.step(action)
        total += reward
        done = terminated or truncated
    returns.append(total)
print(f"Mean return in Gymnasium: {np.mean(returns):.1f}")

algo.stop()
lope.shutdown()
