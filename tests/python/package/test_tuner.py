"""Tuner and tune.run: how Tune's settings become an experiment, and carrying one on."""

import contextlib
import datetime
import json
import signal
import sqlite3
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from lope import air, train, tune
from lope.agents.ppo import PPOTrainer
from lope.algorithms.ppo import PPO, PPOConfig
from lope.errors import ConfigError
from lope.tune.result import TRAINING_ITERATION
from lope.tune.schedulers import (
    ASHAScheduler,
    FIFOScheduler,
    MedianStoppingRule,
    PopulationBasedTraining,
)
from lope.tune.search import BasicVariantGenerator, ConcurrencyLimiter, TPESearch
from lope.tune.stopper import CombinedStopper, MaximumIterationStopper, TimeoutStopper

TINY = {
    "env": "CartPole-v1",
    "train_batch_size": 256,
    "min_sample_timesteps_per_iteration": 0,
    "model": {"fcnet_hiddens": (8,)},
}
ONCE = {"training_iteration": 1}


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def stored(results):
    return json.loads(Path(results.experiment_path, "experiment.json").read_text())


def make_counter():
    """Made in a function, so that workers need not import this file."""

    class Counter(tune.Trainable):
        def setup(self, config, start=0):
            self.total = start

        def step(self):
            self.total += self.config["step"]
            return {"total": self.total}

        def save_checkpoint(self, folder):
            Path(folder, "total").write_text(str(self.total))

        def load_checkpoint(self, folder):
            self.total = int(Path(folder, "total").read_text())

    return Counter


def test_every_setting_reaches_the_experiment():
    config = PPOConfig().update_from_dict(TINY).training(lr=tune.loguniform(1e-4, 1e-2))
    results = tune.Tuner(
        tune.with_resources(PPO, {"CPU": 1, "GPU": 0, "memory": 1e9}),
        param_space=config,
        tune_config=tune.TuneConfig(
            mode="min",
            scheduler=ASHAScheduler(metric="episode_len_mean", max_t=2, reduction_factor=3),
            search_alg=ConcurrencyLimiter(TPESearch(n_startup_trials=1, seed=7), 1),
            num_samples=2,
            max_concurrent_trials=2,
            time_budget_s=datetime.timedelta(hours=1),
        ),
        run_config=air.RunConfig(
            stop={"timesteps_total": 1000, "episode_reward_mean": float("inf")},
            failure_config=air.FailureConfig(max_failures=-1),
            checkpoint_config=train.CheckpointConfig(3, "episode_len_mean", "min", 1, False),
        ),
    ).fit()
    expected = {
        "run": "PPO",
        "metric": "episode_len_mean",
        "mode": "min",
        "seed": 7,
        "num_samples": 2,
        "max_concurrent_trials": 1,
        "max_failures": 1_000_000,
        "time_budget_s": 3600,
        "stop": {"timesteps_total": 1000, "episode_reward_mean": 1e38},
        "resources_per_trial": {"cpu": 1, "gpu": 0},
    }
    document = stored(results)
    assert {key: document[key] for key in expected} == expected
    assert document["config"]["lr"] == {"loguniform": [1e-4, 1e-2]}
    assert document["search"].items() >= {"type": "tpe", "n_startup_trials": 1}.items()
    asha = {"type": "asha", "max_t": 2, "reduction_factor": 3}
    assert document["scheduler"].items() >= asha.items()
    kept = {"num_to_keep": 3, "score_order": "min", "frequency": 1, "at_end": False}
    assert document["checkpoint"].items() >= kept.items()

    config = results[1].config
    assert (config["env"], config["seed"], config["sgd_minibatch_size"]) == ("CartPole-v1", 8, 256)
    metrics = results[1].metrics
    assert metrics["episode_reward_mean"] == metrics["env_runners"]["episode_return_mean"]


@pytest.mark.parametrize(
    ("scheduler", "expected"),
    [
        (FIFOScheduler(), {"type": "fifo"}),
        (
            MedianStoppingRule("timesteps_total", grace_period=9, min_samples_required=2),
            {"type": "median", "time_attr": "timesteps_total", "min_samples_required": 2},
        ),
        (
            PopulationBasedTraining(
                hyperparam_mutations={"num_sgd_iter": (1, 2), "lr": tune.uniform(0, 1)},
                perturbation_factors=(2, 0.5),
                synch=True,
            ),
            {"type": "pbt", "perturbation_factors": [2, 0.5], "synch": True},
        ),
    ],
)
def test_a_scheduler_reaches_the_experiment(scheduler, expected):
    analysis = tune.run("PPO", config=TINY, stop=ONCE, scheduler=scheduler, num_samples=2)
    assert stored(analysis)["scheduler"].items() >= expected.items()


