"""Mistakes in a tuned experiment, and values that must stay text."""

import os
import re

import pytest
from tuning import RATES, experiment, program, statuses

HUNDRED_AND_ONE = {"grid_search": [0.5 + step / 1000 for step in range(101)]}


@pytest.mark.parametrize(
    ("config", "words"),
    [
        ({"lr": {"uniform": [0.1, 0.01]}}, ["config.lr", "reversed"]),
        ({"lr": {"uniform": [0.1, 0.1]}}, ["config.lr", "empty"]),
        ({"num_epochs": {"randint": [3, 3]}}, ["config.num_epochs", "empty"]),
        ({"lr": {"choice": []}}, ["config.lr", "one value or more"]),
        ({"lr": {"grid_search": []}}, ["config.lr", "one value or more"]),
        ({"lr": {"loguniform": [0, 1]}}, ["config.lr", "above 0"]),
        ({"lr": {"loguniform": [-1, 1]}}, ["config.lr", "above 0"]),
        ({"gamma": {"uniform": [0.9, 1.1]}}, ["config.gamma", "1.1"]),
        ({"num_epochs": {"randint": [0, 5]}}, ["config.num_epochs", "0"]),
        ({"num_epochs": {"uniform": [1, 5]}}, ["config.num_epochs", "integer"]),
        ({"model": {"fcnet_activation": {"choice": ["relu", "rely"]}}}, ["activation", "rely"]),
        ({"lr": {"eval": "__import__('os').mkdir('ran')"}}, ["config.lr", "eval"]),
        (dict.fromkeys(["gamma", "lambda", "lr"], HUNDRED_AND_ONE), ["1030301", "1000000"]),
    ],
)
def test_a_bad_space_is_refused_before_anything_is_written(lope, tmp_path, config, words):
    message = lope.refuses(*experiment(lope, config)).replace(",", "")
    assert all(word in message for word in words), message
    assert os.listdir(tmp_path) == ["run.json"]


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"metric": "episode_retrun_mean"}, ["episode_retrun_mean", "episode_return_mean"]),
        ({"scheduler": {"type": "asha", "time_attr": "epoch"}}, ["time_attr", "epoch"]),
        ({"stop": {"happiness": 1}}, ["happiness"]),
        ({"num_samples": 1000001}, ["num_samples", "1000000"]),
        ({"resources_per_trial": {"cpu": 4000}}, ["4000", str(len(os.sched_getaffinity(0)))]),
        ({"resources_per_trial": {"gpu": 0.5}}, ["0.5", "GPU"]),
    ],
)
def test_a_setting_that_can_never_work_is_refused_at_once(lope, tmp_path, settings, words):
    no_cards = {"CUDA_VISIBLE_DEVICES": "", "OCL_ICD_VENDORS": str(tmp_path)}
    message = lope.refuses(*experiment(lope, RATES, **settings), env=no_cards).replace(",", "")
    assert all(word in message for word in words), message
    assert os.listdir(tmp_path) == ["run.json"]


def test_a_metric_that_a_program_never_reports_is_named(lope):
    args = program(lope, """echo 'lope: {"scores": 1}'""", {}, num_samples=500)
    assert re.search(r"\bscore\b.*\bscores\b", lope.refuses(*args))
    assert lope.json("status", "run")["counts"]["pending"] > 100


def test_values_are_neither_run_nor_shown_raw(lope, tmp_path):
    values = [
        "$(mkdir ran)",
        "; mkdir ran",
        "`mkdir ran`",
        "'); DROP TABLE trials; --",
        "\x1b[2J%n",
    ]
    config = {"odd\x1b[1m": {"grid_search": values}}
    done = lope(*program(lope, """echo 'lope: {"score": 1}'""", config))
    trials = lope.json("status", "run")["trials"]
    assert [trial["config"] for trial in trials] == [{"odd\x1b[1m": value} for value in values]
    assert list(tmp_path.rglob("ran")) == []
    for text in [done.stderr, lope("status", "run").stdout]:
        assert all(line.isprintable() for line in text.split("\n"))
        assert "\\x1b[2J%n" in text


def test_fifty_parameters_make_no_path_longer(lope, tmp_path):
    plugin = str(lope.command.parent / "plugins" / "moody.so")
    fifty = {f"a_parameter_with_a_long_name_{number}": {"uniform": [0, 1]} for number in range(50)}

    def lengths(out, env_config):
        args = experiment(lope, {"env_config": env_config}, out=out, env=plugin, num_samples=2)
        assert statuses(lope.json(*args)) == ["finished"] * 2
        paths = (tmp_path / out).rglob("*")
        return sorted(len(str(path.relative_to(tmp_path / out))) for path in paths)

    tuned = lengths("fifty", fifty)
    assert tuned == lengths("none", {})
    assert max(tuned) <= 80
