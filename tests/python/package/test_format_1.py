"""Every later lope must open, act from and resume tests/fixtures/format-1."""

import json
import subprocess
import sys

import headers
import numpy as np
import pytest
from format_1 import EXPECTED, HOME, copy_of
from runs import bits, stop_at
from tuning import iterations_of, rows, statuses

from lope import Policy, tune
from lope.algorithms import Algorithm

CLOSE = {"rtol": 1e-3, "atol": 1e-4}  # instruction sets round differently


def arrays(observation):
    if isinstance(observation, dict):
        return {key: np.array(part) for key, part in observation.items()}
    return np.array(observation)


@pytest.mark.parametrize("instructions", [None, "plain"])
@pytest.mark.parametrize("name", EXPECTED["plays"])
def test_a_policy_acts_as_it_did(name, instructions, tmp_path, monkeypatch):
    if instructions:
        monkeypatch.setenv("LOPE_INSTRUCTION_SET", instructions)
    folder = copy_of(name, tmp_path)
    for policy_id, steps in EXPECTED["plays"][name].items():
        policy = Policy.load(folder, policy_id)
        state = policy.get_initial_state()
        for step in steps:
            observation = arrays(step["observation"])
            action, state, extras = policy.compute_single_action(observation, state, explore=False)
            np.testing.assert_allclose(action, step["action"], **CLOSE)
            for key, value in step["extras"].items():
                np.testing.assert_allclose(extras[key], value, **CLOSE)


@pytest.mark.parametrize("name", EXPECTED["plays"])
def test_the_commands_open_it(lope, name):
    copy_of(name, lope.cwd)
    assert lope.json("inspect", name)["lope_format"] == 1
    lope("export", name, "--onnx=policy.onnx", *(["--policy=first"] if name == "agents" else []))
    if name != "converted":  # whose module only Python could make
        assert lope.json("evaluate", name, "--episodes=1")["episodes"] == 1


@pytest.mark.parametrize("name", ["filters", "agents", "replay"])
def test_a_checkpoint_gives_up_all_its_state_and_trains_on(name, tmp_path):
    folder = copy_of(name, tmp_path)
    steps = headers.metadata(folder / "state.safetensors", "progress")
    with Algorithm.from_checkpoint(folder) as algorithm:
        again = tmp_path / algorithm.save_to_path(tmp_path / "again")
        assert bits(folder).items() <= bits(again).items()
        assert {file.name for file in folder.iterdir()} == {file.name for file in again.iterdir()}
        result = algorithm.train()
        later = bits(algorithm.save_to_path(tmp_path / "later"))
    assert result["training_iteration"] == 9
    assert result["num_env_steps_sampled_lifetime"] > steps["num_env_steps_sampled_lifetime"]
    weights = [key for key in later if "/model/" in key and not key.startswith("past/")]
    assert any(later[key] != bits(folder)[key] for key in weights)


@pytest.mark.parametrize("name", EXPECTED["status"])
def test_an_experiment_stands_as_it_did(lope, name):
    folder, expected = copy_of(name, lope.cwd), EXPECTED["status"][name]
    status = lope.json("status", name)
    trials = [[each[key] for key in ("status", "parameters", "last")] for each in status["trials"]]
    assert {"best": status["best"], "trials": trials, "lineage": status.get("lineage")} == expected
    lope("report", name)
    rates = [result.config["lr"] for result in tune.Tuner.restore(folder, "PPO").get_results()]
    assert rates == [parameters["config"]["lr"] for _, parameters, _ in trials]


def test_the_interrupted_population_goes_on(lope):
    copy_of("pbt", lope.cwd)
    before = lope.json("status", "pbt")
    assert before["lineage"]
    assert statuses(before) == ["paused"] * 2  # and one has yet to take up its inheritance
    earlier = [rows(trial) for trial in before["trials"]]
    last = max(map(len, earlier)) + 2
    after = lope.json("resume", "pbt", *stop_at(last))
    assert statuses(after) == ["finished"] * 2
    for trial, old in zip(after["trials"], earlier, strict=True):
        assert iterations_of(trial) == [*range(1, last + 1)]
        assert rows(trial)[: len(old)] == old
    assert after["lineage"][: len(before["lineage"])] == before["lineage"]


def test_the_search_goes_on_from_its_history(lope):
    copy_of("asha", lope.cwd)
    before = lope.json("status", "asha")
    assert "stopped" in statuses(before)
    after = lope.json("resume", "asha", "--num-samples=6")
    assert [each["last"] for each in after["trials"][:4]] == [t["last"] for t in before["trials"]]
    assert set(statuses(after)) <= {"finished", "stopped"}
    assert len({json.dumps(trial["parameters"]) for trial in after["trials"]}) == 6


def test_the_script_replaces_no_fixture(tmp_path):
    copy_of("filters", tmp_path)
    done = subprocess.run([sys.executable, HOME / "make.py", tmp_path], capture_output=True)
    assert b"never made again" in done.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["filters"]
