"""Runs empty trials in Ray Tune, and prints the times at which they ended, in order.

Usage: python -m bench.ray_peer TRIALS ITERATIONS CORES FOLDER

Left alone, Ray probes cloud metadata addresses and a public DNS address. It is kept on loopback.
"""

import json
import os
import sys
import tempfile
import time
from pathlib import Path
from typing import Any


def run_trials(trials: int, iterations: int, cores: int, home: str, folder: str) -> list[float]:
    import ray  # only now, since it reads the environment as it loads
    from ray import tune

    class Empty(tune.Trainable):  # type: ignore[misc]
        def step(self) -> dict[str, float]:
            return {"reported_at": time.time()}

        def reset_config(self, new_config: dict[str, Any]) -> bool:
            return True

    ray.init(
        address="local",
        num_cpus=cores,
        num_gpus=0,
        resources={"TPU": 0},  # finding one would start another probe
        include_dashboard=False,
        _node_ip_address="127.0.0.1",
        _temp_dir=home,
    )
    try:
        results = tune.Tuner(
            Empty,
            param_space={"lr": tune.loguniform(1e-4, 1e-2)},
            tune_config=tune.TuneConfig(num_samples=trials, reuse_actors=True),
            run_config=tune.RunConfig(
                storage_path=folder,
                stop={"training_iteration": iterations},
                checkpoint_config=tune.CheckpointConfig(checkpoint_at_end=False),
                verbose=0,
            ),
        ).fit()
    finally:
        ray.shutdown()
    if results.errors:
        raise results.errors[0]
    return sorted((results[i].metrics or {})["reported_at"] for i in range(trials))


def main() -> None:
    trials, iterations, cores = map(int, sys.argv[1:4])
    # Ray prints on standard output, which must hold only the result.
    with os.fdopen(os.dup(1), "w") as output, tempfile.TemporaryDirectory(prefix="ray") as home:
        os.dup2(2, 1)
        # Without this file, the metadata probe runs even with statistics off.
        Path(home, "ray_bootstrap_config.yaml").write_text("{}\n")
        os.environ.update(
            HOME=home, RAY_USAGE_STATS_ENABLED="0", RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0"
        )
        json.dump(run_trials(trials, iterations, cores, home, sys.argv[4]), output)


if __name__ == "__main__":
    main()
