"""Whole runs on the OpenCL back end, and checkpoints that move between it and the CPU."""

import shutil

import numpy as np
import probe
import pytest
import runs
from devices import OPENCL, OPENCL_WITHOUT_DOUBLES, Device

CPU = Device("cpu")
ACTION_TOLERANCE = 1e-5  # as docs/gpu.md states
both_ways = pytest.mark.parametrize(("first", "second"), [(OPENCL, CPU), (CPU, OPENCL)], ids=str)


def on(device):
    return ["--device", device.name]


@both_ways
def test_a_policy_that_solves_cartpole_keeps_solving_it_elsewhere(lope, tmp_path, first, second):
    train = ["train", "--run", "PPO", "--env", "CartPole-v1", "--seed", 1, "--out", "run"]
    (solved,) = lope.json(*train, *on(first))["trials"]
    assert solved["last"]["device"] == first.name
    assert solved["last"]["env_runners"]["episode_return_mean"] >= 475
    evaluation = lope.json("evaluate", "run", "--episodes", 30, *on(second))
    assert evaluation["device"] == second.name
    assert evaluation["episode_return_mean"] >= 450

    iterations = solved["last"]["training_iteration"] + 2
    lope("resume", "run", *runs.stop_at(iterations), *on(second))
    rows = runs.rows(tmp_path / "run")
    assert [row["training_iteration"] for row in rows] == list(range(1, iterations + 1))
    assert rows[-1]["device"] == second.name
    assert rows[-1]["env_runners"]["episode_return_mean"] >= 450


@both_ways
def test_a_checkpoint_gives_the_same_actions_on_either_device(lope, tmp_path, first, second):
    wide = {"env_config": probe.gaussian(3), "model": {"fcnet_hiddens": [128, 70]}, "lr": 0.003}
    config = probe.amend(probe.CONFIG, wide)
    run = probe.train(lope, tmp_path / "trained", first, config, 3)
    actions = []
    for device in (first, second):
        folder = tmp_path / device.name.replace(":", "")
        folder.mkdir()
        lope("evaluate", run.checkpoint(3), "--trust", "--episodes", 20, *on(device), cwd=folder)
        logs = probe.read_logs(folder, config["env_config"])
        actions.append(np.concatenate([log.action for log in logs]))
    assert actions[0].std() > 1000 * ACTION_TOLERANCE
    np.testing.assert_allclose(actions[1], actions[0], rtol=0, atol=ACTION_TOLERANCE)


@pytest.mark.parametrize("device", [OPENCL, OPENCL_WITHOUT_DOUBLES], ids=str)
@pytest.mark.parametrize("mode", ["truncate_episodes", "complete_episodes"])
def test_a_resumed_run_has_the_bits_of_an_unbroken_one(lope, tmp_path, device, mode):
    for out, iterations in [("unbroken", 4), ("run", 2)]:
        arguments = runs.train(out, iterations, f"config.batch_mode={mode}", env="Pendulum-v1")
        lope(*arguments, *on(device), env=device.environment)
    lope("resume", "run", *runs.stop_at(4), env=device.environment)
    assert runs.rows(tmp_path / "run")[-1]["device"] == device.name
    runs.assert_same_run(tmp_path / "run", tmp_path / "unbroken")


@pytest.mark.parametrize("device", [OPENCL, OPENCL_WITHOUT_DOUBLES], ids=str)
@pytest.mark.parametrize("mode", ["truncate_episodes", "complete_episodes"])
def test_all_state_carries_over(lope, tmp_path, load_tensors, device, mode):
    """An iteration from one checkpoint ends in the same place on both, but for rounding."""
    settings = [f"config.batch_mode={mode}", "config.num_envs_per_env_runner=9"]
    lope(*runs.train("here", 2, *settings, env="Acrobot-v1", threads=2), *on(CPU))
    shutil.copytree(tmp_path / "here", tmp_path / "there")
    lope("resume", "here", *runs.stop_at(3))
    done = lope("resume", "there", *runs.stop_at(3), *on(device), env=device.environment)
    assert ("the host steps the environments" in done.stderr) == device.lacks_doubles
    expected, found = load_tensors(tmp_path / "here"), load_tensors(tmp_path / "there")
    assert found.keys() == expected.keys()
    for name, tensor in expected.items():
        np.testing.assert_allclose(found[name], tensor, rtol=1e-4, atol=1e-5, err_msg=name)


