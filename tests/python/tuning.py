"""Small tuned experiments, and reading what they leave on disk."""

import contextlib
import json
import time
from pathlib import Path

from runs import INCIDENTAL

STEPS = 32  # an iteration
TINY = {
    "num_envs_per_env_runner": 1,
    "train_batch_size": STEPS,
    "minibatch_size": STEPS,
    "num_epochs": 1,
    "min_sample_timesteps_per_iteration": STEPS,
    "model": {"fcnet_hiddens": [8]},
}
RATES = {"lr": {"loguniform": [1e-3, 1e-1]}}


def experiment(lope, config, iterations=2, out="run", **settings):
    """Writes a tiny experiment, and gives the arguments that train it."""
    document = {"run": "PPO", "env": "CartPole-v1", "seed": 5, "config": TINY | config}
    document["stop"] = {"training_iteration": iterations}
    (lope.cwd / f"{out}.json").write_text(json.dumps(document | settings))
    return ["train", f"{out}.json", "--out", out]


def program(lope, script, config, out="run", **settings):
    """The same for a shell script, which is given as the experiment's command."""
    document = {"command": ["sh", "-c", script], "seed": 5, "config": config, "metric": "score"}
    (lope.cwd / f"{out}.json").write_text(json.dumps(document | {"mode": "max"} | settings))
    return ["train", f"{out}.json", "--out", out]


def rows(trial):
    return [json.loads(row) for row in Path(trial["dir"], "result.json").read_text().splitlines()]


def iterations_of(trial):
    return [row["training_iteration"] for row in rows(trial)]


def returns(trial):
    return [row["env_runners"]["episode_return_mean"] for row in rows(trial)]


def statuses(result):
    return [trial["status"] for trial in result["trials"]]


def history(result):
    """All that two equal experiments must agree on."""
    return [
        (
            trial["status"],
            trial["parameters"],
            [{key: row[key] for key in row.keys() - INCIDENTAL} for row in rows(trial)],
        )
        for trial in result["trials"]
    ]


def count_rows(folder):
    count = 0
    for path in folder.glob("t*/result.json"):
        with contextlib.suppress(FileNotFoundError):
            count += path.read_bytes().count(b"\n")
    return count


def wait_for(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.001)


def processes_in(folder):
    """The live processes whose working directory is in a test's own folder."""
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if (process / "cwd").readlink().is_relative_to(folder):
                found.append(int(process.name))
    return found
