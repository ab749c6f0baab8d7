"""Replay buffers in checkpoints, from the outside."""

import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from replays import LARGE, SLOTS, SMALL, STEPS, chunks, listing, slots, transitions
from runs import assert_same_run, checkpoints, contents, stop_at
from safetensors.numpy import load_file

PRIORITIES = {"type": "PrioritizedEpisodeReplayBuffer"}


def train(out, iterations, config=None, run="DQN", env="CartPole-v1"):
    args = ["train", "--run", run, "--env", env, "--config", SMALL | (config or {}), "--seed", 3]
    return [*args, "--threads", 1, "--out", out, *stop_at(iterations)]


def latest(folder):
    return folder / "t0000" / checkpoints(folder)[-1]


@pytest.mark.parametrize(
    ("run", "env", "config"),
    [
        (
            "DQN",
            "CartPole-v1",
            {"n_step": [1, 3], "replay_buffer_config": PRIORITIES | {"capacity": 300}},
        ),
        (
            "DQN",
            "CartPole-v1",
            {
                "model": {
                    "fcnet_hiddens": [8],
                    "use_gru": True,
                    "lstm_cell_size": 4,
                    "max_seq_len": 4,
                    "num_framestacks": 3,
                }
            },
        ),
        ("DQN", "ConnectFour", {"n_step": 2, "replay_buffer_config": PRIORITIES}),
        ("SAC", "Pendulum-v1", {"replay_buffer_config": {"capacity": 300}}),
    ],
    ids=["priorities", "sequences", "turns", "SAC"],
)
def test_a_resumed_run_is_the_unbroken_one(lope, tmp_path, run, env, config):
    lope(*train("whole", 4, config, run, env))
    lope(*train("broken", 2, config, run, env))
    lope("resume", "broken", *stop_at(4), "--threads", 1)
    assert_same_run(tmp_path / "broken", tmp_path / "whole")
    assert listing(latest(tmp_path / "broken")) == listing(latest(tmp_path / "whole"))


def test_a_chunk_that_has_not_changed_is_not_written_again(lope, tmp_path):
    lope(*train("run", 2, LARGE), "--set", "checkpoint.frequency=1")
    lope("resume", "run", *stop_at(3))
    saved = [tmp_path / "run" / "t0000" / name for name in checkpoints(tmp_path / "run")]
    first, second, third = ([path.stat().st_ino for path in chunks(each)] for each in saved)
    assert [transitions(each) for each in saved] == [10_000, 20_000, 30_000]
    assert (len(first), len(second), len(third)) == (2, 3, 4)
    assert first[:1] == second[:1]
    assert second[:2] == third[:2]
    assert len({*first, *second, *third}) == 6
    assert max(len(str(path.relative_to(tmp_path / "run"))) for path in chunks(saved[0])) <= 80


def test_a_smaller_capacity_keeps_the_newest(lope, tmp_path):
    lope(*train("whole", 3, {"num_steps_sampled_before_learning_starts": 10**6}))
    lope(*train("run", 2, {"num_steps_sampled_before_learning_starts": 10**6}))
    lope("resume", "run", *stop_at(3), "--set", "config.replay_buffer_config.capacity=300")
    added = listing(latest(tmp_path / "run"))[SLOTS]["added"]
    kept = np.roll(slots(latest(tmp_path / "run")), -added, axis=0)
    np.testing.assert_array_equal(kept, slots(latest(tmp_path / "whole"))[-300:])


@pytest.mark.parametrize("harm", ["is missing", "is damaged", "is truncated"])
def test_a_broken_chunk_is_named_with_the_way_back(lope, tmp_path, harm):
    lope(*train("run", 2), "--set", "checkpoint.frequency=1")
    checkpoint = latest(tmp_path / "run")
    (chunk,) = chunks(checkpoint)
    data = chunk.read_bytes()
    chunk.unlink()
    if harm != "is missing":
        chunk.write_bytes(data[:-4] + (b"oops" if harm == "is damaged" else b""))
    before = contents(tmp_path / "run" / "t0000")
    message = lope.refuses("resume", "run", *stop_at(3))
    assert f"{chunk.name} {harm}" in message
    assert "to resume from checkpoint_000001 instead, move checkpoint_000002 out" in message
    assert contents(tmp_path / "run" / "t0000") == before
    assert lope.json("evaluate", checkpoint, "--episodes", 1)["episodes"] == 1
    inspected = lope("inspect", checkpoint)
    assert f"{chunk.name} {harm}" in inspected.stderr
    assert "checksums match" not in inspected.stdout
    assert "empty replay buffer" in lope.refuses(
        *train("next", 3), "--set", f"restore={checkpoint}"
    )

    checkpoint.rename(tmp_path / "broken")
    lope("resume", "run", *stop_at(3))
    assert transitions(latest(tmp_path / "run")) == 3 * STEPS


