"""The workload files, and the arithmetic that each asks for."""

from dataclasses import dataclass, replace
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import Any, Self

STEPS = "num_env_steps_sampled_lifetime"

# Observations in, and policy outputs out.
NETWORK_ENDS = {"CartPole-v1": (4, 2), "Pendulum-v1": (3, 1)}

# The counts that define the workloads. A file that gives another is no longer that workload.
DEFINED_FLOP_PER_STEP = {"W1": 227_200, "W2": 3_448_832, "W3": 880_384}


def forward_flop(*widths: int) -> int:
    return sum(2 * rows * columns for rows, columns in pairwise(widths))


@dataclass(frozen=True)
class Workload:
    name: str
    file: Path
    algorithm: str
    env: str
    config: dict[str, Any]
    widths: tuple[int, ...]
    steps: int

    def with_widths(self, *widths: int, steps: int) -> Self:
        name = f"{self.name} at {'x'.join(map(str, widths))}"
        return replace(self, name=name, widths=widths, steps=steps)

    def flop_per_step(self) -> int:
        """Matrix products only: see docs/benchmarks.md."""
        return {"PPO": self._ppo_flop, "SAC": self._sac_flop}[self.algorithm]()

    def _ppo_flop(self) -> int:
        inputs, outputs = NETWORK_ENDS[self.env]
        forward = sum(forward_flop(inputs, *self.widths, head) for head in (outputs, 1))
        observation_gradients = 2 * (2 * inputs * self.widths[0])
        backward = 2 * forward - observation_gradients
        epochs: int = self.config["num_epochs"]
        return forward + epochs * (forward + backward)

    def _sac_flop(self) -> int:
        inputs, actions = NETWORK_ENDS[self.env]
        actor = forward_flop(inputs, *self.widths, 2 * actions)
        critic = forward_flop(inputs + actions, *self.widths, 1)
        to_observations, to_actions = 2 * inputs * self.widths[0], 2 * actions * self.widths[0]
        targets = actor + 2 * critic
        critics_step = 2 * (3 * critic - to_observations - to_actions)
        actors_step = 3 * actor - to_observations + 2 * (2 * critic - to_observations)
        rows: int = self.config["training_intensity"]
        return actor + rows * (targets + critics_step + actors_step)

    def arguments(self, steps: int, threads: int | None) -> list[str]:
        """What follows `lope train`. With no `threads`, lope chooses."""
        return [
            str(self.file),
            f"--set=config.model.fcnet_hiddens={list(self.widths)}",
            f"--set=stop.{STEPS}={steps}",
            *([f"--threads={threads}"] if threads else []),
        ]


def file_of(name: str) -> Path:
    return Path(__file__).parent / "workloads" / f"{name.lower()}.yaml"


@cache
def load(name: str) -> Workload:
    import yaml  # here, so that the gpu section needs only the standard library

    file = file_of(name)
    experiment = yaml.safe_load(file.read_text())
    config = experiment["config"]
    widths = tuple(config["model"]["fcnet_hiddens"])
    algorithm, env, steps = experiment["run"], experiment["env"], experiment["stop"][STEPS]
    workload = Workload(name, file, algorithm, env, config, widths, steps)
    if name in DEFINED_FLOP_PER_STEP and workload.flop_per_step() != DEFINED_FLOP_PER_STEP[name]:
        raise ValueError(
            f"{file} asks for {workload.flop_per_step():,} FLOP a step, "
            f"but {name} is defined by {DEFINED_FLOP_PER_STEP[name]:,}"
        )
    return workload
