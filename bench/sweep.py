"""Runs an experiment of many trials."""

import json
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bench.harness import CommandFailed, Harness, Watcher, execute

Experiment = dict[str, Any]
Trial = dict[str, Any]  # as `lope train --json` gives it


@dataclass(frozen=True)
class Sweep:
    seconds: float  # the whole process
    trials: list[Trial]


@contextmanager
def sweep(
    harness: Harness, experiment: Experiment, seed: int, watcher: Watcher | None = None
) -> Iterator[Sweep]:
    """Every trial must run to its end. Their folders are removed afterwards."""
    with tempfile.TemporaryDirectory(dir=harness.scratch) as scratch:
        file = Path(scratch, "experiment.json")
        file.write_text(json.dumps(experiment))
        # Trial N trains with the seed plus N, so neighbouring seeds would share most of theirs.
        command = [str(harness.build / "lope"), "train", str(file), f"--seed={1000 * seed}"]
        result, seconds = execute(
            [*command, "--device=cpu", f"--out={scratch}/run", "--json"], watcher
        )
        trials, asked = result["trials"], experiment["num_samples"]
        ended = sum(trial["status"] in ("finished", "stopped") for trial in trials)
        if ended != asked:
            raise CommandFailed(f"{ended} of {asked} trials ended well in {file.read_text()}")
        yield Sweep(seconds, trials)
