"""The callbacks for MLflow's local store and W&B's offline mode, read back by their own readers."""

import collections
import functools
import json
import os
import signal
import subprocess
import threading
from pathlib import Path
from types import SimpleNamespace

# Before either is imported, so that neither reports to its makers.
os.environ |= {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "DO_NOT_TRACK": "true",
    "WANDB_ERROR_REPORTING": "false",
    "WANDB_MODE": "offline",
}

import mlflow
import pytest
import wandb

from lope import tune
from lope.air.integrations.mlflow import MLflowLoggerCallback
from lope.air.integrations.wandb import WandbLoggerCallback
from lope.errors import ConfigError
from lope.tune.schedulers import PopulationBasedTraining

PPO = {
    "env": "CartPole-v1",
    "num_envs_per_env_runner": 4,
    "train_batch_size": 128,
    "minibatch_size": 64,
    "num_epochs": 1,
    "min_sample_timesteps_per_iteration": 128,
    "model": {"fcnet_hiddens": [4]},
}
QUIET = {"x_disable_stats": True, "x_disable_meta": True, "x_save_requirements": False}


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trackers")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)  # where MLflow keeps artifacts
        for name in ("DATA", "CACHE", "CONFIG", "ARTIFACT"):
            patch.setenv(f"WANDB_{name}_DIR", str(folder))
        uri = f"sqlite:///{folder}/mlflow.db"
        mlflow.MlflowClient(uri).search_experiments()
        yield uri
        wandb.teardown()


def in_mlflow(store, experiment):
    """Each run by its name."""
    client = mlflow.MlflowClient(store)
    runs = client.search_runs([client.get_experiment_by_name(experiment).experiment_id])
    assert len({run.info.run_name for run in runs}) == len(runs)
    return {run.info.run_name: run for run in runs}


def history(store, run, key):
    points = mlflow.MlflowClient(store).get_metric_history(run.info.run_id, key)
    return sorted((point.step, point.value) for point in points)


def read_wandb(file):
    command = [wandb.util.get_core_path(), "leet", "inspect", "--no-observability", "--json"]
    text = subprocess.check_output([*command, "--run-file", file, file.parents[1]], timeout=60)
    records = collections.defaultdict(list)
    for record in map(json.loads, text.splitlines()):
        records[record["type"]].append(record[record["type"]])
    run, config = records["run"][0], {}
    for each in [run["config"], *records["config"]]:
        config |= each["update"]
    return SimpleNamespace(
        **run | {"config": config},
        rows=[each["item"] for each in records["history"]],
        artifacts=[min(each["aliases"]) for each in records["artifact"]],
        exit_code=records["exit"][0]["exit_code"],
    )


def in_wandb(folder):
    """For each run's name, what each of its folders holds, oldest first."""
    logs = map(read_wandb, Path(folder).glob("wandb/offline-run-*/*.wandb"))
    found = collections.defaultdict(list)
    for log in sorted(logs, key=lambda log: (log.display_name, log.start_time)):
        found[log.display_name].append(log)
    return found


def steps_in(log, key):
    return [(row["_step"], row[key]) for row in log.rows]


def fit(tmp_path, trainable, space, callbacks, stop=4, tuning=None, **running):
    settings = tune.RunConfig(
        name="sweep",
        storage_path=tmp_path,
        stop={"training_iteration": stop},
        callbacks=callbacks,
        verbose=0,
        **running,
    )
    return tune.Tuner(trainable, param_space=space, tune_config=tuning, run_config=settings).fit()


def rows_of(result):
    return list(map(json.loads, Path(result.path, "result.json").read_text().splitlines()))


def both(store, experiment, mlflow_options=None, **wandb_options):
    return [
        MLflowLoggerCallback(store, experiment_name=experiment, **mlflow_options or {}),
        WandbLoggerCallback("project", settings=QUIET, **wandb_options),
    ]


