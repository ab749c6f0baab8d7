"""Output folders with awkward names, for every command and from Python, also where all is ASCII."""

import json
import os
import subprocess
import sys

import pytest
from tuning import RATES, TINY, experiment, program

ASCII = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
AWKWARD = "my résultats 結果/it's 100%s?#[a]*$HOME"
NAMES = [AWKWARD, "../up/./and down/", os.fsdecode(b"latin \xe9")]


@pytest.fixture
def lope(lope, tmp_path):
    """In a working folder whose own name is awkward."""
    lope.cwd = tmp_path / "dossier de Zoë"
    lope.cwd.mkdir()
    return lope


@pytest.mark.parametrize("name", NAMES, ids=["awkward", "relative", "not-utf-8"])
@pytest.mark.parametrize("samples", [1, 2], ids=["single", "pbt"])
def test_every_command(lope, name, samples):
    pbt = {"scheduler": {"type": "pbt", "perturbation_interval": 1, "synch": True}}
    settings = pbt | {"num_samples": samples} if samples > 1 else {}
    file = experiment(lope, RATES if samples > 1 else {}, **settings)[1]
    folder, inside = (lope.cwd / name).resolve(), f"{name}/é "
    lope("train", file, "--out", name, env=ASCII)
    lope("resume", name, "--stop", {"training_iteration": 3}, env=ASCII)
    trials = lope.json("status", name, env=ASCII)["trials"]
    assert [trial["last"]["training_iteration"] for trial in trials] == [3] * samples
    assert lope.json("inspect", name, env=ASCII)["progress"]
    lope("evaluate", name, "--episodes=1", "--render", f"{inside}.gif", env=ASCII)
    lope.json("export", name, "--onnx", f"{inside}.onnx", env=ASCII)
    lope("export", name, "--c", f"{inside}.c", env=ASCII)
    lope.json("report", name, "--out", f"{inside}.html", env=ASCII)
    assert sorted(path.suffix for path in folder.glob("é *")) == [".c", ".gif", ".html", ".onnx"]
    if name != NAMES[-1]:  # JSON and settings are UTF-8
        assert os.path.samefile(trials[0]["dir"], folder / "t0000")
        lope("train", file, "--restore", name, "--local-dir", name, env=ASCII)


def test_the_command_that_a_run_suggests_works_in_a_shell(lope):
    said = lope(*experiment(lope, {})[:2], "--out", AWKWARD, env=ASCII).stderr
    line = said[said.index("lope evaluate") :].splitlines()[0]
    path = {"PATH": f"{lope.command.parent}:{os.environ['PATH']}"}
    subprocess.run(line, shell=True, cwd=lope.cwd, env=os.environ | path, check=True)


def test_a_program_is_told_its_folder(lope):
    script = 'touch "$LOPE_TRIAL_DIR/mine"; echo \'lope: {"score": 1}\''
    lope(*program(lope, script, {})[:2], "--out", AWKWARD, env=ASCII)
    assert (lope.cwd / AWKWARD / "t0000/mine").exists()


SCRIPT = """
import json, os, sys, pathlib
import lope
from lope import tune
from lope.algorithms.ppo import PPO

name, config = sys.argv[1], json.loads(sys.argv[2]) | {"env": "CartPole-v1"}
with PPO(config) as algorithm:
    saved = algorithm.save_to_path(pathlib.Path(name, "saved"))
    algorithm.restore(saved)
PPO.from_checkpoint(saved).train()
lope.Policy.load(f"{name}/saved").export_model(name)

def function(config):
    folder = pathlib.Path(tune.get_context().get_trial_dir(), "mine")
    folder.mkdir()
    tune.report({"score": 1, "word": "caf\\xe9"}, checkpoint=tune.Checkpoint.from_directory(folder))
    if config["fails"]:
        raise ValueError("d\\xe9j\\xe0")

def running(label, iterations):
    return tune.RunConfig(storage_path=name, name=label, stop={"training_iteration": iterations})

label = os.fsdecode("\\xe9t\\xe9".encode())
tune.Tuner("PPO", param_space=config, run_config=running(label, 1)).fit()
(result,) = tune.Tuner.restore(f"{name}/{label}", "PPO", run_config=running(label, 2)).fit()
assert result.metrics["training_iteration"] == 2
assert os.path.samefile(result.path, f"{name}/{label}/t0000")
lope.Policy.load(result.checkpoint)
stop = {"training_iteration": 3}
tune.run("PPO", config=config, restore=result.checkpoint.path, storage_path=name, stop=stop)

space = {"fails": tune.grid_search([False, True])}
one = tune.TuneConfig(max_concurrent_trials=1)
tuner = tune.Tuner(function, param_space=space, tune_config=one, run_config=running("f", 9))
good, bad = tuner.fit()
assert good.metrics["word"] == "caf\\xe9" and os.path.isdir(good.checkpoint.path)
assert "d\\xe9j\\xe0" in str(bad.error)
"""


@pytest.mark.parametrize("locale", [ASCII, {"LC_ALL": "C.UTF-8"}], ids=["ascii", "utf-8"])
def test_from_python(lope, locale):
    words = [sys.executable, "-c", SCRIPT, AWKWARD, json.dumps(TINY)]
    done = subprocess.run(words, cwd=lope.cwd, env=os.environ | locale, capture_output=True)
    assert done.returncode == 0, done.stderr.decode(errors="replace")
    assert {"saved", "model.onnx", "été", "f"} < set(os.listdir(lope.cwd / AWKWARD))
