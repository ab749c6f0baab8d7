"""Runs trials on Ray, and prints the sizes of their messages and the driver's processor time.

Usage: python -m bench.trial_traffic ITERATIONS TRIALS FOLDER
"""

import pickle
import sys
import time
from statistics import median
from typing import Any

from bench.harness import only_output
from bench.ray_peer import ray_on_loopback

Sizes = dict[str, list[int]]  # of calls by method, and of replies


def record_sizes(sizes: Sizes) -> Any:
    """Gives what to put back in place of the recorder, which takes time of its own."""
    from lope._ray.staff import Place

    plain = Place.call

    async def call(self: Place, method: str, *arguments: Any) -> Any:
        sizes.setdefault(method, []).append(len(pickle.dumps(arguments)))
        reply = await plain(self, method, *arguments)
        sizes.setdefault(f"{method} reply", []).append(len(pickle.dumps(reply)))
        return reply

    Place.call = call  # type: ignore[method-assign]
    return plain


def run(folder: str, trials: int, iterations: int, saves: bool) -> tuple[float, float]:
    """The milliseconds for each report, in the whole driver and in the tuner's thread."""
    from lope import tune
    from lope.tune.schedulers import ASHAScheduler

    clocks: list[tuple[float, float]] = []

    class Clock(tune.Callback):
        def on_trial_result(self, *news: Any, **named: Any) -> None:
            clocks.append((time.process_time(), time.thread_time()))

    config = {"env": "CartPole-v1", "model": {"fcnet_hiddens": [64, 64]}, "num_epochs": 1}
    config |= {"num_envs_per_env_runner": 1, "train_batch_size": 16}
    tune.run(
        "PPO",
        config=config | {"min_sample_timesteps_per_iteration": 0},
        num_samples=trials,
        scheduler=ASHAScheduler(max_t=iterations, grace_period=iterations),
        metric="training_iteration",
        mode="max",
        checkpoint_freq=int(saves),
        keep_checkpoints_num=1,
        callbacks=[Clock()],
        storage_path=folder,
        verbose=0,
    )
    timed = clocks[len(clocks) // 4 :]  # workers were still starting
    whole, own = (1000 * (last - first) for first, last in zip(timed[0], timed[-1], strict=True))
    return whole / (len(timed) - 1), own / (len(timed) - 1)


def main() -> None:
    iterations, trials, folder = int(sys.argv[1]), int(sys.argv[2]), sys.argv[3]
    with only_output() as output, ray_on_loopback(trials):
        import lope
        from lope._ray.staff import Place

        lope.init(address="auto")
        plain, saving = Sizes(), Sizes()
        for sizes in plain, saving:
            call = record_sizes(sizes)
            run(f"{folder}/sizes{sizes is saving}", 1, 20, sizes is saving)
            Place.call = call  # type: ignore[method-assign]
        report, tuner = run(f"{folder}/plain", trials, iterations, saves=False)
        saved, _ = run(f"{folder}/saving", trials, iterations, saves=True)
        reply = median(plain["advance reply"])
        output(
            {
                "job_bytes": plain["start"][0],
                "report_bytes": reply + median(plain["advance"]),
                "checkpoint_bytes": median(saving["advance reply"]) - reply,
                "report_ms": report,
                "tuner_ms": tuner,
                "checkpoint_ms": saved - report,
            }
        )


if __name__ == "__main__":
    main()
