"""Runs empty Python trials in reused workers, and prints the times at which they ended, in order.

Usage: python -m bench.empty_trials LIBRARY (class | function) TRIALS ITERATIONS FOLDER
LIBRARY is lope, ray or lope-on-ray.
"""

import contextlib
import importlib
import sys
import time
from typing import Any

from bench.harness import CORES, only_output
from bench.ray_peer import ray_on_loopback


def run_trials(tune: Any, kind: str, trials: int, iterations: int, folder: str) -> list[float]:
    class Empty(tune.Trainable):  # type: ignore[misc]
        def step(self) -> dict[str, float]:
            return {"reported_at": time.time()}

        def reset_config(self, new_config: dict[str, Any]) -> bool:
            return True

    def empty(config: dict[str, Any]) -> None:
        for _ in range(iterations):
            tune.report({"reported_at": time.time()})

    results = tune.Tuner(
        Empty if kind == "class" else empty,
        param_space={"lr": tune.loguniform(1e-4, 1e-2)},
        tune_config=tune.TuneConfig(num_samples=trials, reuse_actors=True),
        run_config=tune.RunConfig(
            storage_path=folder,
            stop={"training_iteration": iterations} if kind == "class" else None,
            checkpoint_config=tune.CheckpointConfig(checkpoint_at_end=False),
            verbose=0,
        ),
    ).fit()
    if results.errors:
        raise results.errors[0]
    return sorted(results[i].metrics["reported_at"] for i in range(trials))


def main() -> None:
    library, kind, trials, iterations, folder = sys.argv[1:]
    started = ray_on_loopback(CORES) if library != "lope" else contextlib.nullcontext()
    with only_output() as output, started:
        if library == "lope-on-ray":
            library = "lope"
            importlib.import_module(library).init(address="auto")
        tune = importlib.import_module(f"{library}.tune")
        output(run_trials(tune, kind, int(trials), int(iterations), folder))


if __name__ == "__main__":
    main()
