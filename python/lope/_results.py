"""A result as RLlib's users read it: with the older names too, and NaN for a missing number."""

import math
from collections.abc import Mapping
from typing import Any

from lope import _native

_CURRENT_NAMES = _native.metric_spellings()
_NOT_NUMBERS = ("checkpoint", "config")


def with_nan(row: Mapping[str, Any]) -> dict[str, Any]:
    """A copy in which no number is None."""
    return {key: value if key in _NOT_NUMBERS else _number(value) for key, value in row.items()}


def _number(value: Any) -> Any:
    if isinstance(value, dict):
        return with_nan(value)
    return math.nan if value is None else value


def with_aliases(row: Mapping[str, Any]) -> dict[str, Any]:
    """A copy of a row of result.json. Only one that an algorithm made gains names."""
    result = with_nan(row)
    _add_aliases(result)
    return result


def _add_old_names(section: dict[str, Any]) -> None:
    for old, current in _CURRENT_NAMES.items():
        if isinstance(section.get(current), int | float):
            section.setdefault(old, section[current])


def _add_aliases(result: dict[str, Any]) -> None:
    sampling = result.get("env_runners")
    if not isinstance(sampling, dict):
        return
    _add_old_names(sampling)
    _add_old_names(result)
    if isinstance(by_policy := sampling.get("module_episode_returns_mean"), dict):
        for section in (sampling, result):
            section.setdefault("policy_reward_mean", by_policy)
    for key, value in sampling.items():
        if key in _CURRENT_NAMES or key in ("episode_len_mean", "custom_metrics"):
            result.setdefault(key, value)
    if "num_env_steps_sampled_lifetime" in result:
        sampling.setdefault(
            "num_env_steps_sampled_lifetime", result["num_env_steps_sampled_lifetime"]
        )
    if isinstance(learners := result.get("learners"), dict):
        old = {policy: {"learner_stats": statistics} for policy, statistics in learners.items()}
        result.setdefault("info", {"learner": old})
    if isinstance(result.get("evaluation"), dict):
        _add_aliases(result["evaluation"])
