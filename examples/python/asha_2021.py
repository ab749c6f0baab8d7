"""tune.run with ASHA, in the words of 2021. A checkpoint of the best trial then plays."""

import gymnasium as gym

import lope
from lope import tune
from lope.agents import ppo
from lope.tune.logger import pretty_print
from lope.tune.schedulers import ASHAScheduler

lope.init(ignore_reinit_error=True)

analysis = tune.run(
    "PPO",
    name="asha_2021",
    local_dir="./lope_results",
    config={
        "env": "CartPole-v1",
        "framework": "tf2",
        "eager_tracing": True,
        "num_gpus": 0,
        "num_workers": 2,
        "num_envs_per_worker": 8,
        "lr": tune.grid_search([1e-3, 3e-4, 1e-5, 1e-6]),
        "num_sgd_iter": tune.choice([5, 10]),
        "sgd_minibatch_size": 256,
        "lambda": tune.uniform(0.9, 1.0),
    },
    num_samples=2,
    scheduler=ASHAScheduler(
        time_attr="training_iteration",
        metric="episode_reward_mean",
        mode="max",
        max_t=20,
        grace_period=4,
        reduction_factor=2,
    ),
    stop={"timesteps_total": 100_000},
    checkpoint_freq=2,
    checkpoint_at_end=True,
    keep_checkpoints_num=3,
    checkpoint_score_attr="episode_reward_mean",
    resources_per_trial={"cpu": 1, "gpu": 0},
    reuse_actors=True,
    verbose=1,
)

trial = analysis.get_best_trial("episode_reward_mean", mode="max")
print(pretty_print(trial.last_result))

checkpoints = analysis.get_trial_checkpoints_paths(trial=trial, metric="episode_reward_mean")
for path, reward in checkpoints:
    print(f"Checkpoint: {reward:.3f} {path}")
best_path, _ = max(checkpoints, key=lambda pair: pair[1])

agent = ppo.PPOTrainer(config=trial.config, env="CartPole-v1")
agent.restore(best_path)

env = gym.make("CartPole-v1")
observation, _ = env.reset(seed=0)
episode_reward, done = 0.0, False
while not done:
    action = agent.compute_action(observation, explore=False)
    observation, reward, terminated, truncated, _ = env.step(action)
    episode_reward += reward
    done = terminated or truncated
print("Episode reward:", episode_reward)

lope.shutdown()
