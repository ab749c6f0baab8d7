"""The functions that searchers are asked to minimise."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

Parameters = dict[str, Any]


@dataclass(frozen=True)
class Objective:
    space: dict[str, dict[str, list[Any]]]  # as in an experiment's config
    loss: Callable[[Parameters], float]
    least: float


def branin(parameters: Parameters) -> float:
    x: float = parameters["x"]
    y: float = parameters["y"]
    valley = y - 5.1 / (4 * math.pi**2) * x * x + 5 / math.pi * x - 6
    return valley * valley + 10 * (1 - 1 / (8 * math.pi)) * math.cos(x) + 10


# Each well's depth, its steepness along each axis, and its centre in ten-thousandths.
HARTMANN_WELLS = [
    (1.0, (10, 3, 17, 3.5, 1.7, 8), (1312, 1696, 5569, 124, 8283, 5886)),
    (1.2, (0.05, 10, 17, 0.1, 8, 14), (2329, 4135, 8307, 3736, 1004, 9991)),
    (3.0, (3, 3.5, 1.7, 10, 17, 8), (2348, 1451, 3522, 2883, 3047, 6650)),
    (3.2, (17, 8, 0.05, 10, 0.1, 14), (4047, 8828, 8732, 5743, 1091, 381)),
]


def hartmann(parameters: Parameters) -> float:
    loss = 0.0
    for depth, steepness, centre in HARTMANN_WELLS:
        offsets = [parameters[f"x{i}"] - centre[i] / 10_000 for i in range(6)]
        loss -= depth * math.exp(-sum(a * x * x for a, x in zip(steepness, offsets, strict=True)))
    return loss


# Each family's cost, and the x, y and exponent of the rate that suit it.
FAMILIES = {
    "a": (0.6, -0.5, 0.5, -2.0),
    "b": (0.3, 0.6, 0.2, -4.0),
    "c": (0.0, 0.3, -0.6, -3.0),
    "d": (0.9, -0.2, -0.1, -2.5),
    "e": (0.45, -0.7, -0.7, -3.5),
}
VARIANTS = {"p": 0.4, "q": 0.15, "r": 0.0, "s": 0.7}


def mixed(parameters: Parameters) -> float:
    """One choice moves the best place of three numbers, and another only adds a cost."""
    cost, x, y, exponent = FAMILIES[parameters["family"]]
    return float(
        cost
        + VARIANTS[parameters["variant"]]
        + (parameters["x"] - x) ** 2
        + (parameters["y"] - y) ** 2
        + 0.25 * (math.log10(parameters["rate"]) - exponent) ** 2
        + 0.1 * abs(parameters["depth"] - 6)
    )


OBJECTIVES = {
    "Branin": Objective(
        {"x": {"uniform": [-5, 10]}, "y": {"uniform": [0, 15]}}, branin, 5 / (4 * math.pi)
    ),
    "Hartmann-6": Objective({f"x{i}": {"uniform": [0, 1]} for i in range(6)}, hartmann, -3.322368),
    "mixed": Objective(
        {
            "family": {"choice": list(FAMILIES)},
            "variant": {"choice": list(VARIANTS)},
            "depth": {"randint": [1, 9]},
            "rate": {"loguniform": [1e-5, 1e-1]},
            "x": {"uniform": [-1, 1]},
            "y": {"uniform": [-1, 1]},
        },
        mixed,
        0.0,
    ),
}
