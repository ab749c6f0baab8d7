"""Callbacks and custom metrics: in an algorithm, in runners, in trials and from the command."""

import json
import math
import pathlib

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

from lope import tune
from lope.algorithms.algorithm import Algorithm
from lope.algorithms.callbacks import DefaultCallbacks
from lope.algorithms.ppo import PPOConfig
from lope.callbacks.callbacks import RLlibCallback
from lope.errors import ConfigError
from lope.utils.metrics.metrics_logger import MetricsLogger


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def counting_env():
    class Counting(gymnasium.Env):
        """Four steps, rewarded 1 to 4. It reuses its array."""

        observation_space = spaces.Box(0, 4, (1,))
        action_space = spaces.Discrete(2)

        def reset(self, *, seed=None, options=None):
            self.place = np.zeros(1, np.float32)
            return self.place, {"step": 0}

        def step(self, action):
            self.place += 1
            step = int(self.place[0])
            return self.place, step, step == 4, False, {"step": step}

    return Counting


def small(env=None, **settings):
    """An iteration is 32 steps: eight of the counting environment's episodes."""
    return (
        PPOConfig()
        .environment(env or counting_env())
        .env_runners(num_envs_per_env_runner=2)
        .training(train_batch_size=32, model={"fcnet_hiddens": [4]}, device="cpu", threads=1)
        .reporting(min_sample_timesteps_per_iteration=0)
        .training(**settings)
    )


@pytest.mark.parametrize("runners", [0, 2])
def test_episode_hooks_see_whole_episodes_and_their_metrics_reach_the_result(runners):
    class Watch(RLlibCallback):
        def on_environment_created(self, *, env, metrics_logger):
            metrics_logger.log_value("copies", env.num_envs, reduce="lifetime_sum")

        def on_episode_start(self, *, episode, **kwargs):
            episode.custom_data["steps"] = []

        def on_episode_step(self, *, episode, env, env_index, **kwargs):
            assert env.envs[env_index].unwrapped.place[0] == len(episode)
            episode.custom_data["steps"].append(episode.get_infos(-1)["step"])

        def on_episode_end(self, *, episode, env_runner, metrics_logger, **kwargs):
            assert episode.custom_data["steps"] == episode.get_rewards() == [1, 2, 3, 4]
            assert [each[0] for each in episode.get_observations()] == [0, 1, 2, 3, 4]
            assert episode.is_terminated and len(episode.get_actions()) == 4
            metrics_logger.log_value("total", episode.get_return(), reduce="sum")
            metrics_logger.log_value(("runner", "last"), env_runner.worker_index, reduce="max")

    with small(num_env_runners=runners).callbacks(Watch).build() as algorithm:
        for _ in range(2):
            sampled = algorithm.train()["env_runners"]
            assert sampled["total"] == 80
            assert sampled["runner"] == {"last": runners}
            assert sampled["copies"] == 2 * max(1, runners)


def test_the_older_signatures_on_a_built_in_environment():
    class Lengths(DefaultCallbacks):
        def on_episode_end(self, *, worker, base_env, policies, episode, env_index):
            assert base_env.get_sub_environments()[env_index].spec.id == "CartPole-v1"
            episode.custom_metrics["length"] = episode.length
            episode.hist_data["lengths"].append(episode.length)

        def on_train_result(self, *, trainer, result):
            result["doubled"] = np.float32(2 * result["episode_reward_max"])

    result = small("CartPole-v1", train_batch_size=256).callbacks(Lengths).build().train()
    assert result["custom_metrics"] == {
        "length_mean": pytest.approx(result["episode_len_mean"]),
        "length_min": result["episode_reward_min"],
        "length_max": result["episode_reward_max"],
    }
    assert len(result["env_runners"]["hist_stats"]["lengths"]) == result["episodes_total"]
    assert result["doubled"] == 2 * result["episode_reward_max"]


def test_the_algorithms_hooks_come_in_order_and_may_use_it():
    heard = []

    class Listen(RLlibCallback):
        def on_algorithm_init(self, *, algorithm):
            heard.append(("init", algorithm.config.train_batch_size))

        def on_checkpoint_loaded(self, *, algorithm):
            heard.append(("loaded", algorithm.iteration))

        def on_evaluate_start(self):
            heard.append("evaluating")

        def on_evaluate_end(self, *, evaluation_metrics):
            heard.append(("evaluated", evaluation_metrics["env_runners"]["ends"]))

        def on_train_result(self, *, algorithm, metrics_logger, result):
            heard.append(("result", algorithm.iteration, result["env_runners"]["ends"]))
            metrics_logger.log_value("calls", 1, reduce="lifetime_sum")
            assert algorithm.compute_single_action([0]) in (0, 1)
            algorithm.save("from_callback")
            with pytest.raises(RuntimeError, match="a callback cannot train"):
                algorithm.train()

    def count(*, metrics_logger):
        metrics_logger.log_value("ends", 1, reduce="sum")

    config = small(evaluation_interval=2, evaluation_duration=3)
    algorithm = config.callbacks(Listen, on_episode_end=count).build()
    assert [algorithm.train()["calls"] for _ in range(2)] == [1, 2]
    assert algorithm.evaluate()["env_runners"]["ends"] == 3
    Algorithm.from_checkpoint("from_callback")
    assert heard == [
        *(("init", 32), ("result", 1, 8)),
        *("evaluating", ("evaluated", 3), ("result", 2, 8)),
        *("evaluating", ("evaluated", 3)),
        *(("init", 32), ("loaded", 2)),
    ]


