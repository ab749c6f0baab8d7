"""The examples that tune PPO, run as a user runs them."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).resolve().parents[3] / "examples" / "python"


def run_example(name, folder):
    done = subprocess.run(
        [sys.executable, EXAMPLES / name], cwd=folder, capture_output=True, text=True, timeout=300
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def printed(output, label):
    return re.findall(f"^{label}: (.*)$", output, re.MULTILINE)


def rows_of(trial):
    return [json.loads(line) for line in (trial / "result.json").read_text().splitlines()]


def returns_of(trial):
    return [row["env_runners"]["episode_return_mean"] for row in rows_of(trial)]


def test_the_grid_finds_the_rate_that_learns_and_its_checkpoint_plays(tmp_path):
    output = run_example("grid_pendulum.py", tmp_path)
    trials = sorted((tmp_path / "lope_results" / "grid_pendulum").glob("t0*"))
    settings = [json.loads((trial / "params.json").read_text()) for trial in trials]
    assert [each["lr"] for each in settings] == [1e-5, 1e-4, 1e-3]
    for trial, each in zip(trials, settings, strict=True):
        assert each["num_env_runners"] == 2
        rows = rows_of(trial)
        for row in rows:  # only whole episodes, which have 200 steps
            episodes = row["env_runners"]["num_episodes_lifetime"]
            assert row["num_env_steps_sampled_lifetime"] == 200 * episodes
        assert [path.name for path in trial.glob("checkpoint_*")] == [f"checkpoint_{len(rows):06}"]
    assert printed(output, "Best lr") == ["0.001"]
    assert Path(*printed(output, "Best checkpoint")).parent == trials[2]
    assert float(*printed(output, "Mean return in Gymnasium")) > -400  # at random: about -1200


def test_asha_in_older_words_keeps_the_best_checkpoints_and_one_plays(tmp_path):
    output = run_example("asha_2021.py", tmp_path)
    trials = sorted((tmp_path / "lope_results" / "asha_2021").glob("t0*"))
    lengths = [len(rows_of(trial)) for trial in trials]
    assert len(trials) == 8 and min(lengths) == 4 and max(lengths) == 20

    returns = returns_of(best := max(trials, key=lambda trial: returns_of(trial)[-1]))
    assert float(*printed(output, "episode_reward_mean")) == returns[-1]
    ranked = sorted(range(2, len(returns) + 1, 2), key=lambda at: (returns[at - 1], at))
    kept = sorted({*ranked[-3:], len(returns)})
    listed = [line.split(" ", 1) for line in printed(output, "Checkpoint")]
    assert [path for _, path in listed] == [str(best / f"checkpoint_{at:06}") for at in kept]
    scores = [float(score) for score, _ in listed]
    assert scores == pytest.approx([returns[at - 1] for at in kept], abs=1e-3)
    assert float(*printed(output, "Episode reward")) > 200  # at random: about 20
