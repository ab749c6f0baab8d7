"""What ray.init and its companions mean: a cluster to run on, or limits on this machine."""

import math
import os
import sys
from typing import Any, NamedTuple

from lope.errors import ConfigError

TRIALS_CLUSTER = "LOPE_TRIALS_CLUSTER"  # for a worker on Ray: the arguments of `init`, as JSON


class Limits(NamedTuple):
    """None is all that the machine has."""

    num_cpus: float | None = None
    num_gpus: float | None = None


_limits: Limits | None = None  # None until init
_is_on_ray = _waits_for_nodes = False
trial_cards: str | None = None  # set by a worker, with commas between


def limits() -> Limits:
    return _limits or Limits()


def is_on_ray() -> bool:
    """Whether `init` was given an address."""
    return _is_on_ray


def waits_for_nodes() -> bool:
    return _waits_for_nodes


def init(
    address: str | None = None,
    *,
    num_cpus: float | None = None,
    num_gpus: float | None = None,
    wait_for_nodes: bool = False,
    **settings: Any,
) -> None:
    """Says where trials run. Calling it is optional, and a later call replaces an earlier one.

    With no address it starts nothing, and limits what the trials hold together on this machine.
    "auto" or "HOST:PORT" connects to a Ray cluster, and "local" starts one. Other settings then go
    to ray.init. With `wait_for_nodes`, a request that no node can meet waits for an autoscaler.
    """
    global _limits, _is_on_ray, _waits_for_nodes  # noqa: PLW0603
    if address is not None and not (isinstance(address, str) and address):
        raise ConfigError(f"address is {address!r}, but must be auto, local or HOST:PORT")
    if num_cpus is not None and not (_is_amount(num_cpus) and num_cpus > 0):
        raise ConfigError(f"num_cpus is {num_cpus!r}, but must be a number above 0")
    if num_gpus is not None and not _is_amount(num_gpus):
        raise ConfigError(f"num_gpus is {num_gpus!r}, but must be a number of at least 0")
    limits = Limits(num_cpus, num_gpus)
    settings.pop("ignore_reinit_error", None)
    if address not in (None, "local") and limits != Limits():
        raise ConfigError(
            "num_cpus and num_gpus cannot be given with the address of a cluster, whose nodes say "
            "what they have: limit an experiment with max_concurrent_trials"
        )
    shutdown()
    if address:
        from lope._ray import connection

        connection.connect(address, **limits._asdict(), **settings)
    elif idle := sorted(settings) + ["wait_for_nodes"] * bool(wait_for_nodes):
        from lope._host import Host

        Host().say(True, f"init: lope starts no cluster, so no effect comes of {', '.join(idle)}.")
    _limits, _is_on_ray = limits, bool(address)
    _waits_for_nodes = _is_on_ray and bool(wait_for_nodes)


def join_trials_cluster() -> None:
    """In a trial on Ray, whose process is not connected until it needs actors of its own."""
    if not _is_on_ray and TRIALS_CLUSTER in os.environ:
        import json

        init(**json.loads(os.environ[TRIALS_CLUSTER]))


def adopt_path(drivers: list[str]) -> None:
    """Imports as the driver does, and then from wherever this machine keeps its modules.

    What Ray's runtime_env has brought comes first: the node may have an old copy at the same path.
    """
    brought = [entry for entry in sys.path if "/runtime_resources/" in entry]
    sys.path[:] = dict.fromkeys(brought + drivers + sys.path)


def _is_amount(value: object) -> bool:
    return isinstance(value, int | float) and 0 <= value < math.inf


def shutdown() -> None:
    """Forgets the limits, and leaves the cluster."""
    global _limits, _is_on_ray, _waits_for_nodes
    if _is_on_ray:
        from lope._ray import connection

        connection.disconnect()
    _limits, _is_on_ray, _waits_for_nodes = None, False, False


def is_initialized() -> bool:
    return _limits is not None


def get_gpu_ids() -> list[int | str]:
    """In a trial, the GPUs that it holds, and elsewhere those that CUDA_VISIBLE_DEVICES names."""
    cards = os.environ.get("CUDA_VISIBLE_DEVICES", "") if trial_cards is None else trial_cards
    names = [name.strip() for name in cards.split(",")]
    return [int(name) if name.isdecimal() else name for name in names if name not in ("", "-1")]
