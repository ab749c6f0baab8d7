"""Training on CUDA: what reaches the driver, what is learned, and where the checkpoints can go."""

import json
from itertools import groupby

import numpy as np
import pytest
from runs import assert_same_run, contents, rows, stop_at, train
from stand_in import (
    IS_BUILT,
    ON_CUDA,
    calls_of,
    has_kernels_for,
    kernels_launched,
    on_stand_in,
    tiny,
)

__test__ = IS_BUILT

COPIES = ["cuMemcpyHtoDAsync", "cuMemcpyDtoHAsync", "cuMemcpyDtoDAsync"]
WAITS = ["cuStreamSynchronize", "cuEventSynchronize"]


@pytest.fixture
def boat(build_dir):
    return build_dir / "plugins" / "boat.so"


def stretches_between(done, *functions):
    """The runs of calls that have none of `functions`, without the pushes and pops."""
    calls = [call for call in done.calls if not call.function.startswith("cuCtx")]
    runs = groupby(calls, lambda call: call.function in functions)
    return [list(run) for is_boundary, run in runs if not is_boundary]


@pytest.mark.parametrize("env", ["CartPole-v1", "Pendulum-v1"])
def test_an_iteration_is_only_graphs_and_small_writes(lope, env):
    updates = 5
    settings = [
        f"config.min_sample_timesteps_per_iteration={16 * updates}",
        "config.num_epochs=40",  # more minibatches than one launch can carry words
        "config.use_kl_loss=true",
        "config.lr=[[0, 1e-3], [1000, 0]]",
    ]
    done = on_stand_in(lope, *tiny("run", *settings, env=env, iterations=2), *ON_CUDA)
    stretches = stretches_between(done, *COPIES, *WAITS)
    _, second = [run for run in stretches if any(call.function == "cuGraphLaunch" for call in run)]
    work = [call.notes.get("kernel", call.function) for call in second]
    assert set(work) - {"cuMemsetD32Async"} == {"cuGraphLaunch", "lope_store_words"}
    assert work.count("cuGraphLaunch") == 5 * updates  # two to sample, and PPO's three
    assert len(work) <= 10 * updates


def test_the_card_has_one_half_of_a_plugins_copies_while_the_host_steps_the_other(lope, boat):
    steps = 20
    args = tiny("run", f"config.train_batch_size={8 * steps}", env=boat)
    done = on_stand_in(lope, *args, *ON_CUDA)
    rollout = max(
        stretches_between(done, "cuStreamSynchronize"),
        key=lambda run: sum(call.function == "cuEventSynchronize" for call in run),
    )
    waits = [at for at, call in enumerate(rollout) if call.function == "cuEventSynchronize"]
    assert len(waits) == 2 * steps
    assert all(int(rollout[at].notes["still_queued"]) > 0 for at in waits[:-1])
    copies = [call for call in rollout[: waits[-1]] if call.function in COPIES]
    assert {call.function for call in copies} == {"cuMemcpyHtoDAsync", "cuMemcpyDtoHAsync"}
    assert {call.notes["host"] for call in copies} == {"pinned"}


def test_a_plugin_steps_outside_lopes_context(lope, boat):
    """One that uses CUDA itself replaces whichever context is on top of the thread's stack."""
    names = [call.function for call in on_stand_in(lope, *tiny("run", env=boat), *ON_CUDA).calls]
    waits = [at for at, name in enumerate(names) if name == "cuEventSynchronize"]
    steps = {tuple(names[at + 1 : at + 4]) for at in waits}
    assert steps == {("cuCtxPopCurrent", "cuCtxPushCurrent", "cuMemcpyHtoDAsync")}


def weights(load_tensors, path):
    tensors = load_tensors(path)
    return np.concatenate([tensors[name].ravel() for name in sorted(tensors) if "/model/" in name])


def distance(load_tensors, run, reference):
    """Between two runs' last weights, relative to the reference's path since iteration 1."""
    start = weights(load_tensors, reference / "t0000" / "checkpoint_000001")
    expected = weights(load_tensors, reference)
    moved = np.linalg.norm(expected - start)
    return np.linalg.norm(weights(load_tensors, run) - expected) / moved


# Adam's steps stay in proportion to the gradient, so that rounding is neither hidden nor magnified.
SMOOTH = ["config.adam_epsilon=0.1", "config.lr=0.01", "checkpoint.frequency=1"]


@pytest.mark.parametrize(
    "settings",
    [
        ["config.batch_mode=complete_episodes"],
        ["config.evaluation_interval=3", "config.evaluation_duration=2"],
    ],
    ids=["complete episodes", "late evaluation"],
)
def test_graphs_are_built_again_after_memory_grows(lope, tmp_path, load_tensors, settings):
    settings = [*settings, *SMOOTH, "config.num_envs_per_env_runner=2", "config.minibatch_size=4"]
    done = on_stand_in(lope, *tiny("cuda", *settings, iterations=12), *ON_CUDA)
    events = calls_of(done, "cuGraphLaunch", "cuMemFree", "cuGraphInstantiateWithFlags")
    order = " ".join(function for function, _ in groupby(call.function for call in events))
    assert "cuGraphLaunch cuMemFree cuGraphInstantiateWithFlags cuGraphLaunch" in order
    lope(*tiny("cpu", *settings, iterations=12), "--device", "cpu")
    assert distance(load_tensors, tmp_path / "cuda", tmp_path / "cpu") < 1e-3


