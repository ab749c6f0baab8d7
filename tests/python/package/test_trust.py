"""Opening a stored run never runs code that only it names. All such code here leaves a mark."""

import contextlib
import json
import os
import pickle
import shutil
import sqlite3
import subprocess
import sys
from pathlib import Path

import headers
import numpy as np
import pytest
from conftest import BUILD, Lope
from tuning import experiment, program

from lope import tune

MODULE = "open('ran', 'w').close()\nraise ImportError('planted')\n"
NAME = "planted:Thing"
AGENTS = {"env": "MultiAgentCartPole"}


def own_model(policy):
    return AGENTS | {
        "config": {"policies": {policy: {"config": {"model": {"custom_model": NAME}}}}}
    }


# What each stored run has in place of a clean one's settings.
PLANTED = {
    "class": {"env": NAME},
    "dotted": {"env": "planted.Thing"},
    "gymnasium-id": {"env": "planted:Thing-v0"},
    "older-env": {"env": None, "config": {"env": NAME}},
    "plugin": {"env": str(BUILD / "plugins" / "marking.so")},
    "callbacks": {"config": {"callbacks": NAME}},
    "older-callbacks": {"config": {"callbacks": None, "callbacks_class": NAME}},
    "model": {"config": {"model": {"custom_model": NAME}}},
    "own-model": own_model("red"),
    "policy-named-like-a-key": own_model("env_config"),
    "mapping": AGENTS | {"config": {"policy_mapping_fn": NAME}},
}
# Not even --trust makes sense of these.
NEVER = {
    "nested-id": {"env": "gymnasium:planted:Thing-v0"},
    "spelled-out": {"config": {"callbacks": f"<python ('{NAME}',)>"}},
    "expression": {"config": {"env_config": {"a": "<python (__import__('planted'),)>"}}},
}
ELSEWHERE = ["database", "command", "trainable"]


class Marking:
    def __reduce__(self):
        return open, ("ran", "w")


def merged(settings, changes):
    if not isinstance(settings, dict) or not isinstance(changes, dict):
        return changes
    both = settings | {key: merged(settings.get(key), value) for key, value in changes.items()}
    return {key: value for key, value in both.items() if changes.get(key, True) is not None}


def amend(folder, changes):
    file = folder / "experiment.json"
    file.write_text(json.dumps(merged(json.loads(file.read_text()), changes)))
    for state in folder.rglob("state.safetensors"):
        headers.rewrite(state, training=merged(headers.metadata(state, "training"), changes))


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    home = tmp_path_factory.mktemp("trust")
    lope = Lope(BUILD / "lope", home)
    lope(*experiment(lope, {}, 1, out="clean"))
    (checkpoint,) = home.glob("clean/t0000/checkpoint_*")
    for name in ("algorithm_state.pkl", "../params.pkl", "../../tuner.pkl"):  # as Ray has them
        (checkpoint / name).write_bytes(pickle.dumps(Marking()))
    for name, changes in (PLANTED | NEVER).items():
        amend(shutil.copytree(home / "clean", home / name), changes)

    lope(*experiment(lope, {"callbacks": {"choice": [None, None]}}, 1, out="database"))
    with contextlib.closing(sqlite3.connect(home / "database/experiment.db")) as rows, rows:
        rows.execute("UPDATE tuning SET parameters = ?", [json.dumps(PLANTED["callbacks"])])
    script = "touch ran; echo 'lope: {\"score\": 1}'; echo 'lope: {\"score\": 2}'"
    lope(*program(lope, script, {}, out="command", stop={"training_iteration": 1}))
    (home / "ran").unlink()
    shutil.copytree(home / "command", home / "trainable")
    amend(home / "trainable", {"command": None, "trainable": NAME})
    return home


@pytest.fixture(scope="module")
def outcomes(home):
    modules = home / "modules"
    modules.mkdir()
    (modules / "planted.py").write_text(MODULE)
    (modules / "torch.py").touch()  # a custom model is looked for only if there is one
    path = {"PYTHONPATH": f"{os.environ['PYTHONPATH']}{os.pathsep}{modules}"}
    script = Path(__file__).with_name("opening.py")
    words = [sys.executable, script, "clean", *PLANTED, *NEVER, *ELSEWHERE]
    done = subprocess.run(words, cwd=home, env=os.environ | path, capture_output=True, timeout=280)
    assert done.returncode == 0, done.stderr.decode()
    return json.loads((home / "routes.json").read_text())


def test_every_route_opens_a_clean_run_and_leaves_pickles_alone(outcomes):
    assert outcomes["clean"] == dict.fromkeys(outcomes["clean"], 0)


@pytest.mark.parametrize("folder", [*PLANTED, *ELSEWHERE])
def test_stored_code_runs_only_with_trust(outcomes, folder):
    assert [route for route, outcome in outcomes[folder].items() if outcome == "ran"] == ["trusted"]
    assert outcomes[folder]["status"] == 0
    assert outcomes[folder]["resume"] == 2


@pytest.mark.parametrize("folder", NEVER)
def test_no_other_text_is_run(outcomes, folder):
    assert "ran" not in outcomes[folder].values()


def test_a_folder_from_elsewhere_supplies_no_module_when_it_is_the_working_one(home, python_lope):
    folder = shutil.copytree(home / "clean", python_lope.cwd / "run")
    amend(folder, {"env": "gymnasium:CartPole-v1"})
    for tried in ("org", "msvcrt", "_winapi", "nt", "shimmy", "ale_py", "jax", "torch", "ray"):
        (folder / f"{tried}.py").write_text(MODULE)
    python_lope("evaluate", ".", "--episodes=1", cwd=folder)
    assert not (folder / "ran").exists()

    (folder / "planted.py").write_text(MODULE)
    python_lope.refuses("evaluate", ".", f"--set=config.callbacks={NAME}", cwd=folder)
    assert (folder / "ran").exists()


def test_a_trainables_arrays_are_never_unpickled(tmp_path, monkeypatch):
    class Counter(tune.Trainable):
        def save_checkpoint(self, folder):
            return {"weights": np.zeros(2)}

        def load_checkpoint(self, state):
            pass

    monkeypatch.chdir(tmp_path)
    saved = Counter().save(str(tmp_path / "saved"))
    (arrays,) = tmp_path.rglob("trainable.npz")
    np.savez(arrays, np.array([Marking()], object))
    with pytest.raises(ValueError, match="allow_pickle"):
        Counter().restore(saved)
    assert not (tmp_path / "ran").exists()
