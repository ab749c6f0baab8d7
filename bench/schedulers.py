"""PBT and ASHA against random search, on Pendulum-v1."""

import math
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import accumulate, starmap
from statistics import median

from bench.harness import CORES, Harness, execute
from bench.learning import EPISODES
from bench.report import Row
from bench.sweep import Experiment, Trial, sweep
from bench.workload import STEPS

ITERATIONS = 40
POPULATION = 8

RANGES = {
    "lr": {"loguniform": [1e-5, 1e-2]},
    "gamma": {"uniform": [0.8, 1.0]},
    "lambda": {"uniform": [0.5, 1.0]},
    "clip_param": {"loguniform": [0.01, 0.4]},
}
POOR_RANGES = RANGES | {"lr": {"loguniform": [1e-5, 1e-4]}}

# One trial at a time, so that no result depends on timing.
PENDULUM: Experiment = {
    "run": "PPO",
    "env": "Pendulum-v1",
    "stop": {"training_iteration": ITERATIONS},
    "max_concurrent_trials": 1,
    "config": RANGES,
}
PBT = {"type": "pbt", "synch": True, "perturbation_interval": 5, "hyperparam_mutations": RANGES}


@dataclass(frozen=True)
class Outcome:
    score: float  # of the best trial, on fresh episodes
    steps: int
    trials: int


def last_mean(trial: Trial) -> float:
    mean = trial["last"]["env_runners"]["episode_return_mean"]
    return -math.inf if mean is None else float(mean)


def outcome_within(harness: Harness, trials: list[Trial], budget: float) -> Outcome:
    """What the search had found after its last trial that fits in `budget` steps."""
    totals = [n for n in accumulate(trial["last"][STEPS] for trial in trials) if n <= budget]
    best = max(trials[: len(totals)], key=last_mean)
    command = [str(harness.build / "lope"), "evaluate", best["dir"], f"--episodes={EPISODES}"]
    result, _ = execute([*command, "--device=cpu", "--threads=1", "--json"])
    return Outcome(result["episode_return_mean"], totals[-1], len(totals))


def search(harness: Harness, settings: Experiment, seed: int, budget: float = math.inf) -> Outcome:
    with sweep(harness, PENDULUM | settings, seed) as done:
        return outcome_within(harness, done.trials, budget)


def for_each_seed(harness: Harness, run: Callable[[int], list[Outcome]]) -> list[Sequence[Outcome]]:
    """`run` gives one outcome for each method. The result has each method's, by seed."""
    with ThreadPoolExecutor(CORES) as pool:
        return list(zip(*pool.map(run, harness.seeds(10)), strict=True))


def median_score(outcomes: Sequence[Outcome]) -> float:
    return median(outcome.score for outcome in outcomes)


def describe(name: str, outcomes: Sequence[Outcome]) -> str:
    scores = [outcome.score for outcome in outcomes]
    return (
        f"{name}: {median(scores):.1f} ({min(scores):.0f} to {max(scores):.0f}) from "
        f"{median(outcome.trials for outcome in outcomes):.0f} trials and "
        f"{median(outcome.steps for outcome in outcomes):,.0f} steps"
    )


def row(name: str, target: str, met: bool | None, methods: dict[str, Sequence[Outcome]]) -> Row:
    """The figure is the first method's."""
    samples: dict[str, list[float]] = {}
    for method, outcomes in methods.items():
        samples[f"{method}, return"] = [outcome.score for outcome in outcomes]
        samples[f"{method}, steps"] = [outcome.steps for outcome in outcomes]
    figure = f"{median_score(next(iter(methods.values()))):.1f}"
    return Row(name, target, figure, met, "; ".join(starmap(describe, methods.items())), samples)


def pbt(harness: Harness) -> list[Row]:
    def run(seed: int) -> list[Outcome]:
        return [
            search(harness, {"num_samples": POPULATION, "config": start, "scheduler": kind}, seed)
            for start in (POOR_RANGES, RANGES)
            for kind in (PBT, {"type": "fifo"})
        ]

    poor_pbt, poor_random, wide_pbt, wide_random = for_each_seed(harness, run)
    return [
        row(
            "PBT from poor learning rates, median return",
            f"above random search's {median_score(poor_random):.1f}",
            median_score(poor_pbt) > median_score(poor_random),
            {"PBT": poor_pbt, "random": poor_random},
        ),
        row(
            "PBT from the whole of its ranges, median return",
            "",
            None,
            {"PBT": wide_pbt, "random": wide_random},
        ),
    ]


def halve(harness: Harness, iterations: int, grace_period: int, trials: int) -> Row:
    """`trials` is random search's number."""
    length = {"stop": {"training_iteration": iterations}}
    scheduler = {"type": "asha", "max_t": iterations, "grace_period": grace_period}

    def run(seed: int) -> list[Outcome]:
        with sweep(harness, PENDULUM | length | {"num_samples": trials}, seed) as done:
            whole = outcome_within(harness, done.trials, math.inf)
            third = outcome_within(harness, done.trials, whole.steps / 3)
        halving = length | {"num_samples": 2 * trials, "scheduler": scheduler}
        return [search(harness, halving, seed, whole.steps / 3), whole, third]

    halving, whole, third = for_each_seed(harness, run)
    least = max(median_score(whole) - 0.05 * abs(median_score(whole)), median_score(third))
    return row(
        f"ASHA in a third of the steps, trials of {iterations} iterations, median return",
        f"{least:.1f}: within 5% of random search, and no worse than it in a third",
        median_score(halving) >= least,
        {"ASHA": halving, "random": whole, "random in a third": third},
    )


def asha(harness: Harness) -> list[Row]:
    """Before the sixth iteration, the mean return says next to nothing of how a trial will end."""
    return [halve(harness, ITERATIONS, 6, 24), halve(harness, 100, 10, 16)]
