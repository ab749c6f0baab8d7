"""Python environments and callbacks on the threads of asynchronous runners."""

import os
import signal
import subprocess
import sys
import threading
import traceback
from pathlib import Path

import pytest
from sample_envs import Moody, PuzzleError, read_diary
from test_env_runners import is_alive, wait_for

from lope._envs import process
from lope.algorithms import A3C, APPO
from lope.callbacks.callbacks import RLlibCallback

SMALL = {
    "num_env_runners": 2,
    "num_envs_per_env_runner": 2,
    "rollout_fragment_length": 5,
    "train_batch_size": 10,
    "min_sample_timesteps_per_iteration": 0,
    "model": {"fcnet_hiddens": [8]},
    "device": "cpu",
}
HERE = str(Path(__file__).parent)


def train_until(algorithm, condition):
    while not condition():
        algorithm.train()


class Counting(RLlibCallback):
    def on_episode_end(self, *, env_runner, metrics_logger, **_):
        metrics_logger.log_value(f"ended_in_{env_runner.worker_index}", 1, reduce="lifetime_sum")


def test_a_runner_that_hangs_stalls_neither_the_others_nor_callbacks_nor_the_end(
    tmp_path, monkeypatch
):
    diary = tmp_path / "diary"
    config = SMALL | {"env_config": {"mood": "hangs", "diary": str(diary)}, "callbacks": Counting}
    threads, files = len(os.listdir("/proc/self/task")), len(os.listdir("/proc/self/fd"))
    with APPO(config | {"sample_timeout_s": 600, "threads": 1}, Moody) as algorithm:
        train_until(algorithm, lambda: read_diary(diary, "hanging"))
        for _ in range(10):
            sampled = algorithm.train()["env_runners"]
        assert sampled["ended_in_1"] >= 18
        assert sampled["ended_in_2"] == 2
        assert (sampled["episode_return_min"], sampled["episode_return_max"]) == (5, 5)
        monkeypatch.setattr(process, "_SECONDS_TO_CLOSE", 0.01)
    places = read_diary(diary, "made")  # the learner has made none
    assert [entry[2:] for entry in places] == [[1, 0, 2], [1, 1, 2], [2, 0, 2], [2, 1, 2]]
    assert len({entry[2] for entry in read_diary(diary, "seeded")}) == 4
    assert not any(is_alive(entry[1]) for entry in places)
    wait_for(lambda: len(os.listdir("/proc/self/task")) <= threads)
    assert len(os.listdir("/proc/self/fd")) <= files


def test_a_lost_runner_is_started_again_and_closed_in_the_end(tmp_path, capfd):
    diary = tmp_path / "diary"
    env_config = {"mood": "dies", "copy": 1, "once": str(tmp_path / "once"), "diary": str(diary)}
    with A3C(SMALL | {"env_config": env_config, "num_env_runners": 1}, Moody) as algorithm:
        for _ in range(4):
            sampled = algorithm.train()["env_runners"]
    assert (sampled["num_episodes_lifetime"], sampled["episode_len_mean"]) == (6, 5)
    assert len(read_diary(diary, "closed")) == 2
    assert capfd.readouterr().err.count("was killed by signal 9") == 1


class Broken(Moody):
    def step(self, action):
        raise PuzzleError(3, "is missing")


def test_an_exception_in_process_arrives_with_its_type_and_traceback():
    algorithm = APPO(SMALL | {"num_env_runners": 0}, Broken)
    with algorithm, pytest.raises(PuzzleError, match="piece 3 is missing") as caught:
        algorithm.train()
    assert 'raise PuzzleError(3, "is missing")' in "".join(traceback.format_exception(caught.value))


def test_the_command_shows_one_traceback_though_every_runner_raises(python_lope, tmp_path):
    (tmp_path / "broken.py").write_text(f"""
import sys
sys.path.append({HERE!r})
from sample_envs import Moody

class Broken(Moody):
    def step(self, action):
        return 1 / 0
""")
    done = python_lope(
        *["train", "--run", "IMPALA", "--env", "broken:Broken", "--config", SMALL], status=1
    )
    assert done.stderr.count("return 1 / 0") == 1
    assert done.stderr.count("error: ") == 1


class Gated(Moody):
    """Its first step presses Ctrl-C, and waits to be let go."""

    release = threading.Event()
    own = threading.local()

    def step(self, action):
        if not hasattr(self.own, "has_stepped"):
            self.own.has_stepped = True
            os.kill(os.getpid(), signal.SIGINT)
            self.release.wait()
        return super().step(action)


def test_ctrl_c_ends_the_learners_wait_and_leaves_it_whole(tmp_path):
    with APPO(SMALL | {"num_env_runners": 0}, Gated) as algorithm:
        try:
            with pytest.raises(KeyboardInterrupt):
                algorithm.train()
            algorithm.save(tmp_path)
        finally:
            Gated.release.set()
        result = algorithm.train()
    assert (result["training_iteration"], result["num_env_steps_sampled_lifetime"]) == (1, 10)


def test_a_script_and_its_fork_may_end_without_stopping_the_runners():
    script = f"""
import os, sys, time
sys.path.append({HERE!r})
from sample_envs import Moody
from lope.algorithms import APPO

class Slow(Moody):
    def step(self, action):
        time.sleep(0.01 * (self.episodes > 1))
        return super().step(action)

    def close(self):
        print("closed")

algorithm = APPO({SMALL | {"num_env_runners": 0, "threads": 1}}, Slow)
algorithm.train()
if os.fork():
    assert os.wait()[1] == 0
    algorithm.train()
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, timeout=100)
    assert (done.returncode, done.stdout.split()) == (0, [b"closed"] * 2), done.stderr
