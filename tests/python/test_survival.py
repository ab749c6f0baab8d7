"""A run is never lost: kills, signals, full disks, divergence and closed streams."""

import itertools
import json
import os
import random
import re
import resource
import shutil
import signal
import subprocess
import time

import numpy as np
import pytest
from runs import (
    FOREVER,
    assert_same_run,
    checkpoints,
    fault,
    names,
    rows,
    stop_at,
    train,
    wait_until_training,
)

KEEP_ONE = ["checkpoint.frequency=2", "checkpoint.num_to_keep=1"]
KILLED = -signal.SIGKILL
STARTING, TRAINING = 1, 150  # as counts of changes to the disk, in a run of 60 iterations


def carry_on(folder, args):
    """What a user does after a crash: resume, or train again if nothing was there yet."""
    return ["resume", folder] if (folder / "experiment.json").exists() else args


def entries(folder):
    paths = [str(path.relative_to(folder)) for path in folder.rglob("*")]
    return sorted(path.partition(".tfevents.")[0] for path in paths)


def assert_recovers(lope, folder, args, unbroken):
    status = lope.json(*carry_on(folder, args))
    assert status["trials"][0]["status"] == "finished"
    assert_same_run(folder, unbroken)
    assert entries(folder) == entries(unbroken)
    assert [row["done"] for row in rows(folder)] == [row["done"] for row in rows(unbroken)]


def test_a_kill_at_every_change_to_the_disk(lope, tmp_path, build_dir):
    lope(*train("unbroken", 3, *KEEP_ONE))
    for call in itertools.count():
        folder = tmp_path / f"run{call}"
        args = train(folder, 3, *KEEP_ONE)
        code = lope(*args, status=None, env=fault(build_dir, "kill", call)).returncode
        if code != KILLED:
            break
        if (folder / "experiment.json").exists():
            assert lope.json("status", folder)["trials"][0]["status"] == "interrupted"
        assert_recovers(lope, folder, args, tmp_path / "unbroken")
    assert (code, call > 30) == (0, True)


def test_a_kill_at_every_change_that_a_resume_makes(lope, tmp_path, build_dir):
    lope(*train("unbroken", 4, *KEEP_ONE))
    lope(*train("start", 3, *KEEP_ONE, "checkpoint.at_end=false"))
    for call in itertools.count():
        folder = shutil.copytree(tmp_path / "start", tmp_path / f"run{call}")
        args = ["resume", folder, *stop_at(4)]
        code = lope(*args, status=None, env=fault(build_dir, "kill", call)).returncode
        if code != KILLED:
            break
        assert lope.json(*args)["trials"][0]["status"] == "finished"
        assert_same_run(folder, tmp_path / "unbroken")
        assert entries(folder) == entries(tmp_path / "unbroken")
    assert (code, call > 30) == (0, True)


@pytest.mark.parametrize("threads", [1, 2])
def test_repeated_kills_at_random_moments(lope, tmp_path, threads):
    iterations, folder = 150, tmp_path / "run"
    started = time.monotonic()
    lope(*train("unbroken", iterations, *KEEP_ONE, threads=threads))
    whole = time.monotonic() - started
    args = train(folder, iterations, *KEEP_ONE, threads=threads)
    moments = random.Random(threads)
    for _ in range(25):
        process = lope.start(*carry_on(folder, args))
        time.sleep(moments.uniform(0, whole / 8))
        process.kill()
        assert process.wait() in (0, KILLED), process.stderr.read()
    assert_recovers(lope, folder, args, tmp_path / "unbroken")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
@pytest.mark.parametrize("call", [STARTING, TRAINING])
def test_a_signal_saves_and_exits(lope, tmp_path, build_dir, number, call):
    folder = tmp_path / "run"
    env = fault(build_dir, int(number), call)
    done = lope(*train("run", 60), "--json", status=128 + number, env=env)
    assert "lope resume run" in done.stderr
    assert json.loads(done.stdout)["trials"][0]["status"] == "interrupted"
    reached = len(rows(folder))
    assert (reached > 0) == (call == TRAINING)
    assert checkpoints(folder) == names(reached)
    lope(*train("unbroken", 60))
    assert_recovers(lope, folder, None, tmp_path / "unbroken")


def test_a_second_signal_kills_at_once_unless_it_is_an_echo(lope, build_dir):
    lope(*train("a", FOREVER), status=-signal.SIGINT, env=fault(build_dir, "2+300", TRAINING))
    lope(*train("b", FOREVER), status=128 + signal.SIGTERM, env=fault(build_dir, "15+0", TRAINING))