def test_pbt_mutates_objects_tuples_and_drawn_values():
    mutations = {"step": lambda: 100, "shape": [(1, 1), (2, 2)], "kind": [int, float]}
    analysis = tune.run(
        make_counter(),
        config={"step": tune.grid_search([1, 10]), "shape": (1, 1), "kind": int},
        scheduler=PopulationBasedTraining(
            metric="total",
            mode="max",
            perturbation_interval=1,
            hyperparam_mutations=mutations,
            resample_probability=1,
            synch=True,
        ),
        stop={"training_iteration": 2},
        max_concurrent_trials=1,
    )
    assert [trial.last_result["total"] for trial in analysis.trials] == [10 + 100, 10 + 10]
    assert analysis.best_config["shape"] in mutations["shape"]
    assert analysis.best_config["kind"] in mutations["kind"]


def test_the_same_name_twice_keeps_both_results(tmp_path, capfd):
    def run(lr, **more):
        config = TINY | {"lr": lr}
        return tune.run("PPO", name="same", local_dir="runs", config=config, **more)

    first = run(0.1, stop=ONCE)
    rows = Path(first.trials[0].path, "result.json").read_bytes()
    second = run(0.2, stop=ONCE)
    assert first.experiment_path == str(tmp_path / "runs" / "same")
    assert second.experiment_path == str(tmp_path / "runs" / "same-2")
    assert f"goes to {second.experiment_path}" in capfd.readouterr().err
    assert (first.best_config["lr"], second.best_config["lr"]) == (0.1, 0.2)

    resumed = run(0.2, stop={"training_iteration": 3}, resume=True)
    assert resumed.experiment_path == second.experiment_path
    assert resumed.best_result["training_iteration"] == 3
    assert Path(first.trials[0].path, "result.json").read_bytes() == rows


def test_an_interrupted_experiment_is_restored_with_its_objects():
    class Interrupter(tune.Callback):
        def on_trial_result(self, iteration, trials, trial, result, **info):
            if (trial.trial_id, result["training_iteration"]) == ("t0001", 1):
                signal.raise_signal(signal.SIGINT)

    trainable = tune.with_parameters(make_counter(), start=1000)
    space = {"step": tune.grid_search([1, 2, 3]), "kind": int}
    tuner = tune.Tuner(
        trainable,
        param_space=space,
        tune_config=tune.TuneConfig(max_concurrent_trials=1),
        run_config=tune.RunConfig(
            "a", ".", stop={"training_iteration": 5}, callbacks=[Interrupter()]
        ),
    )
    assert not tune.Tuner.can_restore("a")
    with pytest.raises(KeyboardInterrupt):
        tuner.fit()
    assert tune.Tuner.can_restore("a") and tuner.get_results().num_terminated < 3

    assert tune.Tuner.restore("a", trainable).get_results()[0].metrics["total"] == 1005
    with pytest.raises(ConfigError, match="<python int>"):
        tune.Tuner.restore("a", trainable).fit()
    results = tune.Tuner.restore("a", trainable, param_space=space).fit()
    assert [result.metrics["total"] for result in results] == [1005, 1010, 1015]
    with pytest.raises(ConfigError, match="say what is best"):
        results.get_best_result("total")
    assert results.get_best_result("total", "max").config == {"step": 3, "kind": int}


def test_restoring_extends_an_experiment_and_never_shortens_it():
    def restored(**settings):
        return tune.Tuner.restore("lope_results/a", "PPO", **settings).fit()

    tune.run("PPO", name="a", config=TINY, stop=ONCE, num_samples=2)
    assert len(restored(tune_config=tune.TuneConfig(num_samples=3))) == 3
    later = tune.RunConfig(stop={TRAINING_ITERATION: 2})
    results = restored(tune_config=tune.TuneConfig(max_concurrent_trials=1), run_config=later)
    assert [result.metrics["training_iteration"] for result in results] == [2, 2, 2]
    assert stored(results)["num_samples"] == 3


