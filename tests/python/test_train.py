"""lope train: the folder, stop rules, checkpoints and bad input."""

import json
import re
import sqlite3
from contextlib import closing

import pytest
from runs import (
    FOREVER,
    STEPS_PER_ITERATION,
    assert_same_run,
    checkpoints,
    contents,
    final_bits,
    names,
    rows,
    train,
    wait_until_training,
)

FILE = """\
run: PPO
env: CartPole-v1
stop: {training_iteration: 2}
config:
  lr: 1e-4
  gamma: 0.95
  use_kl_loss: True
  threads: 1
"""


def mean_return(row):
    return row["env_runners"]["episode_return_mean"]


def test_folder_rows_and_json(lope, tmp_path):
    status = lope.json(*train("run", 3))
    run, trial = tmp_path / "run", tmp_path / "run" / "t0000"
    assert {"experiment.json", "experiment.db", "t0000"} <= {path.name for path in run.iterdir()}
    assert len(list(trial.glob("events.out.tfevents.*"))) == 1
    assert max(len(str(path.relative_to(run))) for path in run.rglob("*")) <= 80
    assert not any(bytes(tmp_path) in (data or b"") for data in contents(run).values())

    logged = rows(run)
    assert [row["training_iteration"] for row in logged] == [1, 2, 3]
    assert [row["done"] for row in logged] == [False, False, True]
    assert [row["checkpoint"] for row in logged] == [None, None, "checkpoint_000003"]
    assert {row["trial_id"] for row in logged} == {"t0000"}
    assert checkpoints(run) == names(3)

    config = json.loads((run / "experiment.json").read_text())["config"]
    assert config.items() <= json.loads((trial / "params.json").read_text()).items()
    assert (status["dir"], status["best"]) == (str(run), "t0000")
    assert status["trials"] == [
        {
            "id": "t0000",
            "status": "finished",
            "error": None,
            "parameters": None,
            "dir": str(trial),
            "config": config,
            "changes": [],
            "last": logged[-1],
            "checkpoint": str(trial / "checkpoint_000003"),
            "best_checkpoint": str(trial / "checkpoint_000003"),
        }
    ]
    assert lope.json("status", "run") == status
    with closing(sqlite3.connect(run / "experiment.db")) as database:
        assert database.execute("PRAGMA user_version").fetchall() == [(1,)]
        assert database.execute("SELECT * FROM trials").fetchall() == [(0, "finished", None)]


def test_runs_that_start_together_get_a_folder_each(lope, tmp_path):
    processes = [lope.start(*train(None, 1)) for _ in range(4)]
    assert [process.wait() for process in processes] == [0] * 4
    made = [path.name for path in (tmp_path / "lope_results").iterdir()]
    assert len(made) == 4
    assert all(re.fullmatch(r"PPO-CartPole-v1-\d{8}-\d{6}(-\d)?", name) for name in made)
    assert "/lope_results/mine-2" in lope.json(*train(None, 1, "name=mine"))["dir"]


def test_of_runs_that_race_for_one_folder_one_wins(lope, tmp_path):
    processes = [lope.start(*train("run", 3)) for _ in range(4)]
    assert sorted(process.wait() for process in processes) == [0, 2, 2, 2]
    lope(*train("alone", 3))
    assert_same_run(tmp_path / "run", tmp_path / "alone")


@pytest.mark.parametrize("threads", [1, 2])
def test_the_same_seed_gives_the_same_bits(lope, tmp_path, threads):
    wide = ["config.train_batch_size=512", "config.minibatch_size=256"]
    wide += ["config.model.fcnet_hiddens=[64, 64]"]
    for out, seed in [("a", 3), ("b", 3), ("c", 4)]:
        lope(*train(out, 4, f"seed={seed}", *wide, threads=threads))
    assert_same_run(tmp_path / "a", tmp_path / "b")
    assert final_bits(tmp_path / "a") != final_bits(tmp_path / "c")


def test_the_stored_experiment_trains_the_same_run(lope, tmp_path):
    lope(*train("a", 2))
    lope("train", "a/experiment.json", "--out", "b")
    assert_same_run(tmp_path / "a", tmp_path / "b")


