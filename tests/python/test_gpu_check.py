"""`make gpu-check` and the gpu benchmark, with PoCL in place of a GPU."""

import json
import math
import os
import re
import subprocess
import sys
import venv

import gymnasium
import numpy as np
import pytest
from conftest import ROOT
from runs import rows, train
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from bench import gpu, gpu_check


def run_python(*arguments, env=None, python=sys.executable, stdin=""):
    """JAX runs only this way: its threads would make it unsafe for other tests to fork."""
    options = {"cwd": ROOT, "env": os.environ | (env or {}), "text": True, "timeout": 300}
    return subprocess.run([python, *arguments], input=stdin, capture_output=True, **options)


def run_module(*arguments, **options):
    return run_python("-m", *arguments, **options)


def summary(done):
    return re.findall(
        r"^(passed|FAILED|not run) +(.*?)(?:: |$)", done.stdout.split("Summary")[1], re.M
    )


def script(path, text):
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)
    return path


@pytest.fixture
def kit(build_dir, tmp_path):
    """The comparison of operations has its own tests, so a script takes its place."""
    (tmp_path / "lope").symlink_to(build_dir / "lope")
    (tmp_path / "bench").symlink_to(build_dir / "bench")
    script(tmp_path / "test_operations", 'test "$*" = "--quick opencl:0" && echo 1 passed')
    return tmp_path


def test_every_step_runs(kit):
    done = run_module("bench.gpu_check", "--build", kit, "--device=opencl", "--tiny")
    assert done.returncode == 0, done.stdout + done.stderr
    assert summary(done) == [
        ("passed", "doctor"),
        ("passed", "operations"),
        ("passed", "restore, opencl:0 to cpu"),
        ("passed", "restore, cpu to opencl:0"),
        ("not run", "compute-sanitizer"),
        ("not run", "benchmark, Tiny W3 in tf32"),
        ("not run", "benchmark, Tiny W3 in bf16"),
        ("passed", "benchmark"),
    ]
    (saved,) = kit.glob("bench-*.json")
    measured = {row["name"]: row for row in json.loads(saved.read_text())["sections"]["gpu"]}
    for name in "Tiny W3 in fp32, against JAX", "Tiny W2, against the CPU":
        assert (
            measured[name]["samples"]["steps"] == measured[name]["samples"]["peer_steps"] == [512]
        )
        assert measured[name]["met"] is None


def test_it_goes_on_after_a_failure_with_only_the_standard_library(kit):
    script(kit / "test_operations", "echo FAILED here; exit 1")
    venv.create(kit / "bare", symlinks=True)
    done = run_module(
        "bench.gpu_check",
        "--build",
        kit,
        "--device=opencl",
        "--tiny",
        python=kit / "bare/bin/python",
    )
    assert done.returncode == 1
    assert "FAILED here" in done.stdout
    assert [name for verdict, name in summary(done) if verdict == "FAILED"] == ["operations"]
    assert "against JAX: JAX is not installed" in done.stdout
    assert summary(done)[-1] == ("passed", "benchmark")


def test_without_a_gpu(kit):
    hidden = {"CUDA_VISIBLE_DEVICES": "", "OCL_ICD_VENDORS": str(kit)}
    done = run_module("bench.gpu_check", "--build", kit, env=hidden)
    assert (done.returncode, done.stdout) == (1, "")
    assert "nothing was checked: this machine has no usable GPU" in done.stderr
    done = run_module("bench", "gpu", "--build", kit, env=hidden)
    assert done.returncode == 0
    assert "Left out: this machine has no usable GPU" in done.stdout


def test_without_a_kit(tmp_path):
    done = run_module("bench.gpu_check", "--build", tmp_path)
    assert done.returncode == 1
    assert "`make gpu-kit` builds it" in done.stderr


@pytest.mark.parametrize(
    ("behaviour", "verdict"),
    [
        ("echo '========= ERROR SUMMARY: 0 errors'", "passed"),
        ("echo '========= RACECHECK SUMMARY: 0 hazards displayed (0 errors)'", "passed"),
        ("echo '========= Warning: Race reported between Write access'", "FAILED"),
        ("echo '========= ERROR SUMMARY: 0 errors'; exit 1", "FAILED"),
        ("echo '========= Error: Device not supported.'; exit 1", "not run"),
        ("echo '========= Invalid __global__ write of size 4 bytes'; sleep 60", "FAILED"),
        ("sleep 60", "not run"),
    ],
)
def test_reading_compute_sanitizer(tmp_path, behaviour, verdict):
    tool = script(tmp_path / "tool", f"echo '========= COMPUTE-SANITIZER'; {behaviour}")
    checkup = gpu_check.Checkup(tmp_path, tmp_path)
    limit = 1 if "sleep" in behaviour else 60
    checkup.check("tool", lambda: gpu_check.sanitize(checkup, "tool", limit, tool))
    assert [outcome.verdict for outcome in checkup.outcomes] == [verdict]


def test_row_times_are_tensorboards(lope, tmp_path):
    lope(*train("run", 3))
    events = EventAccumulator(str(tmp_path / "run" / "t0000")).Reload()
    (tag,) = (tag for tag in events.Tags()["scalars"] if tag.endswith("env_steps_per_s"))
    assert gpu.row_times(tmp_path / "run") == [event.wall_time for event in events.Scalars(tag)]
    assert len(rows(tmp_path / "run")) == len(events.Scalars(tag))


def test_the_jax_peers_cart_pole_is_gymnasiums():
    env, random = gymnasium.make("CartPole-v1").unwrapped, np.random.default_rng(0)
    states = random.uniform(-1, 1, (200, 4)) * [2.6, 2, math.radians(14), 2]
    actions = random.integers(2, size=200)
    program = (
        "import json; from bench.jax_peer import advance, jax, jnp;"
        "found = jax.jit(advance)(*map(jnp.array, json.loads(input())));"
        "print(json.dumps([array.tolist() for array in found]))"
    )
    done = run_python("-c", program, stdin=json.dumps([states.tolist(), actions.tolist()]))
    found = json.loads(done.stdout)
    for state, action, next_state, fell in zip(states, actions, *found, strict=True):
        env.reset()
        env.state = state
        expected, _, terminated, *_ = env.step(action)
        np.testing.assert_allclose(next_state, expected, atol=1e-5)
        assert fell == terminated


def test_the_jax_peer_learns(lope, tmp_path):
    sizes = {
        "num_envs_per_env_runner": 64,
        "train_batch_size": 2048,
        "minibatch_size": 512,
        "model": {"fcnet_hiddens": [32, 32]},
        "lr": 0.003,
    }
    stop = {"training_iteration": 1}
    lope("train", gpu.file_of("W3"), "--config", sizes, "--stop", stop, "--out=run", "--device=cpu")
    config = json.loads((tmp_path / "run" / "t0000" / "params.json").read_text())
    request = {"config": config, "precision": "fp32", "steps": 250_000, "seed": 1}
    done = run_module("bench.jax_peer", "cpu", "0", stdin=json.dumps(request))
    assert json.loads(done.stdout.splitlines()[-1])["episode_return_mean"] >= 450
