"""Python environments in processes of their own."""

import os
import signal
import subprocess
import sys
import threading
import time
import traceback
from pathlib import Path

import pytest
from env_training import algorithm, trained
from gymnasium.vector import AsyncVectorEnv
from sample_envs import SMALL, Moody, PuzzleError, Walk, read_diary

from lope.errors import ConfigError, EnvError

TWO_OF_TWO = {"num_env_runners": 2, "num_envs_per_env_runner": 2}


def wait_for(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def is_alive(process):
    try:
        return Path(f"/proc/{process}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


@pytest.mark.parametrize(
    ("runners", "batch_mode"),
    [(1, "truncate_episodes"), (2, "complete_episodes"), (6, "truncate_episodes")],
)
def test_the_state_does_not_depend_on_how_copies_are_spread(runners, batch_mode):
    spread = {"num_env_runners": runners, "num_envs_per_env_runner": 6 // runners}
    local = trained(Walk, num_envs_per_env_runner=6, batch_mode=batch_mode)
    assert trained(Walk, batch_mode=batch_mode, **spread) == local


def test_a_gpu_takes_the_parts_in_turn():
    assert trained(Walk, device="opencl", num_env_runners=1) == trained(Walk, device="opencl")


def test_a_runner_may_hold_an_async_vector_env():
    assert trained(lambda: AsyncVectorEnv([Walk] * 4), num_env_runners=1) == trained(Walk)


def test_copies_know_their_place_and_are_closed(tmp_path):
    diary = tmp_path / "diary"
    before = len(os.listdir("/proc/self/fd"))
    with algorithm(Moody, {"diary": str(diary)}, **TWO_OF_TWO) as made:
        made.train()
        (batch,) = made._host.batches
        assert batch.collect("number") == [0, 1, 2, 3]
        del batch
    places = read_diary(diary, "made")
    assert [entry[2:] for entry in places] == [[1, 0, 2], [1, 1, 2], [2, 0, 2], [2, 1, 2]]
    processes = {entry[1] for entry in places}
    assert len(processes - {os.getpid()}) == 2
    assert len(read_diary(diary, "closed")) == 4
    assert not any(map(is_alive, processes))
    assert len(os.listdir("/proc/self/fd")) == before


@pytest.mark.parametrize(
    ("mood", "copy", "timeout", "words"),
    [("dies", 2, 60, "was killed by signal 9"), ("hangs", 3, 2, "gave no answer in 2 s")],
)
def test_a_lost_runner_is_started_again(mood, copy, timeout, words, tmp_path, capfd):
    diary = tmp_path / "diary"
    env_config = {"mood": mood, "copy": copy, "once": str(tmp_path / "once"), "diary": str(diary)}
    with algorithm(Moody, env_config, sample_timeout_s=timeout, **TWO_OF_TWO) as made:
        runners = made.train()["env_runners"]
        lost = read_diary(diary, "made")[2][1]
        assert not is_alive(lost)
    # Of 24 steps a copy, the lost ones spent 5 on an episode and 3 or 4 on the one abandoned.
    assert runners["num_episodes_lifetime"] == 4 * 4
    assert (runners["episode_return_min"], runners["episode_return_max"]) == (5, 5)
    assert len({entry[2] for entry in read_diary(diary, "seeded")}) == 6
    warnings = capfd.readouterr().err
    assert f"runner 2, with copies 2 to 3 of <python Moody>, {words}" in warnings
    assert "(1 of at most 10 times)" in warnings


def test_a_runner_lost_between_iterations_is_started_again(tmp_path):
    diary = tmp_path / "diary"
    with algorithm(Moody, {"diary": str(diary)}, num_env_runners=1) as made:
        made.train()
        os.kill(read_diary(diary, "made")[0][1], signal.SIGKILL)
        assert made._host.batches[0].collect("number") == []
        runners = made.train()["env_runners"]
    assert (runners["num_episodes_lifetime"], runners["episode_len_mean"]) == (4 * 8, 5)


@pytest.mark.parametrize(
    ("mood", "config", "message"),
    [
        ("dies", {"max_num_env_runner_restarts": 1}, "max_num_env_runner_restarts is 1"),
        ("dies", {"restart_failed_env_runners": False}, "restart_failed_env_runners is false"),
        ("stillborn", {}, "exited with status 7 while it was making them"),
        ("flat", {}, "copy 2, step 3 of its episode: the observation has shape"),
    ],
)
def test_some_failures_end_the_training(mood, config, message):
    with pytest.raises(EnvError, match=message):
        trained(Moody, {"mood": mood}, num_env_runners=1, **config)


def test_an_exception_arrives_with_its_type_and_traceback():
    with pytest.raises(PuzzleError, match="piece 3 is missing") as caught:
        trained(Moody, {"mood": "raises"}, num_env_runners=1)
    assert caught.value.piece == 3
    text = "".join(traceback.format_exception(caught.value))
    assert 'raise PuzzleError(3, "is missing")' in text
    assert "copy 2, step 3 of its episode" in text


def test_what_cannot_be_sent_is_explained():
    with pytest.raises(ConfigError, match="cannot be sent to a runner"):
        trained(Moody, {"lock": threading.Lock()}, num_env_runners=1)


def test_an_unguarded_scripts_runners_ignore_ctrl_c_and_die_with_it(tmp_path):
    diary, script = tmp_path / "diary", tmp_path / "script.py"
    script.write_text(f"""
import os, signal, sys
sys.path.append({str(Path(__file__).parent)!r})
import gymnasium, sample_envs
from lope import _objects
from lope.algorithms.ppo import PPO

class Unsendable:
    def __reduce__(self):
        raise AssertionError

class Mine(sample_envs.Moody):
    def reset(self, **arguments):
        os.kill(os.getpid(), signal.SIGINT)
        return super().reset(**arguments)

_objects.registered_models["unused"] = Unsendable()
env_config = dict(diary={str(diary)!r}, mood="hangs")
algo = PPO({SMALL} | dict(env_config=env_config, num_env_runners=1), Mine)
if os.fork() == 0:  # a child that outlives the script, until its input ends
    sys.stdin.read()
    os._exit(0)
algo.train()
""")
    with subprocess.Popen([sys.executable, script], stdin=subprocess.PIPE) as owner:
        try:
            wait_for(lambda: owner.poll() or (diary.exists() and "hanging" in diary.read_text()))
            ((_, runner),) = read_diary(diary, "hanging")
        finally:
            owner.kill()
        wait_for(lambda: not is_alive(runner))


def test_ctrl_c_saves_and_closes_the_runners(python_lope, tmp_path):
    diary = tmp_path / "diary"
    config = SMALL | {"env_config": {"diary": str(diary)}, "num_env_runners": 1}
    command = python_lope.start(
        *("train", "--run", "PPO", "--env", "sample_envs:Moody", "--config", config),
        *("--stop", {"training_iteration": 10**9}, "--out", tmp_path / "run"),
        cwd=Path(__file__).parent,
        start_new_session=True,
    )
    results = tmp_path / "run/t0000/result.json"
    wait_for(lambda: command.poll() or (results.exists() and results.read_text()))
    os.killpg(command.pid, signal.SIGINT)
    assert "Traceback" not in command.communicate(timeout=60)[1]
    assert command.returncode == 130
    assert list(tmp_path.glob("run/t0000/checkpoint_*/state.safetensors"))
    assert len(read_diary(diary, "closed")) == 4