def test_a_hangup_under_nohup_is_ignored(lope, build_dir):
    def nohup():
        signal.signal(signal.SIGHUP, signal.SIG_IGN)

    lope(*train("run", 60), env=fault(build_dir, int(signal.SIGHUP), TRAINING), preexec_fn=nohup)


def test_a_long_iteration_has_checkpoints_and_yields_to_a_signal(lope, tmp_path):
    def endless(out, *settings):
        return train(out, 1, "config.min_sample_timesteps_per_iteration=1e9", *settings)

    folder = tmp_path / "run"
    process = lope.start(*endless("run", "checkpoint.interval_s=0.01"))
    wait_until_training(process)
    while not list(folder.glob("t0000/checkpoint_000000_*[0-9]")):
        assert process.poll() is None
        time.sleep(0.01)
    process.terminate()
    assert process.wait() == 128 + signal.SIGTERM
    (name,) = checkpoints(folder)
    updates = int(name.rsplit("_", 1)[1])

    # The iteration is made to end a little later, and must come out as if it had never paused.
    shorter = f"config.min_sample_timesteps_per_iteration={256 * (updates + 3)}"
    lope("resume", "run", "--set", shorter)
    lope(*train("unbroken", 1, shorter))
    assert_same_run(folder, tmp_path / "unbroken")


def test_a_disk_that_fills_at_every_moment(lope, tmp_path, build_dir):
    lope(*train("unbroken", 3, *KEEP_ONE))
    codes = []
    while 0 not in codes:
        folder = tmp_path / f"run{len(codes)}"
        args = train(folder, 3, *KEEP_ONE)
        done = lope(*args, "--quiet", status=None, env=fault(build_dir, "full", len(codes)))
        codes.append(done.returncode)
        if done.returncode != 0:
            assert done.stderr.count("error: ") == 1
            assert re.search("No space left|disk is full|the disk's free space", done.stderr)
        if done.returncode == 2:
            assert not (folder / "experiment.json").exists()
        if done.returncode == 1:
            lope("inspect", done.stderr.split("last good checkpoint")[1].split()[0])
        assert_recovers(lope, folder, args, tmp_path / "unbroken")
    assert [code for code, _ in itertools.groupby(codes)] == [2, 1, 0]


def file_size_limit(size):
    return lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))


def test_a_file_size_limit(lope, tmp_path):
    assert "too large" in lope.refuses(*train(None, 100), preexec_fn=file_size_limit(4096))
    assert list((tmp_path / "lope_results").iterdir()) == []
    args = train("run", 100, *KEEP_ONE)
    status = lope.json(*args, status=1, preexec_fn=file_size_limit(40_000))
    assert status["trials"][0]["status"] == "failed"
    assert "too large" in status["trials"][0]["error"]
    lope(*train("unbroken", 100, *KEEP_ONE))
    assert_recovers(lope, tmp_path / "run", args, tmp_path / "unbroken")


def test_divergence_keeps_the_last_good_checkpoint(lope, tmp_path, load_tensors):
    lope(*train("run", 2))
    done = lope("resume", "run", *stop_at(50), "--set", "config.lr=1e30", "--quiet", status=1)
    message, kept = done.stderr.splitlines()[:2]
    assert "NaN" in message or "infinit" in message
    assert kept.split()[-1] == "run/t0000/checkpoint_000002"
    tensors = load_tensors(tmp_path / kept.split()[-1])
    assert all(np.isfinite(tensors[name]).all() for name in tensors if "/model/" in name)
    trial = lope.json("status", "run")["trials"][0]
    assert (trial["status"], f"error: {trial['error']}") == ("failed", message)

    trial = lope.json("resume", "run", *stop_at(4), "--set", "config.lr=1e-3")["trials"][0]
    assert (trial["status"], trial["error"]) == ("finished", None)


def test_closed_streams_do_not_lose_the_run(lope, tmp_path):
    def close_all():
        os.closerange(0, 3)

    lope(*train("unbroken", 3))
    reader, writer = os.pipe()
    os.close(reader)
    lope(*train("piped", 3), "--json", stdout=writer, stderr=writer)
    os.close(writer)
    lope(*train("closed", 3), "--json", stderr=subprocess.DEVNULL, preexec_fn=close_all)
    for name in ["piped", "closed"]:
        assert_recovers(lope, tmp_path / name, None, tmp_path / "unbroken")
        assert (tmp_path / name / "experiment.lock").read_bytes() == b""
