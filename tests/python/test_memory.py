"""Runs whose models remember: recurrent layers and stacked frames."""

from pathlib import Path

import numpy as np
import pytest
from devices import OPENCL
from runs import assert_same_run, rows, stop_at, train
from tuning import experiment, statuses

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"
ENV = "StatelessCartPole-v1"
LSTM = ["config.model.use_lstm=true", "config.model.lstm_cell_size=9"]
GRU = ["config.model.use_gru=true", "config.model.lstm_cell_size=9"]
FRAMES = ["config.model.num_framestacks=3"]


@pytest.mark.parametrize("kind", ["lstm", "gru"])
def test_memory_balances_a_pole_without_velocities(lope, tmp_path, kind):
    file = EXAMPLES / f"ppo-stateless-cartpole-{kind}.yaml"
    lope("train", file, "--seed", 1, "--threads", 1, "--device", "cpu", "--out", "run")
    assert rows(tmp_path / "run")[-1]["env_runners"]["episode_return_mean"] >= 350
    assert lope.json("evaluate", "run", "--episodes", 20)["episode_return_mean"] > 250


@pytest.mark.parametrize(
    ("settings", "threads"),
    [
        (LSTM, 2),
        ([*GRU, *FRAMES, "config.batch_mode=complete_episodes"], 1),
        (FRAMES, 1),
        ([*LSTM, *FRAMES, f"config.device={OPENCL.name}"], 1),
    ],
    ids=["lstm", "gru", "frames", "opencl"],
)
def test_a_run_with_memory_resumes_exactly(lope, tmp_path, settings, threads):
    lope(*train("unbroken", 4, *settings, env=ENV, threads=threads))
    lope(*train("run", 1, *settings, env=ENV, threads=threads))
    lope("resume", "run", *stop_at(4))
    assert_same_run(tmp_path / "run", tmp_path / "unbroken")


def test_minibatches_are_whole_sequences(lope):
    said = lope(*train("run", 1, *LSTM, env=ENV)).stderr
    assert "minibatches have 60 steps and not 64" in said
    message = lope.refuses(*train("other", 1, *LSTM, "config.model.max_seq_len=65", env=ENV))
    assert "minibatch_size (64) is less than one sequence" in message


def test_a_population_hands_on_recurrent_weights(lope, tmp_path, load_tensors):
    config = {"lr": 0.01, "model": {"fcnet_hiddens": [8], "use_lstm": True, "lstm_cell_size": 8}}
    mutations = {"lr": [0], "model": {"max_seq_len": [5, 8]}}
    pbt = {"type": "pbt", "synch": True, "perturbation_interval": 2}
    pbt |= {"hyperparam_mutations": mutations}
    settings = {"scheduler": pbt, "num_samples": 4, "checkpoint": {"frequency": 1}}
    result = lope.json(*experiment(lope, config, 4, **settings))
    assert statuses(result) == ["finished"] * 4
    assert result["lineage"]
    for event in result["lineage"]:
        clone, donor = (
            load_tensors(tmp_path / "run" / trial / f"checkpoint_{iteration:06}")
            for trial, iteration in [
                (event["trial"], event["after_iteration"] + 1),
                (event["donor"], event["donor_iteration"]),
            ]
        )
        name = "default_policy/model/policy.1.weight_hh_l0"
        np.testing.assert_equal(clone[name], donor[name])
