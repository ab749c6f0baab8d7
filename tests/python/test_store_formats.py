"""What lope writes, as read by safetensors, TensorBoard, csv and json."""

import csv
import json
import shutil

import numpy as np
import pytest
from safetensors import safe_open
from safetensors.numpy import load_file, save_file
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from tuning import program

CONFIG = {
    "num_envs_per_env_runner": 4,
    "train_batch_size": 256,
    "minibatch_size": 64,
    "min_sample_timesteps_per_iteration": 256,
    "evaluation_interval": 3,
    "evaluation_duration": 2,
    "lr": 0.0003,
}
RETURN = "env_runners/episode_return_mean"


def train(lope, iterations, *settings):
    lope(
        *("train", "--run", "PPO", "--env", "CartPole-v1", "--out", "run", "--seed", 1),
        *("--config", CONFIG, "--stop", {"training_iteration": iterations}),
        *(f"--set=checkpoint.{setting}" for setting in settings),
    )
    return lope.cwd / "run" / "t0000"


def flatten(row, prefix=""):
    flat = {}
    for key, value in row.items():
        flat |= flatten(value, f"{prefix}{key}/") if type(value) is dict else {prefix + key: value}
    return flat


def read_rows(trial):
    lines = (trial / "result.json").read_text().splitlines()
    return [flatten(json.loads(line, parse_constant=pytest.fail)) for line in lines]


def read_events(trial):
    events = EventAccumulator(str(trial), size_guidance={"scalars": 0}).Reload()
    return {tag: events.Scalars(tag) for tag in events.Tags()["scalars"]}


def read_metadata(path):
    with safe_open(path, "numpy") as file:
        return file.metadata()


def assert_logs_agree(trial, iterations):
    rows = read_rows(trial)
    assert [row["training_iteration"] for row in rows] == list(range(1, iterations + 1))

    with (trial / "progress.csv").open(newline="") as file:
        header, *lines = csv.reader(file, strict=True)
    assert header == list(dict.fromkeys(key for row in rows for key in row))
    for row, line in zip(rows, lines, strict=True):
        for key, field in zip(header, line, strict=True):
            value = row.get(key)
            if value is None or type(value) is str:
                assert field == (value or "")
            else:
                assert json.loads(field) == value

    numbers = {}
    for row in rows:
        for key, value in row.items():
            if type(value) in (int, float):
                point = (row["num_env_steps_sampled_lifetime"], pytest.approx(value, rel=2e-7))
                numbers.setdefault(key, []).append(point)
    assert len(list(trial.glob("*tfevents*"))) == 1
    events = read_events(trial)
    assert {tag: [(e.step, e.value) for e in events[tag]] for tag in events} == numbers


def test_the_three_logs_agree_when_a_key_appears_late(lope):
    trial = train(lope, 5)
    evaluated = [f"evaluation/{RETURN}" in row for row in read_rows(trial)]
    assert evaluated == [False, False, True, False, False]
    assert_logs_agree(trial, 5)
    assert json.loads((trial / "params.json").read_text())["lr"] == 0.0003
    assert max(len(str(path.relative_to(trial.parent))) for path in trial.rglob("*")) <= 80


def test_resume_mends_logs_that_are_ahead_torn_or_missing(lope):
    trial = train(lope, 6, "frequency=4")
    times = [event.wall_time for event in read_events(trial)["training_iteration"]]
    shutil.rmtree(trial / "checkpoint_000006")
    (trial / "progress.csv").unlink()
    for path in [trial / "result.json", *trial.glob("*tfevents*")]:
        path.write_bytes(path.read_bytes()[:-9])

    lope("resume", "run", "--stop", {"training_iteration": 8})
    assert_logs_agree(trial, 8)
    resumed = [event.wall_time for event in read_events(trial)["training_iteration"]]
    assert resumed[:4] == times[:4]
    assert resumed[4] > times[5]


def test_safetensors_reads_a_checkpoint_and_can_save_it_again(lope):
    trial = train(lope, 2)
    path = trial / "checkpoint_000002" / "state.safetensors"
    tensors, text = load_file(path), read_metadata(path)
    metadata = {key: json.loads(value) for key, value in text.items()}
    assert metadata["lope_format"] == 1
    assert metadata["kind"] == "scheduled"
    assert metadata["checksums"].keys() == tensors.keys()
    assert flatten(metadata["result"]) == {
        key: pytest.approx(value, rel=2e-7) if type(value) is float else value
        for key, value in read_rows(trial)[-1].items()
    }
    assert any(name.startswith("default_policy/model/") for name in tensors)

    save_file(tensors, lope.cwd / "copy.safetensors", text)
    assert lope.json("evaluate", "copy.safetensors", "--episodes", 3, "--seed", 1) == lope.json(
        "evaluate", path, "--episodes", 3, "--seed", 1
    )


def test_files_that_safetensors_accepts_are_still_checked(lope):
    path = train(lope, 1) / "checkpoint_000001" / "state.safetensors"
    tensors, text = load_file(path), read_metadata(path)
    name = next(n for n, t in tensors.items() if "/model/" in n and t.ndim == 2)
    cases = [
        (tensors | {name: tensors[name] + np.float32(1)}, text, f"damaged: tensor '{name}'"),
        (tensors | {name: tensors[name].reshape(-1)}, text, "damaged: its header"),
        (tensors, text | {"kind": '"safety"'}, "damaged: its header"),
        (tensors, text | {"lope_format": "2"}, "newer lope"),
        (tensors, None, "not a lope checkpoint"),
    ]
    for changed, metadata, words in cases:
        save_file(changed, lope.cwd / "changed.safetensors", metadata)
        assert words in lope.refuses("evaluate", "changed.safetensors")


def test_retention_follows_the_logged_scores(lope):
    settings = ["frequency=1", "num_to_keep=2", f"score_attribute={RETURN}", "score_order=min"]
    trial = train(lope, 6, *settings)
    rows = read_rows(trial)
    ranked = sorted(rows, key=lambda row: (row[RETURN], -row["training_iteration"]))
    kept = {row["checkpoint"] for row in [*ranked[:2], rows[-1]]}
    assert {path.name for path in trial.iterdir() if path.is_dir()} == kept


@pytest.mark.parametrize("separator", ",;\t")
def test_no_cell_is_a_formula_wherever_a_spreadsheet_splits(lope, separator):
    starts = ["", " ", "\t", "\r", "\n", "a;", "a\t", "a\n", "a,", 'a;"', 'a",', "a; "]
    texts = [f"{start}{sign}SUM(1);" for start in starts for sign in "=+-@＝＋－＠"]
    report = {"score": 1, "list": texts} | {text: text for text in texts}
    (lope.cwd / "line").write_text(f"lope: {json.dumps(report)}\n")
    lope(*program(lope, "cat line", {}))
    with (lope.cwd / "run/t0000/progress.csv").open(newline="", encoding="utf-8") as table:
        cells = [cell for row in csv.reader(table, delimiter=separator) for cell in row]
    assert sum(cell.count("SUM") for cell in cells) == 3 * len(texts)
    assert not [cell for cell in cells if cell.lstrip().startswith(tuple("=+-@＝＋－＠"))]