def test_a_nan_is_named_as_on_the_cpu(lope):
    def failure(device):
        arguments = runs.train(device.name[:3], 9, "config.lr=1e30", env="Pendulum-v1")
        errors = lope(*arguments, *on(device), status=1).stderr.splitlines()
        return [line for line in errors if line.startswith("error: ")]

    (expected,) = failure(CPU)
    assert "first appeared in" in expected
    assert failure(OPENCL) == [expected]


@pytest.fixture
def no_gpu(tmp_path_factory):
    """An environment in which the only device is PoCL's, which is a CPU."""
    vendors = tmp_path_factory.mktemp("vendors")
    shutil.copy("/etc/OpenCL/vendors/pocl.icd", vendors)
    return {"OCL_ICD_VENDORS": str(vendors), "CUDA_VISIBLE_DEVICES": ""}


def test_auto_never_takes_an_opencl_cpu_and_says_why(lope, no_gpu):
    large = ["model.fcnet_hiddens=[256,256]", "train_batch_size=4096", "minibatch_size=2048"]
    large = [f"config.{each}" for each in [*large, "num_envs_per_env_runner=256"]]
    first_line = lope(*runs.train("a", 1, *large), env=no_gpu).stderr.splitlines()[0]
    assert "on cpu (" in first_line
    assert "because no GPU is usable" in first_line
    assert "OpenCL: it has no GPU" in first_line
    assert "too small to gain" in lope(*runs.train("b", 1), env=no_gpu).stderr.splitlines()[0]


@pytest.mark.parametrize("setting", ["num_gpus=1", "num_gpus_per_learner=0.5", "device=opencl:7"])
def test_a_gpu_that_is_not_there_is_refused(lope, tmp_path, no_gpu, setting):
    message = lope.refuses(*runs.train("run", 1, f"config.{setting}"), env=no_gpu)
    assert setting.replace("=", ": ") + " cannot be met" in message
    assert "--device cpu" in message
    assert not (tmp_path / "run").exists()


def test_resuming_without_the_device_names_the_remedy_which_works(lope, tmp_path):
    lope(*runs.train("run", 1), *on(OPENCL))
    (tmp_path / "none").mkdir()
    hidden = {"OCL_ICD_VENDORS": str(tmp_path / "none")}
    message = lope.refuses("resume", "run", *runs.stop_at(2), env=hidden)
    assert "no OpenCL driver is installed" in message
    assert "--device cpu" in message
    assert lope.json("evaluate", "run", env=hidden)["device"] == "cpu"
    lope("resume", "run", *runs.stop_at(2), *on(CPU), env=hidden)
    assert [row["device"] for row in runs.rows(tmp_path / "run")] == [OPENCL.name, "cpu"]


def test_a_lack_of_device_memory_gives_the_size_and_the_options(lope, no_gpu):
    arguments = runs.train("run", 1, "config.train_batch_size=30000000")
    message = lope.refuses(*arguments, *on(OPENCL), env=no_gpu | {"POCL_MEMORY_LIMIT": "1"})
    assert "needs at least 1.8 GiB on opencl:0, which has 1.0 GiB" in message
    assert "train_batch_size" in message


@pytest.mark.parametrize("device", [CPU, OPENCL], ids=str)
def test_a_precision_that_the_device_lacks_is_warned_of(lope, device):
    plain = {"LOPE_INSTRUCTION_SET": "plain"}  # since some processors have bf16
    done = lope(*runs.train("run", 1, "config.precision=bf16"), *on(device), "--quiet", env=plain)
    assert f"warning: {device.name} computes in fp32: precision: bf16 needs CUDA" in done.stderr