def test_concurrent_trials_are_a_run_each(store, tmp_path):
    options = {"tags": {"who": 7}, "save_artifact": True}
    callbacks = both(
        store, "grid", options, excludes=["learners", "gamma"], upload_checkpoints=True, tags=["a"]
    )
    space = PPO | {"lr": tune.grid_search([0.001, 0.01])}
    keeping = tune.CheckpointConfig(checkpoint_frequency=2)
    results = fit(tmp_path, "PPO", space, callbacks, checkpoint_config=keeping)
    runs, logs = in_mlflow(store, "grid"), in_wandb(tmp_path / "sweep")
    assert list(logs) == sorted(runs) == ["sweep_t0000", "sweep_t0001"]
    key = "env_runners/episode_return_mean"
    for name, result, lr in zip(logs, results, [0.001, 0.01], strict=True):
        returns = [
            (row["training_iteration"], row["env_runners"]["episode_return_mean"])
            for row in rows_of(result)
        ]
        run, (log,) = runs[name], logs[name]
        assert history(store, run, key) == steps_in(log, key) == returns
        assert (run.info.status, log.exit_code, run.data.tags["who"]) == ("FINISHED", 0, "7")
        assert (run.data.params["lr"], log.config["lr"]) == (str(lr), lr)
        assert run.data.params["env"] == log.config["env"] == "CartPole-v1"
        assert run.data.params["model/fcnet_hiddens"] == "[4]"
        kept = {each.path for each in mlflow.MlflowClient(store).list_artifacts(run.info.run_id)}
        assert {"result.json", "checkpoint_000004"} <= kept
        assert (log.run_group, log.tags) == ("sweep", ["a"])
        assert "gamma" not in log.config
        assert not [key for row in log.rows for key in row if key.startswith("learners")]
        assert log.artifacts == ["checkpoint_000002", "checkpoint_000004"]


def test_odd_names_and_a_failure(store, tmp_path):
    def objective(config):
        for step in range(3):
            tune.report({"loss (%)": step, "../up": 1, "gap": float("nan"), "text": "x"})
        raise ValueError("on purpose")

    space = {"a,b": "x" * 7000, "kind": dict} | {f"p{i}": i for i in range(120)}
    fit(tmp_path, objective, space, both(store, "odd"))
    (run,), ((log,),) = in_mlflow(store, "odd").values(), in_wandb(tmp_path / "sweep").values()
    assert (run.info.status, log.exit_code) == ("FAILED", 1)
    assert history(store, run, "loss ___") == steps_in(log, "loss (%)") == [(1, 0), (2, 1), (3, 2)]
    assert not {"gap", "text"} & {*run.data.metrics, *log.rows[0]}
    assert (len(run.data.params), run.data.params["kind"]) == (122, "<python dict>")


class Interrupter(tune.Callback):
    def __init__(self, how):
        self.how = how

    def on_trial_result(self, iteration, trials, trial, result, **info):
        if result["training_iteration"] == 2 and self.how is KeyboardInterrupt:
            signal.raise_signal(signal.SIGINT)
        elif result["training_iteration"] == 2:
            raise self.how


@pytest.mark.parametrize("how", [KeyboardInterrupt, ZeroDivisionError])
def test_a_restored_experiment_goes_on_in_its_runs(store, tmp_path, how):
    with pytest.raises(how):
        fit(tmp_path, "PPO", PPO | {"lr": 0.01}, [*both(store, how.__name__), Interrupter(how)])
    (first,) = in_mlflow(store, how.__name__).values()
    assert first.info.status == "KILLED"

    for _ in range(2):  # the second has nothing to send
        running = tune.RunConfig(callbacks=both(store, how.__name__), verbose=0)
        space = PPO | {"lr": 0.02}
        tune.Tuner.restore(tmp_path / "sweep", "PPO", param_space=space, run_config=running).fit()
    (run,), (logs,) = in_mlflow(store, how.__name__).values(), in_wandb(tmp_path / "sweep").values()
    assert (run.info.run_id, run.info.status) == (first.info.run_id, "FINISHED")
    assert (run.data.params["lr"], run.data.tags["config/lr"]) == ("0.01", "0.02")
    assert [(log.run_id, log.exit_code) for log in logs] == [
        (logs[0].run_id, 255),
        (logs[0].run_id, 0),
    ]
    key = "num_env_steps_sampled_lifetime"
    expected = [(step, 128 * step) for step in range(1, 5)]
    assert history(store, run, key) == steps_in(logs[0], key) + steps_in(logs[1], key) == expected


def hold_up(monkeypatch, owner, name, is_back, is_down):
    """Until an event is set, a service's function fails, or else hangs."""
    function = getattr(owner, name)

    @functools.wraps(function)
    def late(*arguments, **keywords):
        if is_down and not is_back.is_set():
            raise ConnectionError("on purpose")
        assert is_back.wait(60)
        return function(*arguments, **keywords)

    monkeypatch.setattr(owner, name, late)