def test_any_one_stop_is_enough(lope, tmp_path):
    stop = {"training_iteration": 50, "timesteps_total": 2 * STEPS_PER_ITERATION + 1}
    done = lope(*train("run", None), "--stop", stop)
    assert len(rows(tmp_path / "run")) == 3
    assert "Finished: timesteps_total reached 1,025." in done.stderr


def test_a_stop_below(lope, tmp_path):
    lope(*train("free", 6))
    values = [row["learners"]["default_policy"]["entropy"] for row in rows(tmp_path / "free")]
    limit = (values[0] + min(values)) / 2
    first = next(i for i, value in enumerate(values, 1) if value <= limit)
    done = lope(*train("run", None), "--stop", {"entropy": {"below": limit}})
    assert len(rows(tmp_path / "run")) == first > 1
    assert "entropy fell to" in done.stderr


def test_a_stop_on_the_mean_return_waits_for_a_full_window(lope, tmp_path):
    lope(*train("run", None), "--stop", {"episode_return_mean": 5})
    logged = rows(tmp_path / "run")
    assert mean_return(logged[0]) > 5
    episodes = [row["env_runners"]["num_episodes_lifetime"] for row in logged]
    assert episodes[-2] < 100 <= episodes[-1]


def test_a_stop_on_an_evaluation_waits_for_one(lope, tmp_path):
    lope(*train("run", None), "--stop", {"evaluation/episode_return_mean": 1})
    assert len(rows(tmp_path / "run")) == 2


def test_a_time_budget(lope, tmp_path):
    lope(*train("run", FOREVER, "time_budget_s=0.1"))
    times = [0] + [row["time_total_s"] for row in rows(tmp_path / "run")]
    assert times[-2] < 0.1 <= times[-1]
    assert "Nothing to do" in lope("resume", "run").stderr


def test_with_no_stop_training_ends_at_the_reward_threshold(lope, tmp_path):
    done = lope("train", "--run", "PPO", "--env", "CartPole-v0", "--out", "run", "--seed", 1)
    assert "ends at a mean return of 195 or after 1,000,000 steps" in done.stderr
    assert mean_return(rows(tmp_path / "run")[-1]) >= 195
    stored = json.loads((tmp_path / "run" / "experiment.json").read_text())
    assert stored["stop"] == {"episode_return_mean": 195, "num_env_steps_sampled_lifetime": 10**6}
    assert "Nothing to do: episode_return_mean reached 195" in lope("resume", "run").stderr


def test_with_no_stop_and_no_threshold_it_ends_after_a_million_steps(lope, tmp_path):
    cheap = {"num_epochs": 1, "num_envs_per_env_runner": 64, "train_batch_size": 32768}
    cheap |= {"minibatch_size": 4096, "model": {"fcnet_hiddens": []}}
    done = lope("train", "--run", "PPO", "--env", "Pendulum-v1", "--out", "run", "--config", cheap)
    assert "ends after 1,000,000 steps" in done.stderr
    steps = [row["num_env_steps_sampled_lifetime"] for row in rows(tmp_path / "run")]
    assert steps[-2] < 10**6 <= steps[-1]


@pytest.mark.parametrize(
    ("checkpoint", "written", "kept"),
    [
        ({"frequency": 3}, [3, 6, 7], [3, 6, 7]),
        ({"frequency": 3, "at_end": False}, [3, 6], [3, 6]),
        ({"frequency": 2, "num_to_keep": 2}, [2, 4, 6, 7], [6, 7]),
        ({"at_end": False}, [], [0]),
        ({"interval_s": 1e-9}, [1, 2, 3, 4, 5, 6, 7], [7]),
    ],
)
def test_when_checkpoints_are_written_and_kept(lope, tmp_path, checkpoint, written, kept):
    lope(*train("run", 7, f"checkpoint={json.dumps(checkpoint)}"))
    named = [row["checkpoint"] for row in rows(tmp_path / "run") if row["checkpoint"]]
    assert named == names(*written)
    assert checkpoints(tmp_path / "run") == names(*kept)


