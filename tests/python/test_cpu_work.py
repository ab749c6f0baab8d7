"""Whole runs on the CPU: in bf16, and on threads that share the work in other ways."""

import numpy as np
import pytest
import runs
from devices import DEVICES
from safetensors.numpy import load_file

CPU = ["--device", "cpu"]
EMULATED = {"LOPE_INSTRUCTION_SET": "avx512-emulated-bf16"}
BF16 = "config.precision=bf16"
WIDE = "config.model.fcnet_hiddens=[64, 49]"


def weights(folder):
    tensors = load_file(folder / "t0000" / runs.checkpoints(folder)[-1] / "state.safetensors")
    chosen = [tensors[name] for name in sorted(tensors) if name.endswith(".weight")]
    assert chosen and all(array.dtype == np.float32 for array in chosen)
    return np.concatenate([array.ravel() for array in chosen])


def test_bf16_stays_near_fp32_and_resumes_exactly(lope, tmp_path):
    def train(out, iterations, *settings, **options):
        arguments = runs.train(out, iterations, WIDE, *settings, env="Pendulum-v1", threads=2)
        return lope(*arguments, *CPU, env=EMULATED, **options)

    if not any(device.instruction_set == "avx512" for device in DEVICES):
        assert "LOPE_INSTRUCTION_SET is" in train("half", 1, BF16, status=None).stderr
        return
    said = train("half", 2, BF16).stderr
    assert "emulated bf16" in said and "computes in fp32" not in said
    assert "bf16" not in train("single", 2).stderr
    assert 0 < np.abs(weights(tmp_path / "half") - weights(tmp_path / "single")).mean() < 1e-4
    train("broken", 1, BF16)
    lope("resume", "broken", *runs.stop_at(2), env=EMULATED)
    runs.assert_same_run(tmp_path / "broken", tmp_path / "half")


def test_a_cpu_without_bf16_says_so_once(lope):
    done = lope(*runs.train("run", 2, BF16), *CPU, env={"LOPE_INSTRUCTION_SET": "plain"})
    assert done.stderr.count("cpu computes in fp32") == 1
    assert "a CPU with AVX512-BF16" in done.stderr


@pytest.mark.parametrize("env", ["CartPole-v1", "Pendulum-v1"])
def test_a_critic_that_follows_the_rollout_changes_no_bit(lope, tmp_path, env):
    """Each network has a thread of its own, so no sum is made in another order either."""
    for threads in (1, 2):
        lope(*runs.train(f"on-{threads}", 2, env=env, threads=threads), *CPU)
    runs.assert_same_run(tmp_path / "on-2", tmp_path / "on-1")


def test_it_follows_a_plugin_and_resumes_exactly(lope, tmp_path, build_dir):
    """With more copies than one, the plugin would have both threads."""
    one_copy, boat = "config.num_envs_per_env_runner=1", build_dir / "plugins" / "boat.so"
    lope(*runs.train("alone", 2, one_copy, env=boat), *CPU)
    lope(*runs.train("followed", 1, one_copy, env=boat, threads=2), *CPU)
    lope("resume", "followed", "--trust", *runs.stop_at(2))
    runs.assert_same_run(tmp_path / "followed", tmp_path / "alone")


def test_sixty_four_threads_learn_what_one_does(lope, tmp_path):
    config = {"num_envs_per_env_runner": 32, "train_batch_size": 512, "minibatch_size": 512}
    config |= {"num_epochs": 2, "model": {"fcnet_hiddens": [256, 256]}}
    config |= {"min_sample_timesteps_per_iteration": 512}
    for threads in (1, 64):
        flags = ["--config", config, "--seed", 1, "--threads", threads, *runs.stop_at(1), *CPU]
        lope("train", "--run", "PPO", "--env", "Pendulum-v1", *flags, "--out", f"on-{threads}")
    assert np.abs(weights(tmp_path / "on-64") - weights(tmp_path / "on-1")).mean() < 1e-7
    one, many = (runs.rows(tmp_path / name)[-1]["learners"] for name in ("on-1", "on-64"))
    assert many["default_policy"] == pytest.approx(one["default_policy"], rel=1e-3, abs=1e-6)
