"""Long runs, in which nothing that a process holds may grow."""

import contextlib
import json
import os
import time
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median

from bench.footprint import resident_sizes
from bench.harness import Harness, execute, result_file
from bench.report import Row
from bench.workload import STEPS

RESIDENT = "resident MiB"
COUNTED = ("descriptors", "threads", "shared KiB", "children")

# As little arithmetic as PPO can do, so that the time goes into steps, rows and checkpoints.
SMALLEST = {
    "num_envs_per_env_runner": 128,
    "train_batch_size": 4096,
    "minibatch_size": 1024,
    "num_epochs": 1,
    "lr": 3e-3,
    "observation_filter": "MeanStdFilter",
    "evaluation_interval": 500,
    "model": {"fcnet_hiddens": [8]},
}


def children(process_id: int) -> list[int]:
    """With those that have ended and were never waited for."""
    lists = Path(f"/proc/{process_id}/task").glob("*/children")
    return [int(child) for each in lists for child in each.read_text().split()]


def holdings(process_id: int) -> dict[str, float]:
    folder = Path(f"/proc/{process_id}")
    shared = 0
    for line in (folder / "maps").read_text().splitlines():
        addresses, permissions = line.split()[:2]
        if permissions.endswith("s"):
            start, end = (int(address, 16) for address in addresses.split("-"))
            shared += end - start
    return {
        RESIDENT: resident_sizes(process_id)["VmRSS"],
        "descriptors": len(os.listdir(folder / "fd")),
        "threads": len(os.listdir(folder / "task")),
        "shared KiB": shared / 1024,
        "children": len(children(process_id)),
    }


@dataclass
class Watch:
    """What a process and its children hold, over time. Processes are in order of appearance."""

    pause: float
    seen: dict[int, list[dict[str, float]]] = field(default_factory=dict)

    def __call__(self, process_id: int) -> bool:
        with contextlib.suppress(OSError, KeyError):  # one of them has just ended
            for each in [process_id, *children(process_id)]:
                held = holdings(each)
                self.seen.setdefault(each, []).append(held)
        time.sleep(self.pause)
        return True


def growth(name: str, history: list[dict[str, float]], most: float, beside: str) -> Row:
    """Compares the second tenth of a history with its last. `most` is in MiB."""
    tenth = max(1, len(history) // 10)
    series = {key: [held[key] for held in history] for key in history[0]}
    early = {key: median(values[tenth : 2 * tenth] or values) for key, values in series.items()}
    late = {key: median(values[-tenth:]) for key, values in series.items()}
    grown = late[RESIDENT] - early[RESIDENT]
    counts = ", ".join(f"{key} {early[key]:g} to {late[key]:g}" for key in COUNTED)
    return Row(
        name,
        f"at most {most} MiB more, and no more of anything else",
        f"{grown:+.2f} MiB",
        grown <= most and all(late[key] <= early[key] for key in COUNTED),
        f"{early[RESIDENT]:.2f} to {late[RESIDENT]:.2f} MiB; {counts}; {beside}",
        series,
    )


def billion_steps(harness: Harness) -> list[Row]:
    arguments = ["--run=PPO", "--env=CartPole-v1", f"--config={json.dumps(SMALLEST)}"]
    arguments += [f"--set=stop.{STEPS}={harness.shorten(10**9, 200)}", "--threads=1"]
    arguments += ["--checkpoint-freq=50", "--keep-checkpoints-num=3"]
    arguments += ["--checkpoint-score-attr=episode_return_mean"]
    watch = Watch(0.05 if harness.quick else 2)
    run = harness.train(arguments, 1, watcher=watch)
    with result_file(run.folder).open() as rows:
        iterations = sum(1 for _ in rows)
    beside = f"{iterations:,} rows and {iterations // 50:,} checkpoints"
    return [
        growth(f"Growth over {run.steps:,} steps", next(iter(watch.seen.values())), 0.5, beside)
    ]


def python_runners(harness: Harness) -> list[Row]:
    seconds = harness.shorten(1800, 90)
    watch = Watch(seconds / 400)
    command = [
        *harness.python(),
        "-m",
        "bench.soak_script",
        str(seconds),
        str(harness.new_folder()),
    ]
    totals, _ = execute(command, watch)
    main, *runners = watch.seen.values()
    lasting = max(runners, key=len)
    # One sample for each life, from the middle of it. The last life is cut short.
    lives = [life[len(life) // 2] for life in runners if life is not lasting][:-1]
    work = ", ".join(f"{count:,} {name}" for name, count in totals.items())
    return [
        growth(f"The main process, over {seconds} s", main, 1, work),
        growth("A runner that lasts", lasting, 1, "it steps half of the copies"),
        growth("A runner that keeps dying", lives, 1, f"from life to life, over {len(lives)}"),
    ]