@pytest.mark.parametrize("threads", [1, 2])
def test_a_plugin_learns_what_it_does_on_the_cpu(lope, tmp_path, load_tensors, boat, threads):
    settings = [*SMOOTH, "config.num_envs_per_env_runner=11", "config.train_batch_size=330"]
    on_stand_in(
        lope, *tiny("cuda", *settings, env=boat, iterations=3), *ON_CUDA, "--threads", threads
    )
    lope(*tiny("cpu", *settings, env=boat, iterations=3), "--device", "cpu")
    assert distance(load_tensors, tmp_path / "cuda", tmp_path / "cpu") < 1e-3


@pytest.mark.parametrize(
    ("env", "setting"),
    [
        ("CartPole-v1", "config.precision=fp32"),
        ("Pendulum-v1", "config.precision=bf16"),
        ("CartPole-v1", "config.batch_mode=complete_episodes"),
        ("boat", "config.env_config.wind=20"),
    ],
)
def test_a_run_repeats_and_resumes_to_the_same_bits(lope, tmp_path, boat, env, setting):
    env = boat if env == "boat" else env
    for out, iterations in [("unbroken", 3), ("again", 3), ("resumed", 1)]:
        on_stand_in(lope, *train(out, iterations, setting, env=env), *ON_CUDA)
    on_stand_in(lope, "resume", "resumed", "--trust", *stop_at(3))
    assert rows(tmp_path / "resumed")[-1]["device"] == "cuda:0"
    assert_same_run(tmp_path / "again", tmp_path / "unbroken")
    assert_same_run(tmp_path / "resumed", tmp_path / "unbroken")


def test_a_checkpoint_goes_to_a_machine_with_no_driver_and_back(lope, tmp_path, load_tensors):
    on_stand_in(lope, *train("unbroken", 3, *SMOOTH, env="Pendulum-v1"), *ON_CUDA)
    on_stand_in(lope, *train("run", 1, *SMOOTH, env="Pendulum-v1"), *ON_CUDA)

    evaluate = ["evaluate", "run", "--episodes", 4, "--json"]
    there = json.loads(on_stand_in(lope, *evaluate, *ON_CUDA).stdout)
    here = json.loads(on_stand_in(lope, *evaluate, driver=False).stdout)
    assert (there.pop("device"), here.pop("device")) == ("cuda:0", "cpu")
    assert here == pytest.approx(there, rel=1e-3)

    before = contents(tmp_path / "run")
    (error,) = on_stand_in(lope, "resume", "run", *stop_at(2), driver=False, status=2).errors
    assert "no NVIDIA driver" in error
    assert "--device cpu" in error
    assert contents(tmp_path / "run") == before

    on_stand_in(lope, "resume", "run", *stop_at(2), "--device", "cpu", driver=False)
    on_stand_in(lope, "resume", "run", *stop_at(3), *ON_CUDA)
    assert [row["device"] for row in rows(tmp_path / "run")] == ["cuda:0", "cpu", "cuda:0"]
    assert distance(load_tensors, tmp_path / "run", tmp_path / "unbroken") < 1e-3


def two_updates(out, precision):
    sizes = ["config.train_batch_size=256", "config.minibatch_size=256"]
    wide = "config.model.fcnet_hiddens=[120, 128, 40]"
    return tiny(
        out, *SMOOTH, *sizes, wide, f"config.precision={precision}", env="Pendulum-v1", iterations=2
    )


# A card with one multiprocessor is filled by a single large tile.
@pytest.mark.parametrize(("units", "tile"), [(1, "large"), (132, "small")])
def test_tensor_cores_differ_from_fp32_by_their_rounding(lope, tmp_path, load_tensors, units, tile):
    lope(*two_updates("cpu", "fp32"), "--device", "cpu")
    for precision, least, most in [
        ("fp32", 0, 2**-15),
        ("tf32", 2**-14, 2**-9),
        ("bf16", 2**-11, 2**-6),
    ]:
        done = on_stand_in(
            lope, *two_updates(precision, precision), *ON_CUDA, cards=f"units={units}"
        )
        assert not done.warnings
        assert f"(Stand-in GPU, {precision})" in done.stderr
        products = {
            f"lope_{form}_{tile}_{precision}" for form in ["forward", "propagate", "weights"]
        }
        assert products <= kernels_launched(done)
        found = distance(load_tensors, tmp_path / precision, tmp_path / "cpu")
        assert least <= found < most


@pytest.mark.parametrize("precision", ["tf32", "bf16"])
def test_a_card_without_those_tensor_cores_warns_and_uses_fp32(lope, tmp_path, precision):
    args = [*tiny("run", f"config.precision={precision}"), *ON_CUDA]
    done = on_stand_in(lope, *args, cards="capability=75", status=0 if has_kernels_for(75) else 2)
    if has_kernels_for(75):
        (warning,) = done.warnings
        assert all(words in warning for words in ["computes in fp32", precision, "8.0"])
        on_stand_in(lope, *tiny("fp32"), *ON_CUDA)
        assert_same_run(tmp_path / "run", tmp_path / "fp32")