@pytest.mark.parametrize("service", ["prompt", "slow", "slow until a restart", "down"])
def test_pbt_changes_a_config_within_one_run(store, tmp_path, monkeypatch, service):
    is_back, starts = threading.Event(), collections.Counter()
    trackers = both(store, f"pbt {service}", log_config=True)

    class Watcher(tune.Callback):
        def on_trial_start(self, iteration, trials, trial, **info):
            starts[trial.trial_id] += 1
            if service == "slow until a restart" and starts["t0001"] == 2:
                is_back.set()
                for tracker in trackers:
                    tracker._courier.wait(60)

        def on_trial_complete(self, iteration, trials, trial, **info):
            if all(each.status == each.TERMINATED for each in trials):
                is_back.set()

    if service != "prompt":
        monkeypatch.setattr("lope.air.integrations._courier._LONGEST_PAUSE", 0.001)
        hold_up(monkeypatch, mlflow.MlflowClient, "create_run", is_back, service == "down")
        hold_up(monkeypatch, wandb, "init", is_back, service == "down")

    class Climber(tune.Trainable):
        def step(self):
            return {"score": self.config["pace"]}

        def save_checkpoint(self, folder):
            Path(folder, "state").touch()

        def load_checkpoint(self, folder):
            pass

    pbt = PopulationBasedTraining(
        perturbation_interval=2, hyperparam_mutations={"pace": tune.uniform(10, 20)}
    )
    tuning = tune.TuneConfig("max", "score", scheduler=pbt, max_concurrent_trials=1)
    space = {"pace": tune.grid_search([15.0, 1.0])}
    results = fit(tmp_path, Climber, space, [*trackers, Watcher()], 6, tuning)
    run = in_mlflow(store, f"pbt {service}")["sweep_t0001"]
    (log,) = in_wandb(tmp_path / "sweep")["sweep_t0001"]
    last = results[1].config["pace"]
    assert (run.data.params["pace"], run.data.tags["config/pace"]) == ("1.0", str(last))
    assert log.config["pace"] == last
    paces = [pace for _, pace in steps_in(log, "config/pace")]
    assert paces == pytest.approx([row["score"] for row in rows_of(results[1])])


@pytest.mark.parametrize("recovers", [True, False])
def test_a_service_that_hangs_and_fails_loses_nothing(
    store, tmp_path, monkeypatch, capfd, recovers
):
    is_over = threading.Event()

    class Watcher(tune.Callback):
        def on_trial_complete(self, iteration, trials, trial, **info):
            is_over.set()

    def fail(*arguments, **keywords):
        if not is_over.wait(60):
            pytest.fail("the trial waited for the service")
        if recovers:
            monkeypatch.undo()
        raise ConnectionError("on purpose")

    name = f"recovers {recovers}"
    monkeypatch.setattr(mlflow.MlflowClient, "log_batch", fail)
    results = fit(tmp_path, "PPO", PPO, [Watcher(), *both(store, name)[:1]])
    assert (results.num_errors, len(rows_of(results[0]))) == (0, 4)
    told = capfd.readouterr().err
    assert told.count("logging to MLflow failed") == 1
    assert ("Tuner.restore with the same callback" in told) != recovers
    monkeypatch.undo()
    if not recovers:
        running = tune.RunConfig(callbacks=both(store, name)[:1], verbose=0)
        tune.Tuner.restore(tmp_path / "sweep", "PPO", run_config=running).fit()
    (run,) = in_mlflow(store, name).values()
    assert run.info.status == "FINISHED"
    assert history(store, run, "training_iteration") == [(step, step) for step in range(1, 5)]


def test_a_brief_failure_at_the_very_end_is_tried_again(store, tmp_path, monkeypatch):
    tracker, failures = both(store, "brief")[0], []

    def fail_twice(*arguments, **keywords):
        assert tracker._courier._is_ending.wait(60)
        failures.append(ConnectionError("on purpose"))
        if len(failures) == 2:
            monkeypatch.undo()
        raise failures[-1]

    monkeypatch.setattr(mlflow.MlflowClient, "log_batch", fail_twice)
    fit(tmp_path, "PPO", PPO, [tracker])
    (run,) = in_mlflow(store, "brief").values()
    assert (len(failures), run.info.status) == (2, "FINISHED")
    assert history(store, run, "training_iteration") == [(step, step) for step in range(1, 5)]


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: MLflowLoggerCallback("nonsense://store"), "cannot log to MLflow"),
        (lambda: MLflowLoggerCallback(tags={"a,b": 1}), "name of a tag"),
        (WandbLoggerCallback, "needs a project"),
        (lambda: WandbLoggerCallback("a/b"), "cannot log to Weights"),
        (lambda: WandbLoggerCallback("a", entty="b"), "takes entty"),
        (lambda: WandbLoggerCallback("a", id="b"), "lope sets id"),
    ],
)
def test_a_mistake_is_raised_before_any_trial(store, tmp_path, make, words):
    with pytest.raises(ConfigError, match=words):
        fit(tmp_path, "PPO", PPO, [make()])
    assert list(tmp_path.iterdir()) == []


def test_the_paths_of_2021():
    from lope.tune.integration import mlflow, wandb

    assert mlflow.MLflowLoggerCallback is MLflowLoggerCallback
    assert wandb.WandbLoggerCallback is WandbLoggerCallback