def test_a_hook_that_is_never_called_is_reported(capfd):
    class Unheard(RLlibCallback):
        def on_postprocess_trajectory(self, **kwargs):
            pass

        def on_episode_ned(self, **kwargs):
            pass

    small().callbacks(Unheard).build()
    assert "never calls on_episode_ned, on_postprocess_trajectory" in capfd.readouterr().err


def test_an_exception_in_a_result_hook_reaches_the_user_and_loses_nothing():
    def fail_once(*, algorithm):
        if algorithm.iteration == 1:
            raise LookupError("mine")

    algorithm = small().callbacks(on_train_result=fail_once).build()
    with pytest.raises(LookupError, match="mine"):
        algorithm.train()
    assert algorithm.train()["training_iteration"] == 2


def test_a_result_holds_no_objects():
    config = small().callbacks(on_train_result=lambda result: result.update(mine={"x": object()}))
    with pytest.raises(ConfigError, match="a callback reported a object as mine/x"):
        config.build().train()


@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        ({"reduce": "mean"}, [2, 8, math.nan]),
        ({"window": 2}, [2, 5.5, 5.5]),
        ({"reduce": "min", "window": 3}, [1, 1, 1]),
        ({"reduce": "max"}, [3, 8, math.nan]),
        ({"reduce": "sum"}, [4, 8, 0]),
        ({"reduce": "lifetime_sum"}, [4, 12, 12]),
        ({"ema_coeff": 0.5}, [2, 5, 5]),
    ],
)
def test_reductions(rule, expected):
    logger, found = MetricsLogger(), []
    for values in ([1, math.nan, 3], [np.float32(8)], []):
        for value in values:
            logger.log_value("key", value, **rule)
        found.append(logger.reduce()["key"])
    np.testing.assert_equal(found, expected)


def test_custom_metrics_stop_and_rank_trials():
    def log(*, episode, env_runner, metrics_logger):
        gain = episode.get_return() * env_runner.env_config["gain"]
        metrics_logger.log_value("earned", gain, reduce="lifetime_sum")

    def add(*, algorithm, result):
        result["gain"] = algorithm.config.env_config["gain"]

    env = counting_env()
    config = small(lambda _: env(), env_config={"gain": tune.grid_search([1, 3])})
    results = tune.Tuner(
        "PPO",
        param_space=config.callbacks(on_episode_end=log, on_train_result=add),
        tune_config=tune.TuneConfig(metric="earned", mode="max", max_concurrent_trials=1),
        run_config=tune.RunConfig(storage_path="results", stop={"earned": 300}, verbose=0),
    ).fit()
    logged = [
        [
            json.loads(line)
            for line in pathlib.Path(result.path, "result.json").read_text().splitlines()
        ]
        for result in results
    ]
    assert [[row["env_runners"]["earned"] for row in rows] for rows in logged] == [
        [80, 160, 240, 320],
        [240, 480],
    ]
    assert "episode_reward_mean" not in logged[0][0]
    best = results.get_best_result()
    assert best.metrics["gain"] == 3
    assert Algorithm.from_checkpoint(best.checkpoint).train()["gain"] == 3


def test_the_command_runs_callbacks_and_imports_stored_ones_only_with_trust(python_lope, tmp_path):
    (tmp_path / "mine.py").write_text(
        "open('imported', 'w').close()\n"
        "class Score:\n"
        "    def on_train_result(self, *, result):\n"
        "        result['score'] = 10 * result['training_iteration']\n"
    )
    train = ["train", "--run=PPO", "--env=CartPole-v1", "--set=config.callbacks=mine:Score"]
    last = python_lope.json(*train, "--stop={score: 20}", "--out=run")["trials"][0]["last"]
    assert (last["training_iteration"], last["score"]) == (2, 20)

    (tmp_path / "imported").unlink()
    with pytest.raises(ConfigError, match="mine:Score as its callbacks"):
        Algorithm.from_checkpoint("run")
    assert "--trust" in python_lope("resume", "run", "--stop={score: 30}", status=2).stderr
    assert python_lope.json("evaluate", "run", "--episodes=2")["episodes"] == 2
    assert not (tmp_path / "imported").exists()
    again = python_lope.json("resume", "run", "--stop={score: 30}", train[-1])
    assert again["trials"][0]["last"]["score"] == 30

    said = python_lope(*train, "--stop={scoer: 20}", "--out=typo", status=1).stderr
    assert "nearest known one is score" in said


@pytest.mark.parametrize("settings", [{}, {"num_samples": 2}], ids=["alone", "in workers"])
def test_a_callback_ends_a_trial_for_good(settings):
    def end(*, result):
        result["done"] = result["done"] or result["training_iteration"] == 2

    config = small("CartPole-v1").callbacks(on_train_result=end)
    with config.build_algo() as algorithm:
        assert [algorithm.train()["done"] for _ in range(3)] == [False, True, False]
    for resume in (False, True):
        analysis = tune.run(
            "PPO", "run", config=config, stop={"training_iteration": 5}, resume=resume, **settings
        )
        for trial in analysis.trials:
            assert (trial.status, trial.last_result["training_iteration"]) == ("TERMINATED", 2)
            assert trial.checkpoint.path.endswith("checkpoint_000002")
