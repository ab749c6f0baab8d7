"""Two learners against one, each with one thread and W2's settings."""

import json
import math
import os
import shutil
import struct
from statistics import median

from bench import workload
from bench.harness import CORES, Harness, Run, result_file
from bench.report import LeftOut, Row
from bench.speed import learned

UPDATES = 60


def bytes_under(run: Run, prefix: str) -> int:
    """Of the tensors in the last checkpoint."""
    with max(run.folder.glob("t0000/checkpoint_*/state.safetensors")).open("rb") as file:
        header = json.loads(file.read(struct.unpack("<Q", file.read(8))[0]))
    spans = [entry["data_offsets"] for name, entry in header.items() if name.startswith(prefix)]
    return sum(end - start for start, end in spans)


def training_seconds(run: Run) -> float:
    return float(json.loads(result_file(run.folder).read_text().splitlines()[-1])["time_total_s"])


def measure(harness: Harness) -> list[Row]:
    if CORES < 2:
        raise LeftOut("it needs two cores")
    if not shutil.which("mpirun"):
        raise LeftOut("it needs Open MPI")
    if os.geteuid() == 0 and "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM" not in os.environ:
        raise LeftOut("as root it needs OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1")
    w2, updates = workload.load("W2"), harness.shorten(UPDATES, 6)
    batch = w2.config["train_batch_size"]
    runs: dict[int, list[Run]] = {1: [], 2: []}
    for seed in harness.seeds(3):
        for count, done in runs.items():
            arguments = w2.arguments(count * batch * updates, threads=1)
            arguments += [f"--set=config.num_learners={count}"]
            arguments += [f"--set=config.train_batch_size_per_learner={batch}"]
            done.append(harness.train(arguments, seed))

    # In iterations: MPI takes a fixed time to start, which a run this short would exaggerate.
    rates = {
        count: [run.steps / training_seconds(run) for run in done] for count, done in runs.items()
    }
    gain = median(two / one for one, two in zip(rates[1], rates[2], strict=True))
    one, two = (median(map(training_seconds, runs[count])) / updates for count in runs)
    start = median(run.seconds - training_seconds(run) for run in runs[2])
    steps = w2.config["num_epochs"] * math.ceil(batch / w2.config["minibatch_size"])
    gradient = bytes_under(runs[2][0], "default_policy/model/")
    own = bytes_under(runs[2][0], "envs/learner.1/")
    return [
        Row(
            "W2, two one-thread learners",
            "1.7x one",
            f"{gain:.2f}x: {median(rates[2]):,.0f} steps/s",
            gain >= 1.7,
            f"Two: {learned(runs[2])}. One: {learned(runs[1])}. "
            f"Starting and ending, which is not counted, takes two {start:.2f} s",
            {"one_steps_per_s": rates[1], "two_steps_per_s": rates[2]},
        ),
        Row(
            "W2, what a second learner adds to a gradient step",
            "",
            f"{1e3 * (two - one) / steps:.2f} ms",
            None,
            f"One learner's update takes {1e3 * one:.0f} ms and has {steps} steps. A gradient is "
            f"{gradient:,} bytes, and each further learner adds {own:,} to a checkpoint",
            {"update_s": [one, two]},
        ),
    ]
