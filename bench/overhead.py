"""What the tuner itself costs: a trial beside Ray Tune's, many trials, and idle cores."""

import resource
import sys
import time
from statistics import median

from bench.footprint import resident_sizes
from bench.harness import CORES, Harness, Watcher, execute
from bench.ray_peer import isolation
from bench.report import Row
from bench.sweep import Experiment, sweep

ITERATIONS = 10

EMPTY_TRIALS: Experiment = {
    "run": "PPO",
    "env": "CartPole-v1",
    "stop": {"training_iteration": ITERATIONS},
    "max_concurrent_trials": CORES,
    "config": {
        "lr": {"loguniform": [1e-4, 1e-2]},
        "model": {"fcnet_hiddens": [8]},
        "num_envs_per_env_runner": 1,
        "train_batch_size": 16,
        "num_epochs": 1,
        "min_sample_timesteps_per_iteration": 0,
    },
}

# Trials that take between about a tenth of a second and a second.
UNEVEN_TRIALS: Experiment = {
    "run": "PPO",
    "env": "Pendulum-v1",
    "stop": {"training_iteration": 20},
    "num_samples": 64,
    "config": {"lr": {"loguniform": [1e-4, 1e-2]}, "num_epochs": {"randint": [2, 11]}},
}


def empty_seconds(harness: Harness, trials: int, seed: int, watch: Watcher | None = None) -> float:
    with sweep(harness, EMPTY_TRIALS | {"num_samples": trials}, seed, watch) as done:
        return done.seconds


def lope_milliseconds(harness: Harness, seed: int) -> float:
    few, many = 10 * CORES, 110 * CORES
    longer = empty_seconds(harness, many, seed) - empty_seconds(harness, few, seed)
    return 1000 * longer / (many - few)


def python_milliseconds(harness: Harness, library: str, kind: str, iterations: int) -> float:
    """The first trials are left out: they run while workers are still starting."""
    is_ray = library == "ray"
    warming, timed = (5 * CORES, 15 * CORES) if is_ray else (100 * CORES, 200 * CORES)
    start = [sys.executable] if is_ray else harness.python()
    if library != "lope":
        start = [*isolation(), *start]
    arguments = map(str, (library, kind, warming + timed, iterations, harness.new_folder()))
    ends: list[float] = execute([*start, "-m", "bench.empty_trials", *arguments])[0]
    return 1000 * (ends[-1] - ends[warming - 1]) / timed


def trial_row(name: str, most: float, rounds: list[tuple[float, float]]) -> Row:
    """Each round has lope's milliseconds and Tune's."""
    ours, theirs = map(list, zip(*rounds, strict=True))
    share = median(a / b for a, b in rounds)
    return Row(
        f"One more {name}, {CORES} at a time",
        f"at most {most:.0%} of Tune's with reuse_actors",
        f"{share:.1%}",
        share <= most,
        f"lope {median(ours):.1f} ms, Tune {median(theirs):.0f} ms",
        {"lope_milliseconds": ours, "tune_milliseconds": theirs},
    )


def empty_trial(harness: Harness) -> list[Row]:
    rounds = [
        (lope_milliseconds(harness, seed), python_milliseconds(harness, "ray", "class", ITERATIONS))
        for seed in harness.seeds()
    ]
    return [trial_row("empty trial", 0.1, rounds)]


def function_row(harness: Harness, name: str, reports: int) -> Row:
    rounds = [
        (
            python_milliseconds(harness, "lope", "function", reports),
            python_milliseconds(harness, "ray", "function", reports),
        )
        for _ in harness.seeds()
    ]
    return trial_row(name, 0.2, rounds)


def empty_function(harness: Harness) -> list[Row]:
    return [
        function_row(harness, "empty function that reports once", 1),
        function_row(harness, f"empty function that reports {ITERATIONS} times", ITERATIONS),
    ]


def many_trials(harness: Harness) -> list[Row]:
    few = harness.shorten(1000, 10)
    highest = [0.0]

    def sample(process_id: int) -> bool:
        highest[0] = max(highest[0], resident_sizes(process_id).get("VmHWM", 0.0))
        time.sleep(0.01)
        return True

    before, long, after = (empty_seconds(harness, n, 1, sample) for n in (few, 10 * few, few))
    ratio = long / ((before + after) / 2)
    return [
        Row(
            f"{10 * few:,} empty trials against {few:,}",
            "at most 12x as long",
            f"{ratio:.1f}x",
            ratio <= 12,
            f"{long:.1f} s, between runs of {before:.2f} s and {after:.2f} s",
            {"seconds": [before, long, after]},
        ),
        Row(
            f"The tuner's highest resident memory over {10 * few:,} trials",
            "under 100 MiB",
            f"{highest[0]:.1f} MiB",
            highest[0] < 100,
            "its own process, with the final JSON; workers are apart",
            {"highest_mib": highest},
        ),
    ]


def children_cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def busy_cores(harness: Harness) -> list[Row]:
    training, running, seconds = [], [], []
    for seed in harness.seeds(3):
        start = children_cpu_seconds()
        with sweep(harness, UNEVEN_TRIALS, seed) as done:
            available = CORES * done.seconds
            running.append((children_cpu_seconds() - start) / available)
            training.append(sum(trial["last"]["time_total_s"] for trial in done.trials) / available)
            seconds.append(done.seconds)
    # The first alone would count a trial that waits, and the second a tuner that spins.
    busy = median(map(min, training, running))
    return [
        Row(
            f"A sweep of 64 trials on {CORES} cores",
            "90% busy",
            f"{busy:.1%}",
            busy >= 0.9,
            f"{median(training):.1%} in training, {median(running):.1%} of processor time; "
            f"{median(seconds):.1f} s",
            {"training": training, "processor": running, "seconds": seconds},
        )
    ]
