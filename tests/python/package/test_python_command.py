"""The command as Python hosts it, and the C command's handing over to it."""

import json
import os
import signal
import sys
import time

import numpy as np
import pytest

ENVS = """
import atexit
import os
import signal
import sys

import gymnasium
import numpy as np


class Steady(gymnasium.Env):
    observation_space = gymnasium.spaces.Box(-1, 1, (2,))
    action_space = gymnasium.spaces.Discrete(2)

    def __init__(self, config=None):
        pass

    def reset(self, *, seed=None, options=None):
        self.steps = 0
        return np.zeros(2, np.float32), {}

    def step(self, action):
        self.steps += 1
        return np.zeros(2, np.float32), 1.5, self.steps == 4, False, {}


class Noisy(Steady):
    def __init__(self, config=None):
        print("noise from print")
        sys.__stdout__.write("noise from a buffer")
        os.write(1, b"noise from a descriptor")
        atexit.register(os.write, 1, b"noise at exit")


class Sized(Steady):
    def __init__(self, size):
        self.cells = [0] * size


class Endless(Steady):
    def step(self, action):
        self.steps += 1
        if self.steps == 2000:
            os.kill(os.getpid(), signal.SIGINT)
        return np.zeros(2, np.float32), 0.0, False, False, {}


class Broken(Steady):
    def step(self, action):
        return self.divide(0)

    def divide(self, by):
        return 1 / by
"""

SMALL = {
    "num_envs_per_env_runner": 2,
    "train_batch_size": 32,
    "min_sample_timesteps_per_iteration": 0,
    "threads": 1,
    "device": "cpu",
}
HANDING_OVER = {"LOPE_PYTHON": sys.executable}


@pytest.fixture(autouse=True)
def my_envs(tmp_path):
    (tmp_path / "my_envs.py").write_text(ENVS)


def training(env, iterations=2):
    stop = {"training_iteration": iterations}
    return ["train", "--run", "PPO", "--env", env, "--config", SMALL, "--stop", stop]


def mean_returns(result):
    return [trial["last"]["env_runners"]["episode_return_mean"] for trial in result["trials"]]


def test_both_hosts_train_the_same_weights(lope, python_lope, load_tensors, tmp_path):
    lope(*training("CartPole-v1"), "--out", "c")
    python_lope(*training("CartPole-v1"), "--out", "python")
    np.testing.assert_equal(load_tensors(tmp_path / "python"), load_tensors(tmp_path / "c"))


@pytest.mark.parametrize(
    "words", [["--version"], ["list", "envs"], ["trian"], ["status", "\udcff"]]
)
def test_both_hosts_answer_alike(lope, python_lope, words):
    ours, theirs = python_lope(*words, status=None), lope(*words, status=None)
    assert ours.stdout or ours.stderr
    assert (ours.returncode, ours.stdout) == (theirs.returncode, theirs.stdout)
    assert ours.stderr == theirs.stderr


def test_the_doctor_passes(python_lope, tmp_path):
    hidden = {"CUDA_VISIBLE_DEVICES": "", "OCL_ICD_VENDORS": str(tmp_path / "none")}
    assert python_lope.json("doctor", env=hidden)["cpu"]["self_test"]["passed"]


def test_json_stays_clean_however_an_environment_prints(python_lope):
    done = python_lope(*training("my_envs:Noisy"), "--json")
    assert mean_returns(json.loads(done.stdout)) == [6]
    for way in ["from print", "from a buffer", "from a descriptor", "at exit"]:
        assert f"noise {way}" in done.stderr


@pytest.mark.parametrize(
    ("env", "name"), [("FrozenLake-v1", "PPO-FrozenLake-v1"), ("my_envs:Steady", "PPO")]
)
def test_the_default_folder_names_only_a_plain_id(python_lope, env, name):
    folder = os.path.basename(python_lope.json(*training(env))["dir"])
    assert folder.rsplit("-", 2)[0] == name


def test_the_working_directory_hides_no_installed_module(python_lope, tmp_path):
    (tmp_path / "gymnasium.py").write_text("raise SystemExit('the wrong Gymnasium')")
    assert mean_returns(python_lope.json(*training("my_envs:Steady"))) == [6]


@pytest.mark.parametrize("runners", [0, 1])
def test_an_exception_shows_its_own_traceback(python_lope, runners):
    flags = ["--set", f"config.num_env_runners={runners}"]
    messages = python_lope(*training("my_envs:Broken"), *flags, status=1).stderr
    assert messages.count("in divide\n    return 1 / by") == 1
    assert "ZeroDivisionError" in messages[messages.index("error: ") :]