def test_failed_trials_raise_from_run_and_are_retried_only_on_request(tmp_path):
    def objective(config):
        return {"size": len(Path(config["file"]).read_text())}

    config = {"file": str(tmp_path / "data")}
    with pytest.raises(tune.TuneError, match="1 of 1 trials failed") as raised:
        tune.run(objective, name="a", config=config)
    assert "FileNotFoundError" in str(raised.value.__cause__)
    (tmp_path / "data").write_text("four")
    assert tune.Tuner.restore("lope_results/a", objective).fit().num_errors == 1
    results = tune.Tuner.restore("lope_results/a", objective, resume_errored=True).fit()
    assert results.errors == [] and results[0].metrics["size"] == 4


def test_fail_fast_starts_no_more_trials():
    analysis = tune.run(
        lambda config: {"score": 1 / config["x"]},
        config={"x": tune.grid_search([1, 0, 2, 3])},
        max_concurrent_trials=1,
        fail_fast=True,
        raise_on_failed_trial=False,
    )
    assert [trial.status for trial in analysis.trials[:2]] == ["TERMINATED", "ERROR"]
    assert [trial for trial in analysis.trials[2:] if trial.last_result.get("score")] == []


def test_callbacks_and_a_stop_function_see_every_report():
    seen = []

    class Recorder(tune.Callback):
        def on_trial_start(self, iteration, trials, trial, **info):
            seen.append(trial.config)

        def on_trial_result(self, iteration, trials, trial, result, **info):
            seen.append(result["total"])

        def on_trial_complete(self, iteration, trials, trial, **info):
            seen.append(trial.status)

        def on_experiment_end(self, trials, **info):
            seen.append(len(trials))

    tune.register_trainable("counter", make_counter())
    tune.run(
        "counter",
        config={"step": tune.grid_search([2, 3])},
        stop=lambda trial_id, result: result["total"] % 6 == 0,
        callbacks=[Recorder()],
        max_concurrent_trials=1,
    )
    assert seen == [{"step": 2}, 2, 4, 6, "TERMINATED", {"step": 3}, 3, 6, "TERMINATED", 2]


def test_a_stopper_ends_an_unlimited_search():
    class Enough(tune.Stopper):
        reports = 0

        def __call__(self, trial_id, result):
            self.reports += 1
            return False

        def stop_all(self):
            return self.reports == 5

    analysis = tune.run(
        make_counter(),
        name="a",
        config={"step": tune.grid_search([1, 2, 3])},
        num_samples=-1,
        stop=CombinedStopper(MaximumIterationStopper(2), Enough(), TimeoutStopper(3600)),
        max_concurrent_trials=1,
    )
    assert [trial.last_result["total"] for trial in analysis.trials] == [2, 4, 3]
    assert stored(analysis)["num_samples"] == 333_333
    with pytest.raises(ConfigError, match="a function ended the trials"):
        tune.Tuner.restore("lope_results/a", make_counter()).fit()


def test_a_registered_environment_gets_its_tuples():
    def make(config):
        import gymnasium

        assert config["limits"] == (5, 7)
        return gymnasium.make("CartPole-v1", max_episode_steps=config["limits"][config["pick"]])

    env_config = {"limits": (5, 7), "pick": tune.grid_search([0, 1])}
    tuner = tune.Tuner(
        "PPO",
        param_space=TINY | {"env": "short", "env_config": env_config},
        tune_config=tune.TuneConfig(max_concurrent_trials=1),
        run_config=tune.RunConfig(stop=ONCE),
    )
    tune.register_env("short", make)
    assert [result.metrics["episode_len_mean"] for result in tuner.fit()] == [5, 7]


def test_a_checkpoint_with_the_scripts_own_environment_loads_again():
    def make(config):
        import gymnasium

        return gymnasium.make("CartPole-v1", max_episode_steps=3)

    best = tune.run(PPOTrainer, config=TINY | {"env": make}, stop=ONCE).best_checkpoint
    with PPO.from_checkpoint(best) as algorithm:
        assert algorithm.train()["episode_len_mean"] == 3 and algorithm.iteration == 2


