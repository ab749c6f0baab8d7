"""Reading an experiment's results: the best trial, its checkpoints, and failures."""

import math
import shutil
import tempfile
from pathlib import Path

import pytest

from lope import train, tune
from lope.errors import ConfigError, TrialError
from lope.tune.logger import pretty_print

# Each scope has another winner. The trial that fails has the highest scores of all.
CURVES = {
    "last": [0, 0, 0, 0, 0, 6],
    "all": [0, 30, -30, 0, 0, 1],
    "avg": [20, 2, 2, 2, 2, 2],
    "last-5-avg": [-20, 5, 5, 5, 5, 5],
    "diverges": [1, 1, 1, 1, 1, math.nan],
    "fails": [99, 99],
}


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    def objective(config, curves):
        for step, score in enumerate(curves[config["curve"]], 1):
            with tempfile.TemporaryDirectory() as folder:
                Path(folder, "step").write_text(str(step))
                saved = train.Checkpoint.from_directory(folder) if step % 2 == 0 else None
                train.report({"score": score, "test": {"loss": -score}}, checkpoint=saved)
        if config["curve"] == "fails":
            raise KeyError("the user's own")

    return tune.Tuner(
        tune.with_parameters(objective, curves=CURVES),
        param_space={"curve": tune.grid_search(CURVES)},
        tune_config=tune.TuneConfig(metric="score", mode="max", max_concurrent_trials=1),
        run_config=train.RunConfig(storage_path=tmp_path_factory.mktemp("results"), verbose=0),
    ).fit()


def step_in(checkpoint):
    return int(Path(checkpoint.path, "step").read_text())


@pytest.mark.parametrize("scope", ["last", "all", "avg", "last-5-avg"])
def test_each_scope_has_its_own_best(results, scope):
    assert results.get_best_result(scope=scope).config == {"curve": scope}
    for name in ("test/loss", "loss"):
        assert results.get_best_result(name, "min", scope).config == {"curve": scope}


def test_a_result_has_its_last_report(results):
    assert [result.config["curve"] for result in results] == list(CURVES)
    metrics = results[0].metrics
    assert (metrics["score"], metrics["training_iteration"]) == (6, 6)
    assert metrics["config"] == {"curve": "last"}
    assert math.isnan(results[4].metrics["score"])


def test_the_best_checkpoint_is_not_always_the_latest(results):
    result = results[1]
    assert step_in(result.checkpoint) == 6
    assert step_in(result.get_best_checkpoint()) == 2
    assert step_in(result.get_best_checkpoint("score", "min")) == 4
    kept = [(step_in(checkpoint), row["score"]) for checkpoint, row in result.best_checkpoints]
    assert kept == [(2, 30), (4, 0), (6, 1)]
    assert step_in(results[4].get_best_checkpoint()) == 4  # the later of equals, and never NaN


def test_a_failure_keeps_its_traceback(results):
    assert (results.num_terminated, results.num_errors) == (5, 1)
    assert results[0].error is None and results.errors == [results[5].error]
    assert isinstance(results[5].error, TrialError)
    assert 'raise KeyError("the user\'s own")' in str(results[5].error)


def test_a_mistaken_question_is_refused(results):
    with pytest.raises(ConfigError, match="unknown metric scor; the nearest known one is score"):
        results.get_best_result("scor")
    with pytest.raises(ConfigError, match="unknown metric los;"):
        results[0].get_best_checkpoint("los")
    with pytest.raises(ConfigError, match="mode is 'best'"):
        results.get_best_result(mode="best")
    with pytest.raises(ConfigError, match="scope is 'first'"):
        results.get_best_result(scope="first")


def test_a_moved_folder_can_be_analysed(results, tmp_path, monkeypatch):
    shutil.copytree(results.experiment_path, tmp_path / "moved")
    monkeypatch.chdir(tmp_path)
    analysis = tune.ExperimentAnalysis("moved")
    assert [trial.status for trial in analysis.trials] == ["TERMINATED"] * 5 + ["ERROR"]
    assert analysis.best_config == analysis.best_trial.evaluated_params == {"curve": "last"}
    assert analysis.best_result["score"] == analysis.results["t0000"]["score"] == 6
    assert analysis.best_checkpoint.path == str(tmp_path / "moved/t0000/checkpoint_000006")
    assert analysis.get_best_config("loss", "min", "avg") == {"curve": "avg"}
    assert analysis.get_all_configs(prefix=True)[analysis.best_logdir] == {"config/curve": "last"}

    folder = analysis.get_best_logdir(scope="all")
    assert analysis.get_trial_checkpoints_paths(folder, "loss") == [
        (f"{tmp_path}/moved/t0001/checkpoint_00000{step}", loss)
        for step, loss in [(2, -30), (4, 0), (6, -1)]
    ]
    assert step_in(analysis.get_best_checkpoint("moved/t0001")) == 2
    assert step_in(analysis.get_last_checkpoint(folder)) == 6
    assert tune.Result.from_path("moved/t0002").config == {"curve": "avg"}


def test_pretty_print_sorts_nests_and_leaves_the_config_out():
    result = {"b": {"y": 0.5, "x": True}, "a": "two\nlines", "config": {"lr": 1}, "c": None, "d": 1}
    assert pretty_print(result, exclude=["d"]) == 'a: "two\\nlines"\nb:\n  x: true\n  y: 0.5\n'
