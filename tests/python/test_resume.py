"""lope resume: larger budgets, changed settings, and folders that were moved or damaged."""

import json
import shutil
import sqlite3
from contextlib import closing

import pytest
from runs import (
    assert_same_run,
    bits,
    checkpoints,
    contents,
    final_bits,
    names,
    rows,
    stop_at,
    train,
)


@pytest.mark.parametrize(
    ("env", "settings", "threads"),
    [
        ("CartPole-v1", [], 1),
        ("CartPole-v1", ["checkpoint.at_end=false"], 1),
        ("Pendulum-v1", ["config.model.vf_share_layers=true"], 2),
        ("Pendulum-v1", ["config.batch_mode=complete_episodes"], 1),
    ],
)
def test_a_moved_run_is_extended_exactly(lope, tmp_path, env, settings, threads):
    settings = [*settings, "checkpoint.frequency=2"]
    lope(*train("unbroken", 8, *settings, env=env, threads=threads))
    lope(*train("run", 3, *settings, env=env, threads=threads))
    moved = tmp_path / "file:else where" / "ü"
    moved.parent.mkdir()
    (tmp_path / "run").rename(moved)
    status = lope.json("resume", moved.relative_to(tmp_path), *stop_at(8))
    assert status["trials"][0]["checkpoint"] == str(moved / "t0000" / "checkpoint_000008")
    assert_same_run(moved, tmp_path / "unbroken")
    times = [row["time_total_s"] for row in rows(moved)]
    assert times == sorted(times)


@pytest.mark.parametrize("at_end", ["true", "false"])
@pytest.mark.parametrize("args", [[], stop_at(2), ["--set", "config.gamma=0.5"]])
def test_a_finished_run_is_left_as_it_is(lope, tmp_path, at_end, args):
    status = lope.json(*train("run", 3, f"checkpoint.at_end={at_end}"))
    before = contents(tmp_path / "run" / "t0000")
    done = lope("resume", "run", *args, "--json")
    assert "Nothing to do" in done.stderr
    assert ("were not stored" in done.stderr) == bool(args)
    assert json.loads(done.stdout) == status
    assert contents(tmp_path / "run" / "t0000") == before


def test_a_changed_hyperparameter_takes_effect_and_is_logged_and_stored(lope, tmp_path):
    run = tmp_path / "run"
    lope(*train("run", 2, "config.lr=0.001"))
    done = lope("resume", "run", *stop_at(3), "--set", "config.lr=0")
    assert "note: config.lr changes from 0.001 to 0" in done.stderr
    trial = lope.json("resume", "run", *stop_at(4))["trials"][0]

    before, after = bits(run / "t0000" / "checkpoint_000002"), final_bits(run)
    weights = [name for name in before if name.startswith("default_policy/model/")]
    assert weights
    assert all(before[name] == after[name] for name in weights)
    assert before != after
    assert (
        trial["config"]["lr"] == json.loads((run / "t0000" / "params.json").read_text())["lr"] == 0
    )
    logged = [(change["after_iteration"], change["key"]) for change in trial["changes"]]
    assert (2, "config.lr") in logged
    assert "config.lr from 0.001 to 0" in lope("status", "run").stdout


def test_hardware_and_checkpoint_settings_can_change(lope, tmp_path):
    lope(*train("run", 3, "checkpoint.frequency=1"))
    changes = ["--threads", 2, "--device", "cpu", "--set", "checkpoint.num_to_keep=2"]
    lope("resume", "run", *stop_at(5), *changes)
    assert checkpoints(tmp_path / "run") == names(4, 5)


@pytest.mark.parametrize(
    ("args", "words"),
    [
        (["--set", "config.model.fcnet_hiddens=[32]"], "cannot resume from"),
        (["--set", "config.model.fcnet_hiddens=[16, 16]"], "cannot resume from"),
        (["--env", "Acrobot-v1"], "cannot resume from"),
        (["--set", "seed=4"], "seed: cannot change on resume"),
        (["--set", "config.gamma=1.5"], "from 0 to 1"),
        (["--set", "stop.entropi=1"], "entropy"),
        (["--device", "cuda:99"], "--device cpu"),
    ],
)
def test_a_refusal_changes_nothing(lope, tmp_path, args, words):
    lope(*train("run", 2))
    before = contents(tmp_path)
    assert words in lope.refuses("resume", "run", *stop_at(4), *args)
    assert contents(tmp_path) == before


def test_a_path_inside_an_experiment_leads_to_it(lope, tmp_path):
    lope(*train("run", 1))
    assert str(tmp_path / "run") in lope.refuses("resume", "run/t0000/checkpoint_000001")


def flip_last_bit(data):
    return data[:-1] + bytes([data[-1] ^ 1])


def from_the_future(data):
    assert data.count(b'"lope_format":"1"') == 1
    return data.replace(b'"lope_format":"1"', b'"lope_format":"2"')


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (flip_last_bit, "damaged"),
        (lambda data: data[: len(data) // 2], "state.safetensors"),
        (lambda data: b"", "state.safetensors"),
        (from_the_future, "newer"),
    ],
)
def test_a_bad_latest_checkpoint_is_named_with_a_remedy_that_works(lope, tmp_path, spoil, words):
    lope(*train("unbroken", 6))
    lope(*train("run", 4, "checkpoint.frequency=2"))
    latest = tmp_path / "run" / "t0000" / "checkpoint_000004"
    file = latest / "state.safetensors"
    file.write_bytes(spoil(file.read_bytes()))
    before = contents(tmp_path)

    for command in ["evaluate", "inspect"]:
        for path in [latest, latest.parent]:
            assert words in lope.refuses(command, path)
    message = lope.refuses("resume", "run", *stop_at(6))
    assert words in message
    assert "to resume from checkpoint_000002 instead, move checkpoint_000004 out" in message
    assert contents(tmp_path) == before

    latest.rename(tmp_path / "aside")
    lope("resume", "run", *stop_at(6))
    assert_same_run(tmp_path / "run", tmp_path / "unbroken")


def test_a_renamed_checkpoint_is_refused(lope, tmp_path):
    lope(*train("run", 2))
    trial = tmp_path / "run" / "t0000"
    shutil.copytree(trial / "checkpoint_000002", trial / "checkpoint_000009")
    assert "checkpoint_000009" in lope.refuses("resume", "run", *stop_at(4))


@pytest.mark.parametrize("data", [b"", b"not a database" * 100])
def test_a_damaged_database_can_be_made_again(lope, tmp_path, data):
    lope(*train("run", 2))
    database = tmp_path / "run" / "experiment.db"
    database.write_bytes(data)
    for command in ["status", "resume"]:
        assert "remove it, and lope resume will make it again" in lope.refuses(command, "run")
    database.unlink()
    assert lope.json("resume", "run")["trials"][0]["status"] == "finished"


def test_a_newer_database_is_refused(lope, tmp_path):
    lope(*train("run", 1))
    with closing(sqlite3.connect(tmp_path / "run" / "experiment.db")) as database:
        database.execute("PRAGMA user_version = 2")
    assert "newer lope" in lope.refuses("resume", "run", *stop_at(2))