def test_settings_without_effect_are_reported_once(capfd):
    tune.Tuner(
        "PPO",
        param_space=TINY,
        tune_config=tune.TuneConfig(trial_name_creator=str),
        run_config=tune.RunConfig(stop=ONCE, progress_reporter=tune.CLIReporter(["loss"])),
    ).fit()
    assert capfd.readouterr().err.count("no effect: trial_name_creator, progress_reporter") == 1


class OwnStep(PPO):
    def step(self):
        pass


class OwnRule(FIFOScheduler):
    def on_trial_result(self, *arguments):
        pass


class OnSave(tune.Callback):
    def on_checkpoint(self, **info):
        pass


def test_a_run_restored_from_a_checkpoint_equals_one_that_never_stopped(capfd):
    def weights(iterations, **settings):
        analysis = tune.run("PPO", config=TINY, stop={TRAINING_ITERATION: iterations}, **settings)
        return analysis, PPO.from_checkpoint(analysis.best_trial.checkpoint).get_weights()

    first, whole = weights(2)[0], weights(4)[1]
    for settings in ({}, {"max_concurrent_trials": 1}):  # in this process, and in a worker
        later = weights(3, name="later", restore=first.best_trial.checkpoint, **settings)[0]
        found = weights(4, name="later", resume=True, **settings)[1]
        np.testing.assert_equal(found, whole)
        rows = Path(later.best_logdir, "result.json").read_text().splitlines()
        assert [json.loads(row)[TRAINING_ITERATION] for row in rows] == [3, 4]
    assert "rows up to the checkpoint" not in capfd.readouterr().err


def test_a_trainable_starts_from_the_checkpoint_to_restore():
    Path("start").mkdir()
    Path("start/total").write_text("40")

    def count(config, checkpoint_dir=None):
        return {"total": int(Path(checkpoint_dir, "total").read_text()) + 2}

    assert tune.run(count, restore="start").best_result["total"] == 42
    saved = make_counter()({"step": 5})
    saved.train()
    analysis = tune.run(make_counter(), config={"step": 1}, stop=ONCE, restore=saved.save("five"))
    assert analysis.best_result["total"] == 6


@pytest.mark.parametrize(
    ("space", "forged"),
    [
        ({"env": tune.grid_search(["CartPole-v1"])}, {"env": "planted:Env"}),
        (
            {"callbacks": tune.grid_search([None])},
            {"config": {"callbacks": "planted:Callbacks"}},
        ),
    ],
)
def test_a_module_that_only_the_database_names_is_not_imported(space, forged, monkeypatch):
    Path("planted.py").write_text("open('imported', 'w')")
    monkeypatch.syspath_prepend(".")
    folder = tune.run("PPO", config=TINY | space, stop=ONCE).experiment_path
    with contextlib.closing(sqlite3.connect(Path(folder, "experiment.db"))) as database, database:
        database.execute("UPDATE tuning SET parameters = ?", [json.dumps(forged)])
    further = tune.RunConfig(stop={TRAINING_ITERATION: 2})
    with pytest.raises(ConfigError, match=r"planted.* runs its code"):
        tune.Tuner.restore(folder, "PPO", run_config=further).fit()
    assert not Path("imported").exists()


def exploring(function, trainable, config, mutations, metric):
    pbt = PopulationBasedTraining(
        perturbation_interval=1,
        hyperparam_mutations=mutations,
        resample_probability=0,
        perturbation_factors=(2, 2),
        custom_explore_fn=function,
        synch=True,
    )
    settings = {"metric": metric, "mode": "max", "stop": {TRAINING_ITERATION: 2}, "name": "pbt"}
    return tune.run(trainable, config=config, scheduler=pbt, **settings)


def test_custom_explore_fn_amends_a_mutated_config():
    def explore(config):
        config["step"] += config["fixed"]["bonus"]
        return config

    config = {"step": tune.grid_search([1, 3]), "fixed": {"bonus": 10}}
    analysis = exploring(explore, make_counter(), config, {"step": tune.randint(1, 99)}, "total")
    assert [trial.last_result["total"] for trial in analysis.trials] == [3 + 3 * 2 + 10, 3 + 3]
    with pytest.raises(ConfigError, match="explore>, and lope stores no code"):
        tune.Tuner.restore(analysis.experiment_path, make_counter()).fit()
    with pytest.raises(ConfigError, match="changed fixed, which is the same in every trial"):
        exploring(lambda old: old | {"fixed": 1}, make_counter(), config, {"step": [1, 3]}, "total")


