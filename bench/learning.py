"""What lope learns: with its defaults, and with the shipped examples beside RL Zoo's scores."""

import math
from dataclasses import dataclass, replace
from statistics import median

from bench.harness import ROOT, Harness, Run
from bench.report import Row
from bench.workload import STEPS

EPISODES = 500


@dataclass(frozen=True)
class Reference:
    """A PPO row of benchmark.md in DLR-RM/rl-baselines3-zoo."""

    example: str
    score: float
    steps: int | None  # None where the zoo used state-dependent exploration, which is not alike


REFERENCES = [
    Reference("ppo-cartpole.yaml", 500.0, 100_000),
    Reference("ppo-pendulum.yaml", -172.2, None),
    Reference("ppo-acrobot.yaml", -73.5, 1_000_000),
    Reference("ppo-mountaincar.yaml", -110.4, 1_000_000),
    Reference("ppo-mountaincar-continuous.yaml", 88.3, None),
]

BOX2D_REFERENCES = [
    Reference("ppo-lunarlander.yaml", 242.1, 1_000_000),
    Reference("ppo-bipedalwalker.yaml", 287.9, 5_000_000),
]


def describe(runs: list[Run], scores: list[float]) -> tuple[str, dict[str, list[float]]]:
    steps: list[float] = [run.steps for run in runs]
    seconds = [run.seconds for run in runs]
    text = (
        f"returns from {min(scores):.1f} to {max(scores):.1f}; "
        f"median {median(steps):,.0f} steps in {median(seconds):.2f} s"
    )
    return text, {"return": scores, "steps": steps, "seconds": seconds}


def defaults_row(harness: Harness, env: str, goal: int, *, evaluated: bool) -> Row:
    runs = [harness.train(["--run=PPO", f"--env={env}"], seed) for seed in harness.seeds(10)]
    scores = [harness.evaluate(run, EPISODES) if evaluated else run.return_at() for run in runs]
    reached = sum(score >= goal for score in scores)
    return Row(
        f"{env} with defaults",
        f"{'evaluates at' if evaluated else 'stops at a mean of'} {goal} in 9 seeds of 10",
        f"{reached} of {len(runs)}",
        10 * reached >= 9 * len(runs),
        *describe(runs, scores),
    )


def defaults(harness: Harness) -> list[Row]:
    return [
        defaults_row(harness, "CartPole-v1", 475, evaluated=False),
        defaults_row(harness, "Acrobot-v1", -100, evaluated=False),
        defaults_row(harness, "Pendulum-v1", -200, evaluated=True),
    ]


def example_row(
    harness: Harness, reference: Reference, seeds: range, episodes: int, *flags: str
) -> Row:
    file = ROOT / "examples" / reference.example
    runs = [harness.train([str(file), *flags], seed) for seed in seeds]
    scores = [harness.evaluate(run, episodes) for run in runs]
    least = reference.score - 0.1 * abs(reference.score)
    budget = 2 * reference.steps if reference.steps else math.inf
    return Row(
        reference.example,
        f"{least:.1f} (RL Zoo: {reference.score})"
        + (f" within {budget:,} steps" if reference.steps else ""),
        f"{median(scores):.1f}",
        median(scores) >= least and max(run.steps for run in runs) <= budget,
        *describe(runs, scores),
    )


def examples(harness: Harness) -> list[Row]:
    return [example_row(harness, reference, harness.seeds(), EPISODES) for reference in REFERENCES]


def box2d_examples(harness: Harness) -> list[Row]:
    """Each run takes minutes, so there are fewer, and a quick one stops long before it learns."""
    hosted, episodes = replace(harness, in_python=True), harness.shorten(100, 50)
    flags = ["--threads=1", *([f"--set=stop.{STEPS}=8192"] if harness.quick else [])]
    return [
        example_row(hosted, row, harness.seeds(3), episodes, *flags) for row in BOX2D_REFERENCES
    ]
