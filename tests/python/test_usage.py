"""Commands, flags, help and lists."""

import json
import re

import pytest
from conftest import ROOT
from runs import train

COMMANDS = [
    "train",
    "resume",
    "status",
    "evaluate",
    "inspect",
    "export",
    "report",
    "doctor",
    "list",
]


def test_version_is_the_projects(lope):
    version = re.search(r"project\(lope VERSION (\S+)", (ROOT / "CMakeLists.txt").read_text())[1]
    assert lope("--version").stdout == f"lope {version}\n"


def test_help_names_every_command(lope):
    text = lope("--help").stdout
    assert re.findall(r"^  (\w+)", text, re.MULTILINE) == COMMANDS
    assert lope(status=2).stderr == text


@pytest.mark.parametrize("command", COMMANDS)
def test_help_fits_a_terminal_and_its_flags_are_in_the_manual(lope, command):
    text = lope(command, "--help").stdout
    assert text == lope("help", command).stdout == lope(command, "-h").stdout
    assert text.startswith(f"usage: lope {command} ")
    assert max(map(len, text.splitlines())) <= 80
    manual = (ROOT / "docs" / "commands.md").read_text()
    flags = re.findall(r"^  (?:-\w, )?(--\w+)", text, re.MULTILINE)
    assert "--json" in flags
    assert [flag for flag in flags if flag not in manual] == []


@pytest.mark.parametrize(
    ("args", "words"),
    [
        (["trian"], "did you mean train?"),
        (["eval", "x"], "did you mean evaluate?"),
        (["frobnicate"], "train, resume, status"),
        (["tune", "a.yaml"], "lope train tunes when"),
        (["train", "--algo", "PPO"], "did you mean --run?"),
        (["doctor", "cuda"], "usage: lope doctor, as in"),
        (["train", "maze.py"], "with --env module:Class"),
        (["train", "PPO", "CartPole-v1"], "as in: lope train --run PPO --env"),
        (["export", "run", "policy.onnx"], "as in: lope export results --onnx policy.onnx"),
        (train("a", 1, "stop=1000"), "like {training_iteration: 50}"),
        (train("a", 1, "stop.reward=1"), "nearest known one is env_runners/episode_return_mean"),
        (["train", "--sede", "1"], "did you mean --seed?"),
        (["train", "--learning-rate=1"], "--set PATH=VALUE"),
        (["status", "x", "--episodes", "1"], "lope status has no flag --episodes"),
        (["train", "--out"], "--out needs a value"),
        (["train", "--out="], "--out needs a value"),
        (["train", "--out", "--quiet"], "--out needs a value"),
        (["train", "--quiet=yes"], "--quiet takes no value"),
        (["train", "--stop", "{}", "--stop", "{}"], "--stop is given twice"),
        (["train", "a.yaml", "-f", "b.yaml"], "two experiment files"),
        (["train", "a.yaml", "b.yaml"], "unexpected argument 'b.yaml'"),
        (["train", "absent.yaml"], "absent.yaml"),
        (["train"], "run"),
        (["resume"], "usage: lope resume DIR"),
        (["resume", "absent"], "absent does not exist"),
        (["status", "."], "holds no experiment"),
        (["status", "--", "--json"], "--json does not exist"),
        (["evaluate", "absent"], "absent"),
        (["evaluate", "."], "holds no checkpoint"),
        (["evaluate", "x", "--episodes", "0"], "--episodes: 0"),
        (["evaluate", "x", "--episodes", "3x"], "--episodes: 3x"),
        (["evaluate", "x", "--seed", "-1"], "--seed: -1"),
        (["evaluate", "x", "--seed", "9" * 20], "--seed: 999"),
        (["list", "env"], "did you mean envs?"),
        (["list", "envs", "PPO"], "unexpected argument"),
        (["list", "options", "XYZ"], "PPO"),
    ],
)
def test_bad_usage(lope, tmp_path, args, words):
    assert words in lope.refuses(*args)
    assert list(tmp_path.iterdir()) == []


def test_a_flag_takes_its_value_either_way(lope):
    args = ["--run=PPO", "--env", "CartPole-v1", "--set=stop.training_iteration=1"]
    status = lope.json("train", *args, "--set", "config.gamma=0.5", "--out=a", "--out", "b=c")
    assert status["dir"].endswith("/b=c")
    assert status["trials"][0]["config"]["gamma"] == 0.5
    assert status["trials"][0]["last"]["training_iteration"] == 1


@pytest.mark.parametrize("args", [["trian"], ["train", "--sede"], train("a", 1, "config.gamma=2")])
def test_json_is_one_value_on_failure_too(lope, args):
    done = lope(*args, "--json", status=2)
    assert done.stderr == f"error: {json.loads(done.stdout)['error']}\n"


def test_list_envs(lope):
    envs = {env.pop("id"): env for env in lope.json("list", "envs")}
    assert envs["ConnectFour"]["agents"] == 2
    assert envs["CartPole-v1"] == {
        "agents": 1,
        "observations": 4,
        "actions": 2,
        "discrete": True,
        "max_episode_steps": 500,
        "reward_threshold": 475,
    }
    assert envs["Pendulum-v1"]["reward_threshold"] is None
    assert [line.split()[0] for line in lope("list", "envs").stdout.splitlines()[1:]] == list(envs)


def test_list_algorithms_and_options(lope):
    assert "PPO" in [entry["name"] for entry in lope.json("list", "algorithms")]
    assert lope("list", "algorithms").stdout.startswith("PPO\n")
    options = {entry["name"]: entry for entry in lope.json("list", "options", "PPO")}
    used = lope.json("train", "--run", "PPO", "--env", "CartPole-v1", "--set", "time_budget_s=1e-9")
    assert float(options["config.gamma"]["default"]) == used["trials"][0]["config"]["gamma"]
    text = lope("list", "options").stdout
    assert re.findall(r"^  (\S+)", text, re.MULTILINE) == list(options)
    assert max(map(len, text.splitlines())) <= 80


def test_output_that_cannot_be_written_is_an_error(lope):
    with open("/dev/full", "w") as full:
        assert "cannot write to stdout" in lope("list", "envs", stdout=full, status=2).stderr