def test_custom_explore_fn_mends_an_algorithms_illegal_value_under_older_names():
    def explore(config):
        config["num_sgd_iter"] = round(10 * config["lambda"])
        config["lambda"] = min(config["lambda"], 1)
        return config

    config = TINY | {"lambda": 0.6, "seed": tune.grid_search([1, 2]), "num_sgd_iter": 1}
    mutations = {"lambda": lambda: 0.6, "num_sgd_iter": [1, 2]}
    analysis = exploring(explore, "PPO", config, mutations, "episode_reward_mean")
    found = {(trial.config["lambda"], trial.config["num_epochs"]) for trial in analysis.trials}
    assert found == {(0.6, 1), (1, 12)}


def test_a_placement_group_is_the_sum_of_its_bundles():
    group = tune.PlacementGroupFactory([{"CPU": 0.5}, {"CPU": 0.25, "GPU": 0}])
    analysis = tune.run(
        lambda config: tune.get_context().get_trial_resources(), resources_per_trial=group
    )
    assert (analysis.best_result["CPU"], analysis.best_result["GPU"]) == (0.75, 0)


def test_a_trials_config_builds_an_algorithm_without_a_warning(capfd):
    PPOTrainer(tune.run("PPO", config=TINY, stop=ONCE).best_config).stop()
    assert "warning" not in capfd.readouterr().err


def run_ppo(**settings):
    return lambda: tune.run("PPO", **{"config": TINY, "stop": ONCE} | settings)


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: tune.Tuner("ppo"), "did you mean PPO"),
        (lambda: tune.run("APEX"), "no APEX; the nearest algorithm is DQN, with num_env_runners"),
        (lambda: tune.Tuner("PG"), "the nearest algorithm is A2C"),  # though spelled like DDPG
        (lambda: tune.Tuner(PPOConfig()), "the trainable must be"),
        (lambda: tune.Tuner(OwnStep), "OwnStep defines step"),
        (lambda: tune.Tuner("PPO", tune_config={"metric": "a"}), "must be a lope.tune.TuneConfig"),
        (lambda: tune.Tuner.restore("nowhere", "PPO"), "nowhere does not exist"),
        (lambda: tune.Tuner.restore(".", "PPO", restart_errored=True), "restart_errored"),
        (lambda: ASHAScheduler(stop_last_trials=False), "stop_last_trials"),
        (lambda: MedianStoppingRule(hard_stop=False), "hard_stop"),
        (lambda: PopulationBasedTraining(custom_explore_fn=dict), "custom_explore_fn"),
        (lambda: BasicVariantGenerator([{"lr": 1}]), "points_to_evaluate"),
        (run_ppo(scheduler=OwnRule()), "on_trial_result would never be called"),
        (run_ppo(callbacks=[OnSave()]), "never calls OnSave.on_checkpoint"),
        (run_ppo(mode="max", scheduler=ASHAScheduler(mode="min")), "'min' in AsyncHyperBand"),
        (run_ppo(config=TINY | {"gama": 0.9}), "gamma"),
        (run_ppo(config=TINY | {"gamma": tune.uniform(0.5, 2)}), "can give 2"),
        (run_ppo(config=TINY | {"seed": 1}, search_alg=TPESearch(seed=2)), "has one"),
        (run_ppo(metric="episode_reward_meen"), "unknown metric"),
        (run_ppo(resources_per_trial={"tpu": 1}), "tpu"),
        (run_ppo(storage_path="s3://bucket"), "not a path on this machine"),
        (run_ppo(restore="checkpoint"), "restore"),
        (run_ppo(name="a", resume=True), "no experiment named a"),
        (run_ppo(fail_fast=True, max_failures=1), "max_failures must be 0"),
    ],
)
def test_a_mistake_is_refused_before_anything_is_written(attempt, message, tmp_path):
    with pytest.raises(ConfigError, match=message):
        attempt()
    assert list(tmp_path.iterdir()) == []


def test_importing_it_imports_no_extra():
    script = (
        "import sys, lope.tune, lope.train, lope.air;"
        "print({'pandas', 'optuna', 'torch', 'ray'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"
