"""A3C, IMPALA and APPO from the command line. tests/c/algo/test_crew_threads.c has the queue."""

import os
import signal
import time

import numpy as np
import probe
import pytest
import runs
import stand_in
from conftest import ROOT
from devices import DEVICES, OPENCL
from probe import CONFIG, amend, gaussian
from reference_actor_critic import A2CUpdate
from test_actor_critic_update import LACKS
from test_ppo_update import SCHEDULES, WHOLE, assert_agrees, first_state

STEPS = "num_env_steps_sampled_lifetime"
LAG = "diff_num_grad_updates_vs_sampler_policy"
SMALL = {"min_sample_timesteps_per_iteration": 512, "model": {"fcnet_hiddens": [8]}}


def train(run, env, iterations, **config):
    chosen = ["--run", run, "--env", env, "--config", SMALL | config]
    return ["train", *chosen, "--out", "out", *runs.stop_at(iterations)]


@pytest.mark.parametrize(
    ("changes", "device"),
    [
        ({"lr": SCHEDULES["lr"], "entropy_coeff": SCHEDULES["entropy_coeff"], **WHOLE}, DEVICES[0]),
        ({"env_config": gaussian(2), "normalize_advantages": True, "grad_clip": 0.1}, OPENCL),
    ],
    ids=["cpu", "opencl"],
)
def test_one_a3c_runner_takes_a2cs_float64_steps(lope, tmp_path, changes, device):
    """It waits for its own gradient, so the weights, the optimiser and the filters are A2C's."""
    own = {"num_env_runners": 1, "rollout_fragment_length": 23, "normalize_advantages": False}
    whole = amend(CONFIG, own | changes)
    config = {key: whole[key] for key in whole.keys() - {*LACKS["A2C"], "train_batch_size"}}
    run = probe.train(lope, tmp_path / "a", device, config, 3, "A3C")
    first = first_state(lope, tmp_path / "b", device, config, "A3C")
    run.config = whole | LACKS["A2C"]
    for row in run.rows:
        statistics = row["learners"]["default_policy"]
        assert (statistics.pop(LAG), statistics.pop(f"{LAG}_max")) == (0, 0)
    for number, state in enumerate([first, run.state(1), run.state(2)], 1):
        assert_agrees(A2CUpdate(run, number, state).learn())


def test_a3c_learns_cartpole_with_its_defaults(lope):
    stop = {"episode_return_mean": 400, STEPS: 3_000_000}
    (trial,) = lope.json("train", "--run", "A3C", "--env", "CartPole-v1", "--stop", stop)["trials"]
    assert trial["last"]["env_runners"]["episode_return_mean"] >= 400


def brief_example(name):
    settings = ["--set", "config.min_sample_timesteps_per_iteration=256"]
    settings += ["--set", "config.model.fcnet_hiddens=[8]", "--set", "checkpoint.frequency=1"]
    example = ROOT / f"examples/a3c-{name}.yaml"
    return ["train", example, *settings, "--out", "out", *runs.stop_at(2)]


def assert_every_tensor_moved(folder):
    first, second = (runs.bits(folder / "t0000" / name) for name in runs.names(1, 2))
    still = [name for name in first if first[name] == second[name]]
    assert [name for name in still if name.startswith("default_policy/")] == []


@pytest.mark.parametrize("name", ["cartpole", "pendulum"])
def test_a3c_trains_on_opencl(lope, tmp_path, name):
    done = lope(*brief_example(name), "--device", "opencl")
    assert "in 2 asynchronous runners, on opencl:0" in done.stderr
    assert_every_tensor_moved(tmp_path / "out")


if stand_in.IS_BUILT:

    def test_each_a3c_runner_has_a_stream_of_its_own_on_cuda(lope, tmp_path):
        done = stand_in.on_stand_in(lope, *brief_example("pendulum"), *stand_in.ON_CUDA)
        assert len(stand_in.calls_of(done, "cuStreamCreate")) == 3
        assert_every_tensor_moved(tmp_path / "out")

    def test_appos_runners_leave_the_card_to_the_learner(lope):
        done = stand_in.on_stand_in(lope, *train("APPO", "CartPole-v1", 1), *stand_in.ON_CUDA)
        assert len(stand_in.calls_of(done, "cuStreamCreate")) == 1


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("first reset", "runner 2: Walker, copy 0, step 1 of its episode: reset failed"),
        ("step", "runner 2: Walker, copy 0, step 4 of its episode: step failed: the motor burned"),
        ("sizes differ", "Walker has other spaces or agents in runner 3 than in runner 1"),
    ],
)
def test_a_plugins_fault_is_told_once(lope, build_dir, fault, message):
    copies = 1 if fault == "sizes differ" else 2
    spread = {"num_env_runners": 4 // copies, "num_envs_per_env_runner": copies}
    command = train("IMPALA", build_dir / "plugins" / "faulty.so", runs.FOREVER, **spread)
    done = lope(*command, env={"PLUGIN_FAULT": fault}, status=None)
    assert done.returncode in (1, 2)
    assert done.stderr.count("error: ") == 1
    assert message in done.stderr


@pytest.mark.parametrize(
    ("run", "ending"), [("A3C", signal.SIGTERM), ("APPO", signal.SIGKILL)], ids=["term", "kill"]
)
def test_a_run_resumes_with_all_it_learned_and_other_runners(
    lope, tmp_path, load_tensors, run, ending
):
    command = train(run, "ConnectFour", runs.FOREVER, self_play={"interval": 1, "pool_size": 2})
    process = lope.start(*command, "--set", "checkpoint.frequency=2")
    while len(runs.checkpoints(tmp_path / "out")) < 3:
        assert process.poll() is None
        time.sleep(0.01)
    process.send_signal(ending)
    assert process.wait() == (128 + ending if ending == signal.SIGTERM else -ending)
    before = load_tensors(tmp_path / "out")

    further = int(before["progress/iterations"]) + 1
    changes = ["--set", "config.num_env_runners=3", "--set", "config.lr=0"]
    done = lope("resume", "out", *changes, *runs.stop_at(further))
    assert "in 3 asynchronous runners" in done.stderr
    assert done.stderr.count("unfinished episodes start again") == 1
    after = load_tensors(tmp_path / "out")
    assert after.keys() == before.keys()
    for name in before:
        if name.startswith("default_policy/model/"):
            np.testing.assert_array_equal(after[name], before[name])
    updates = after["progress/updates"] - before["progress/updates"]
    steps = "default_policy/optimizer/steps"
    assert before[steps] > 0
    assert after[steps] >= before[steps] + updates > before[steps]
    assert after["past/added"] == further
    assert [row["training_iteration"] for row in runs.rows(tmp_path / "out")] == [
        *range(1, further + 1)
    ]


def test_a_trial_holds_cores_for_its_runners_as_far_as_there_are_any(lope):
    cores = len(os.sched_getaffinity(0))
    command = train("APPO", "CartPole-v1", 1, lr={"grid_search": [1e-3, 1e-4]}, num_env_runners=3)
    assert f"each with {min(4, cores)} of " in lope(*command).stderr