@pytest.mark.parametrize(("order", "sign"), [("max", 1), ("min", -1)])
def test_the_best_checkpoints_and_the_latest_are_kept(lope, tmp_path, order, sign):
    keep = {"frequency": 1, "num_to_keep": 2, "score_attribute": "vf_loss", "score_order": order}
    status = lope.json(*train("run", 9, f"checkpoint={json.dumps(keep)}"))
    losses = [row["learners"]["default_policy"]["vf_loss"] for row in rows(tmp_path / "run")]
    ranked = sorted(range(1, 10), key=lambda iteration: sign * losses[iteration - 1])
    assert checkpoints(tmp_path / "run") == names(*sorted({*ranked[-2:], 9}))
    assert status["trials"][0]["best_checkpoint"].endswith(names(ranked[-1])[0])


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("gamma: 0.95", "gamma: 1.5", ["x.yaml:6", "gamma", "1.5", "from 0 to 1"]),
        ("lr: 1e-4", "lr: -0.1", ["x.yaml:5", "lr", "-0.1"]),
        ("gamma", "gama", ["x.yaml:6", "gama", "gamma"]),
        ("training_iteration", "episode_retrun_mean", ["x.yaml:3", "episode_return_mean"]),
        ("CartPole-v1", "CartPol-v1", ["x.yaml:2", "CartPole-v1"]),
        ("PPO", "PPQ", ["x.yaml:1", "PPQ", "PPO"]),
        ("config:", "metric: vf_los\nconfig:", ["x.yaml:4", "metric", "vf_loss"]),
        ("config:", "checkpoint: {score_attribute: entopy}\nconfig:", ["x.yaml:4", "entropy"]),
        ("training_iteration", "evaluation/episode_return_mean", ["x.yaml:3", "evaluation"]),
        ("threads: 1", "device: cuda:99", ["cuda:99"]),
        ("threads: 1", "env_config: {g: 3}", ["x.yaml:", "env_config", "sutton_barto_reward"]),
        ("threads: 1", "env_config: {sutton_barto_reward: 7}", ["x.yaml:", "7", "true or false"]),
        ("2}", "2", ["x.yaml:"]),
    ],
)
def test_bad_input_gets_one_line_and_leaves_nothing(lope, tmp_path, old, new, words):
    (tmp_path / "x.yaml").write_text(FILE.replace(old, new) + "  num_gpus_per_env_runner: 1\n")
    message = lope("train", "x.yaml", status=2).stderr
    assert message.startswith("error: ")
    assert message.count("\n") == 1
    assert [word for word in words if word not in message] == []
    assert [path.name for path in tmp_path.iterdir()] == ["x.yaml"]


def test_a_byte_order_mark_crlf_and_a_comma_locale_change_nothing(lope, tmp_path, build_dir):
    (tmp_path / "plain.yaml").write_text(FILE)
    (tmp_path / "windows.yaml").write_bytes(FILE.replace("\n", "\r\n").encode("utf-8-sig"))
    german = {"LC_ALL": "de_DE.UTF-8", "LOCPATH": str(build_dir / "locales")}
    lope("train", "plain.yaml", "--out", "a")
    config = lope.json("train", "-f", "windows.yaml", "--out", "b", env=german)["trials"][0][
        "config"
    ]
    assert (config["lr"], config["gamma"], config["use_kl_loss"]) == (1e-4, 0.95, True)
    assert_same_run(tmp_path / "b", tmp_path / "a")


def test_a_folder_that_holds_an_experiment_is_refused(lope, tmp_path):
    lope(*train("my run", 1))
    before = contents(tmp_path)
    assert "lope resume 'my run'" in lope.refuses(*train("my run", 1))
    assert contents(tmp_path) == before
    (tmp_path / "my run" / "experiment.json").unlink()
    assert "part of another experiment" in lope.refuses(*train("my run", 1))


def test_other_files_in_the_folder_are_left_alone(lope, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    lope(*train(".", 1))
    assert "notes.txt" in lope.refuses(*train("notes.txt", 1))
    assert (tmp_path / "notes.txt").read_text() == "mine"


def test_a_folder_in_use_is_refused_but_can_be_watched(lope):
    process = lope.start(*train("run", FOREVER, "checkpoint.interval_s=1e-9"))
    wait_until_training(process)
    assert "in use by another process" in lope.refuses(*train("run", 1))
    assert "in use by another process" in lope.refuses("resume", "run")
    for _ in range(10):  # while each checkpoint is replacing the one before
        assert lope.json("status", "run")["trials"][0]["status"] == "running"
        assert lope.json("evaluate", "run", "--episodes", 1)["episodes"] == 1
    process.kill()
    process.wait()
    assert lope.json("status", "run")["trials"][0]["status"] == "interrupted"