@pytest.mark.parametrize(
    ("env", "advice"),
    [
        ("my_envs", "write my_envs:Steady\n"),
        ("my_envs.py", "write my_envs:Steady\n"),
        ("my_envs.py:Noisy", "write my_envs:Noisy\n"),
        ("./my_envs.py:Noisy", "write my_envs:Noisy\n"),
        ("my-envs.py", "use only letters, digits and _"),
        ("far/away.py", "write away:CLASS, with far on PYTHONPATH\n"),
        ("my_envs:Stedy", "the nearest name in it is Steady\n"),
    ],
)
def test_a_file_given_as_the_environment_is_told_its_name(python_lope, tmp_path, env, advice):
    (tmp_path / "my-envs.py").write_text(ENVS)
    (tmp_path / "far").mkdir()
    (tmp_path / "far" / "away.py").write_text("raise SystemExit('it was run')")
    assert advice in python_lope.refuses(*training(env))


def test_an_argument_with_no_value_is_explained(python_lope):
    messages = python_lope(*training("my_envs:Sized"), status=1).stderr
    assert "set config.env_config.size" in messages
    python_lope(*training("my_envs:Sized"), "--set", "config.env_config.size=3")


@pytest.mark.parametrize("text", ["def f(:", "1 / 0"])
def test_a_module_that_fails_to_load_shows_only_its_own_lines(python_lope, tmp_path, text):
    (tmp_path / "unfinished.py").write_text(text)
    messages = python_lope(*training("unfinished:Env"), status=1).stderr
    assert messages.count("File ") == messages.count('unfinished.py", line 1') == 1


def test_ctrl_c_in_an_endless_evaluation_names_the_remedy(python_lope):
    python_lope(*training("my_envs:Endless"), "--out", "run")
    evaluate = ["evaluate", "run", "--trust", "--episodes", 1]
    assert "config.horizon sets a limit" in python_lope(*evaluate, status=130).stderr
    assert python_lope.json(*evaluate, "--set", "config.horizon=7")["episode_len_mean"] == 7


def test_workers_find_the_environment_too(python_lope):
    grid = ["--set", 'config.lr={"grid_search": [0.1, 0.01]}']
    assert mean_returns(python_lope.json(*training("my_envs:Steady"), *grid)) == [6, 6]


def test_ctrl_c_saves_and_exits(python_lope, tmp_path):
    process = python_lope.start(*training("my_envs:Steady", 10**9), "--out", "run", "--json")
    rows = tmp_path / "run" / "t0000" / "result.json"
    while process.poll() is None and not (rows.exists() and rows.stat().st_size):
        time.sleep(0.01)
    process.send_signal(signal.SIGINT)
    output, messages = process.communicate(timeout=100)
    assert process.returncode == 130
    assert "Traceback" not in messages
    (trial,) = json.loads(output)["trials"]
    assert trial["status"] == "interrupted"
    assert trial["checkpoint"].endswith(f"{trial['last']['training_iteration']:06}")


def test_the_c_command_hands_over(lope):
    done = lope(*training("my_envs:Steady"), "--out", "run", "--json", env=HANDING_OVER)
    assert mean_returns(json.loads(done.stdout)) == [6]
    assert done.stderr.count(f"handing over to {sys.executable}") == 1

    assert "--trust" in lope.refuses("evaluate", "run", env=HANDING_OVER)
    played = lope.json("evaluate", "run", "--trust", "--episodes", 3, env=HANDING_OVER)
    assert played["episode_return_mean"] == 6
    stop = {"training_iteration": 3}
    resumed = lope.json("resume", "run", "--trust", "--stop", stop, env=HANDING_OVER)
    assert resumed["trials"][0]["last"]["training_iteration"] == 3

    for command in ["resume", "evaluate"]:
        assert "pip install" in lope.refuses(command, "run", "--trust")


def test_it_hands_a_trainable_over(lope, tmp_path):
    (tmp_path / "tasks.py").write_text("def task(config):\n    return {'loss': 0.25}\n")
    words = ["train", "--set", "trainable=tasks:task", "--set", "metric=loss"]
    assert "pip installs" in lope.refuses(*words)
    assert lope.json(*words, env=HANDING_OVER)["trials"][0]["last"]["loss"] == 0.25


def test_it_looks_for_python_in_the_path(lope, monkeypatch):
    monkeypatch.delenv("LOPE_PYTHON")
    done = lope(*training("my_envs:Steady"), env={"PATH": os.path.dirname(sys.executable)})
    assert "handing over to python3" in done.stderr


@pytest.mark.parametrize("python", ["", "/no/such/python", "false"])
def test_without_the_package_it_says_how_to_install_it(lope, tmp_path, python):
    message = lope.refuses(*training("my_envs:Steady"), env={"LOPE_PYTHON": python})
    assert "pip install" in message
    assert (python or "my_envs:Steady") in message
    assert os.listdir(tmp_path) == ["my_envs.py"]


def test_it_keeps_what_needs_no_python(lope):
    assert "handing over" not in lope(*training("CartPole-v1"), env=HANDING_OVER).stderr


def test_it_does_not_hand_over_a_pipe_that_it_has_read(lope):
    options = {"stdin": None, "input": "{run: PPO, env: FrozenLake-v1}", "env": HANDING_OVER}
    assert "-m lope" in lope.refuses("train", "/dev/stdin", **options)
