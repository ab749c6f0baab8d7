"""The example that tunes a Keras model's shape by PBT, run as a user runs it."""

import itertools
import json
import os
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

SCRIPT = Path(__file__).resolve().parents[3] / "examples" / "python" / "pbt_keras.py"


def parameter_count(layers):
    widths = [2, *(layer["units"] for layer in layers), 1]
    return sum((inputs + 1) * outputs for inputs, outputs in itertools.pairwise(widths))


def saved_layers(checkpoint):
    with zipfile.ZipFile(Path(checkpoint) / "model.keras") as archive:
        layers = json.loads(archive.read("config.json"))["config"]["layers"][1:-1]
    return [{key: layer["config"][key] for key in ("units", "activation")} for layer in layers]


@pytest.mark.parametrize("backend", ["torch", "jax"])
def test_mutated_shapes_take_effect_and_the_best_model_loads(backend, lope, tmp_path):
    done = subprocess.run(
        [sys.executable, SCRIPT],
        cwd=tmp_path,
        env=os.environ | {"KERAS_BACKEND": backend, "KERAS_HOME": str(tmp_path / "keras")},
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert done.returncode == 0, done.stderr
    status = lope.json("status", "lope_results/pbt_keras")
    trials = {trial["id"]: trial for trial in status["trials"]}
    assert [trial["status"] for trial in trials.values()] == ["finished"] * 4

    def row(trial, iteration):
        lines = (Path(trials[trial]["dir"]) / "result.json").read_text().splitlines()
        return json.loads(lines[iteration - 1])

    # The model itself reports its size, so a shape that was undone would show as the donor's.
    reshaped = 0
    for event in status["lineage"]:
        size = row(event["trial"], event["after_iteration"] + 1)["parameters"]
        assert size == parameter_count(event["after"]["config"]["layers"])
        reshaped += size != row(event["donor"], event["donor_iteration"])["parameters"]
    assert reshaped > 0
    for trial in trials.values():
        assert saved_layers(trial["checkpoint"]) == trial["config"]["layers"]

    lowest = min(trial["last"]["loss"] for trial in trials.values())
    assert float(done.stdout.rpartition(": ")[2]) == pytest.approx(lowest, rel=1e-3)
    assert lowest < 0.03  # always answering 0 gives about 0.17
