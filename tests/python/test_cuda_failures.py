"""A card that runs out of memory, and a driver that fails at any moment."""

import re
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest
from runs import assert_same_run, checkpoints, final_bits, rows
from stand_in import (
    ILLEGAL_ADDRESS,
    IS_BUILT,
    ON_CUDA,
    OUT_OF_MEMORY,
    UNKNOWN,
    build_option,
    calls_of,
    on_stand_in,
    tiny,
)

__test__ = IS_BUILT

MEBIBYTE = 1 << 20
OPTIONS = ["train_batch_size", "minibatch_size", "num_envs_per_env_runner", "fcnet_hiddens"]


@pytest.mark.parametrize(
    ("settings", "least_mebibytes"),
    [
        (["config.train_batch_size=1000000"], 15),  # the observations alone
        (["config.model.fcnet_hiddens=[2048, 2048]"], 96),  # the weights and Adam's moments
        (["config.train_batch_size=16384", "config.minibatch_size=16384"], 16),  # the activations
    ],
)
def test_too_little_memory_names_the_size_and_the_options(
    lope, tmp_path, settings, least_mebibytes
):
    args = tiny("run", "config.model.fcnet_hiddens=[256]", *settings)
    done = on_stand_in(lope, *args, *ON_CUDA, status=2, cards=f"memory={8 * MEBIBYTE}")
    (error,) = done.errors
    needed = float(re.search(r"needs at least ([\d.]+) MiB on cuda:0", error)[1])
    (refused,) = [call for call in calls_of(done, "cuMemAlloc") if call.result == OUT_OF_MEMORY]
    assert needed >= least_mebibytes
    assert -0.5 <= needed - int(refused.notes["bytes"]) / MEBIBYTE <= 8
    assert re.search(r"free of 8(\.0+)? MiB", error)
    assert all(option in error for option in OPTIONS)
    assert not any(tmp_path.iterdir())


def test_memory_that_runs_out_in_training_leaves_a_resumable_run(lope, tmp_path):
    whole = "config.batch_mode=complete_episodes"
    unbroken = on_stand_in(lope, *tiny("unbroken", whole), *ON_CUDA)
    last = f"cuMemAlloc:{len(calls_of(unbroken, 'cuMemAlloc'))}:{OUT_OF_MEMORY}"
    (error,) = on_stand_in(lope, *tiny("run", whole), *ON_CUDA, status=1, fail=last).errors
    assert all(words in error for words in ["needs at least", *OPTIONS])
    on_stand_in(lope, "resume", "run")
    assert_same_run(tmp_path / "run", tmp_path / "unbroken")


def first_of_each_kind(calls):
    """The numbers of the calls that differ from all before, in themselves or their neighbours."""
    names = [call.function for call in calls]
    firsts = {}
    for at in range(len(names)):
        firsts.setdefault(tuple(names[max(at - 3, 0) : at + 4]), at + 1)
    return list(firsts.values())


def state_of(run):
    return len(rows(run)), *checkpoints(run), *final_bits(run).items()


@pytest.mark.parametrize(
    ("plugin", "error", "every_call"),
    [(None, UNKNOWN, True), (None, ILLEGAL_ADDRESS, False), ("boat.so", UNKNOWN, False)],
)
def test_any_call_may_fail(lope, tmp_path, build_dir, plugin, error, every_call):
    env = build_dir / "plugins" / plugin if plugin else "CartPole-v1"

    def train(out, **scenario):
        return on_stand_in(lope, *tiny(out, env=env, iterations=2), *ON_CUDA, **scenario)

    calls = train("unbroken").calls
    assert {"cuGraphLaunch", "cuStreamSynchronize"} <= {call.function for call in calls}
    last_read = max(at for at, call in enumerate(calls, 1) if call.function == "cuMemcpyDtoHAsync")
    statuses, resumed = set(), set()

    def fail_at(number):
        run, function = tmp_path / str(number), calls[number - 1].function
        done = train(run, status=None, fail=f"*:{number}:{error}")
        context = f"call {number}, {function}: {done.stderr}"
        statuses.add(done.returncode)
        if done.returncode == 0:
            is_optional = function in ["cuDriverGetVersion", "cuDeviceGetUuid"]
            assert is_optional or number > last_read + 2, context
            assert_same_run(run, tmp_path / "unbroken")
        else:
            assert len(done.errors) == 1, context
            assert re.search("CUDA_ERROR_(UNKNOWN|ILLEGAL_ADDRESS)", done.errors[0]), context
            assert done.returncode == (1 if (run / "experiment.json").exists() else 2), context
        if done.returncode == 1 and (state := state_of(run)) not in resumed:
            resumed.add(state)
            on_stand_in(lope, "resume", run, "--trust")
            assert_same_run(run, tmp_path / "unbroken")
        shutil.rmtree(run, ignore_errors=True)

    every_call &= not build_option("LOPE_SANITIZE")  # a sanitized run takes five times as long
    numbers = range(1, len(calls) + 1) if every_call else first_of_each_kind(calls)
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(fail_at, numbers))
    assert statuses == {0, 1, 2}
    assert resumed
