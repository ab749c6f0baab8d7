"""What ray.init and its companions mean on one machine: limits for the tuner."""

import math
import os
from typing import Any, NamedTuple

from lope.errors import ConfigError


class Limits(NamedTuple):
    """None is all that the machine has."""

    num_cpus: float | None = None
    num_gpus: float | None = None


_limits: Limits | None = None  # None until init
trial_cards: str | None = None  # set by a worker, with commas between


def limits() -> Limits:
    return _limits or Limits()


def init(
    address: str | None = None,
    *,
    num_cpus: float | None = None,
    num_gpus: float | None = None,
    **ignored: Any,
) -> None:
    """Limits what the trials of an experiment may hold together. It starts nothing.

    Calling it is optional, and a later call replaces the limits.
    """
    global _limits  # noqa: PLW0603
    if address not in (None, "local"):
        raise ConfigError(
            f"address is {address!r}, but this version of lope runs only on this machine: "
            "leave the address out"
        )
    if num_cpus is not None and not (_is_amount(num_cpus) and num_cpus > 0):
        raise ConfigError(f"num_cpus is {num_cpus!r}, but must be a number above 0")
    if num_gpus is not None and not _is_amount(num_gpus):
        raise ConfigError(f"num_gpus is {num_gpus!r}, but must be a number of at least 0")
    _limits = Limits(num_cpus, num_gpus)
    if idle := sorted(set(ignored) - {"ignore_reinit_error"}):
        from lope._host import Host

        Host().say(True, f"init: lope starts no cluster, so no effect comes of {', '.join(idle)}.")


def _is_amount(value: object) -> bool:
    return isinstance(value, int | float) and 0 <= value < math.inf


def shutdown() -> None:
    """Forgets the limits."""
    global _limits  # noqa: PLW0603
    _limits = None


def is_initialized() -> bool:
    return _limits is not None


def get_gpu_ids() -> list[int | str]:
    """In a trial, the GPUs that it holds, and elsewhere those that CUDA_VISIBLE_DEVICES names."""
    cards = os.environ.get("CUDA_VISIBLE_DEVICES", "") if trial_cards is None else trial_cards
    names = [name.strip() for name in cards.split(",")]
    return [int(name) if name.isdecimal() else name for name in names if name not in ("", "-1")]
