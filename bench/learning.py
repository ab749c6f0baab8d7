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
    """A cell of benchmark.md in DLR-RM/rl-baselines3-zoo."""

    example: str
    score: float
    steps: int | None  # None where the example is not held to the zoo's steps
    box2d: bool = False  # it needs Python, and is slow: it has one thread and fewer episodes
    seeds: int = 5


# Each key is a section.
ZOO = {
    "examples": [
        Reference("ppo-cartpole.yaml", 500.0, 100_000),
        Reference("ppo-pendulum.yaml", -172.2, None),  # the zoo has state-dependent exploration
        Reference("ppo-acrobot.yaml", -73.5, 1_000_000),
        Reference("ppo-mountaincar.yaml", -110.4, 1_000_000),
        Reference("ppo-mountaincar-continuous.yaml", 88.3, None),  # here too
    ],
    "box2d": [
        Reference("ppo-lunarlander.yaml", 242.1, 1_000_000, box2d=True, seeds=3),
        Reference("ppo-bipedalwalker.yaml", 287.9, 5_000_000, box2d=True, seeds=3),
    ],
    "a2c": [
        Reference("a2c-cartpole.yaml", 500.0, 500_000),
        Reference("a2c-pendulum.yaml", -163.0, 1_000_000),
        Reference("a2c-acrobot.yaml", -83.4, 500_000),
        Reference("a2c-mountaincar.yaml", -111.3, 1_000_000),
        Reference("a2c-mountaincar-continuous.yaml", 91.2, 100_000),
        Reference("a2c-lunarlander.yaml", 155.8, 200_000, box2d=True),
        Reference("a2c-lunarlander-continuous.yaml", 84.2, 5_000_000, box2d=True),
    ],
    "off-policy": [
        Reference("dqn-cartpole.yaml", 500.0, 50_000),
        Reference("dqn-acrobot.yaml", -76.6, 100_000),
        Reference("dqn-mountaincar.yaml", -100.8, 120_000),
        Reference("dqn-lunarlander.yaml", 154.4, 100_000, box2d=True),
        Reference("sac-pendulum.yaml", -157.0, 20_000),
        Reference("sac-mountaincar-continuous.yaml", 94.7, 50_000),
        Reference("sac-lunarlander-continuous.yaml", 260.4, 500_000, box2d=True),
        Reference("td3-pendulum.yaml", -151.9, 20_000),
        Reference("td3-mountaincar-continuous.yaml", 93.5, 300_000),
        Reference("td3-lunarlander-continuous.yaml", 207.5, 300_000, box2d=True),
    ],
}


def describe(runs: list[Run], scores: list[float]) -> tuple[str, dict[str, list[float]]]:
    steps: list[float] = [run.steps for run in runs]
    seconds = [run.seconds for run in runs]
    text = (
        f"returns from {min(scores):.1f} to {max(scores):.1f}; "
        f"median {median(steps):,.0f} steps in {median(seconds):.2f} s"
    )
    return text, {"return": scores, "steps": steps, "seconds": seconds}


def defaults_row(
    harness: Harness,
    env: str,
    goal: int,
    algorithm: str = "PPO",
    *,
    evaluated: bool,
    steps: int = 0,
) -> Row:
    """Without `steps`, each run stops where lope chooses."""
    arguments = [f"--run={algorithm}", f"--env={env}"]
    arguments += [f"--set=stop.{STEPS}={steps}"] if steps else []
    runs = [harness.train(arguments, seed) for seed in harness.seeds(10)]
    scores = [harness.evaluate(run, EPISODES) if evaluated else run.return_at() for run in runs]
    reached = sum(score >= goal for score in scores)
    return Row(
        f"{algorithm} on {env} with defaults",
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


def off_policy_defaults(harness: Harness) -> list[Row]:
    return [
        defaults_row(harness, "CartPole-v1", 475, "DQN", evaluated=False),
        defaults_row(harness, "CartPole-v1", 475, "SAC", evaluated=False),
        *(
            defaults_row(harness, "Pendulum-v1", -200, algorithm, evaluated=True, steps=10_000)
            for algorithm in ("SAC", "TD3", "DDPG")
        ),
    ]


def example_row(harness: Harness, reference: Reference) -> Row:
    """A quick run of a Box2D example stops long before it learns."""
    file, seeds = ROOT / "examples" / reference.example, harness.seeds(reference.seeds)
    episodes, flags = EPISODES, []
    if reference.box2d:
        harness, episodes = replace(harness, in_python=True), harness.shorten(100, 50)
        flags = ["--threads=1", *([f"--set=stop.{STEPS}=8192"] if harness.quick else [])]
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


def against_the_zoo(section: str, harness: Harness) -> list[Row]:
    return [example_row(harness, reference) for reference in ZOO[section]]