def test_restore_takes_the_buffer_unless_the_state_file_is_alone(lope, tmp_path):
    lope(*train("run", 2))
    state = latest(tmp_path / "run") / "state.safetensors"
    assert "empty" not in lope(*train("with", 3), "--set", f"restore={state}").stderr
    assert transitions(latest(tmp_path / "with")) == 3 * STEPS
    shutil.copy(state, tmp_path)
    said = lope(*train("without", 3), "--set", "restore=state.safetensors").stderr
    assert "warning: the replay buffer starts empty" in said
    assert transitions(latest(tmp_path / "without")) == STEPS
    learned = [
        load_file(latest(tmp_path / run) / "state.safetensors")[
            "default_policy/learning/gradient_steps"
        ]
        for run in ("with", "without")
    ]
    # The empty one waited for 50 steps, and there is a gradient step for every 16.
    assert learned[0] - learned[1] in {2, 3, 4}


def test_a_buffer_larger_than_the_memory_is_refused(lope):
    def arguments(capacity):
        model = {"fcnet_hiddens": [8], "use_lstm": True, "lstm_cell_size": 1024, "max_seq_len": 4}
        config = {"model": model, "replay_buffer_config": {"capacity": capacity}}
        return train("run", 1, LARGE | config | {"min_sample_timesteps_per_iteration": 1})

    message = lope.refuses(*arguments(2**31 - 1))
    assert "replay_buffer_config.capacity is 2147483647" in message
    assert "would take 16.1 TiB" in message  # 8,228 bytes each
    fitting = re.search(r"A capacity of (\d+) would fit\n$", message)[1]
    assert f"when it holds {fitting} steps" in lope(*arguments(int(fitting))).stderr
    assert "would fit" in lope.refuses(*arguments(int(fitting) * 3 // 2))


def test_a_clone_has_its_donors_buffer(lope, tmp_path):
    pbt = {"type": "pbt", "synch": True, "perturbation_interval": 2}
    document = {"run": "DQN", "env": "CartPole-v1", "seed": 5, "num_samples": 2}
    document |= {
        "config": SMALL | {"replay_buffer_config": PRIORITIES},
        "scheduler": pbt | {"hyperparam_mutations": {"n_step": [2, 3]}, "quantile_fraction": 0.5},
        "checkpoint": {"frequency": 1},
    }
    Path(tmp_path, "pbt.json").write_text(json.dumps(document))
    (event,) = lope.json("train", "pbt.json", "--out", "run", *stop_at(3))["lineage"]

    def observations(trial, iteration):
        return slots(tmp_path / "run" / event[trial] / f"checkpoint_{iteration:06}")[:, -16:]

    given, own, clone = observations("donor", 2), observations("trial", 2), observations("trial", 3)
    np.testing.assert_array_equal(clone[: len(given)], given)
    assert not np.array_equal(clone[: len(own)], own)
    assert abs(len(clone) - len(given) - STEPS) <= 2  # each copy may wait at an observation


def test_a_policy_that_starts_training_has_a_buffer_of_its_own(lope, tmp_path):
    agents = {"policies": ["x", "o"], "policy_mapping_fn": {"player_0": "x", "player_1": "o"}}
    lope(*train("run", 2, agents | {"policies_to_train": ["x"]}, env="ConnectFour"))
    before = listing(latest(tmp_path / "run"))
    lope("resume", "run", *stop_at(3), "--set", "config.policies_to_train=[x, o]")
    after = listing(latest(tmp_path / "run"))
    assert list(before) == ["x/replay/slots"]
    assert after["x/replay/slots"]["added"] > before["x/replay/slots"]["added"] + STEPS // 3
    assert STEPS // 3 < after["o/replay/slots"]["added"] < STEPS
