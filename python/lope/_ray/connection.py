"""This process's one connection to a Ray cluster, and what the cluster's nodes have."""

import collections
import contextlib
import ctypes
import importlib
import logging
import os
import signal
import socket
import threading
import warnings
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from lope.errors import ConfigError, DeviceError

_ANSWER_SECONDS = 5  # Ray itself would try a dead address for many minutes
_HOW_TO_START = (
    "start one with `ray start --head`, or give the address of one that runs, as HOST:PORT, in "
    "RAY_ADDRESS or to lope.init"
)

_is_ours = False  # and not a connection that the user's own ray.init made


class Node(NamedTuple):
    id: str
    host: str
    cpus: float
    gpus: float


def _import_ray() -> Any:
    try:
        return importlib.import_module("ray")
    except ImportError as error:
        raise ConfigError(
            f"running on a cluster needs Ray, which cannot be imported ({error}): "
            "pip install 'lope[ray]'"
        ) from None


@contextlib.contextmanager
def _keeping_sigterm() -> Iterator[None]:
    """Ray would exit at once on it. The command's handler, which saves, is unknown to Python."""
    sigaction, action = ctypes.CDLL(None).sigaction, ctypes.create_string_buffer(512)
    sigaction(signal.SIGTERM, None, action)
    handler = signal.getsignal(signal.SIGTERM)
    try:
        yield
    finally:
        if handler is not None and threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGTERM, handler)
        sigaction(signal.SIGTERM, action, None)


def _find(address: str, temp_dir: str | None) -> str:
    """Gives HOST:PORT, at which something listens."""
    if "://" in address:
        raise ConfigError(
            f"the address is {address!r}, but lope does not use Ray Client: run it on a node of "
            "the cluster, or with `ray job submit`, and give the address auto"
        )
    services = importlib.import_module("ray._private.services")
    try:
        found = str(services.canonicalize_bootstrap_address(address, temp_dir))
        host, _, port = found.rpartition(":")
        if not 0 < int(port) < 2**16:
            raise ValueError(port)
    except ConnectionError:
        raise DeviceError(f"no Ray cluster runs on this machine: {_HOW_TO_START}") from None
    except ValueError:
        raise ConfigError(
            f"the address is {address!r}, but must be auto, local or HOST:PORT"
        ) from None
    try:
        socket.create_connection((host.strip("[]"), int(port)), _ANSWER_SECONDS).close()
    except OSError as error:
        raise DeviceError(
            f"no Ray cluster answers at {found} ({error.strerror or error}): {_HOW_TO_START}"
        ) from None
    return found


def connect(address: str | None = None, **settings: Any) -> Any:
    """Gives the module `ray`, connected. A connection that is there already is kept.

    The address is by default RAY_ADDRESS, or else "auto". Only "local" starts a cluster.
    `settings` are ray.init's.
    """
    global _is_ours  # noqa: PLW0603
    ray = _import_ray()
    if ray.is_initialized():
        return ray
    if address in (None, "auto"):
        address = os.environ.get("RAY_ADDRESS") or "auto"
    defaults: dict[str, Any] = {"logging_level": logging.ERROR, "log_to_driver": False}
    if address == "local":
        defaults["include_dashboard"] = False
    else:
        address = _find(str(address), settings.get("_temp_dir"))
    try:
        with _keeping_sigterm(), warnings.catch_warnings(action="ignore", category=FutureWarning):
            ray.init(address=address, **(defaults | settings))
    except (ValueError, TypeError) as error:
        raise ConfigError(f"Ray refuses the settings: {error}") from None
    except (OSError, RuntimeError) as error:
        reason = " ".join(str(error).split()) or (
            "this machine is not one of its nodes; join it with "
            f"`ray start --address={address} --num-cpus=0`"
        )
        raise DeviceError(f"cannot use the Ray cluster at {address}: {reason}") from None
    # Ray would print a page on stdout about each lost node or actor, which lope says in a line.
    worker: Any = importlib.import_module("ray._private.worker")
    worker._worker_logs_enabled = bool(settings.get("log_to_driver"))
    _is_ours = True
    return ray


def disconnect() -> None:
    """Ends every actor, and a cluster that `connect` started."""
    global _is_ours  # noqa: PLW0603
    if _is_ours:
        _is_ours = False
        _import_ray().shutdown()


def nodes() -> list[Node]:
    """Those that are alive, with all that each has, in use or not."""
    return [
        Node(
            node["NodeID"],
            node["NodeManagerHostname"],
            node["Resources"].get("CPU", 0.0),
            node["Resources"].get("GPU", 0.0),
        )
        for node in connect().nodes()
        if node["Alive"]
    ]


def reason_of(error: BaseException) -> str:
    """One line, where Ray gives a page."""
    cause = getattr(error, "cause", None) or error
    text = " ".join(str(cause).split())
    return text.rpartition("The actor is dead because ")[2][:400] or type(cause).__name__


def _amounts(cpus: float, gpus: float) -> str:
    cards = f"{gpus:g} GPU{'s' * (gpus > 1)}" if gpus else "no GPU"
    return f"{cpus:g} core{'s' * (cpus != 1)} and {cards}"


def require_room(asker: str, cpus: float, gpus: float, among: Sequence[Node]) -> None:
    """Refuses a request that no node could meet even if it were idle. `asker` is "each trial"."""
    if any(node.cpus >= cpus and node.gpus >= gpus for node in among):
        return
    kinds = collections.Counter((node.gpus, node.cpus) for node in among)
    have = ", ".join(
        f"{count} node{'s' * (count > 1)} with {_amounts(cores, cards)}"
        for (cards, cores), count in sorted(kinds.items(), reverse=True)[:6]
    )
    raise DeviceError(
        f"{asker} asks for {_amounts(cpus, gpus)}, which no node of the Ray cluster has: it has "
        f"{have or 'no node'}{', and others' * (len(kinds) > 6)}; ask for less, or set "
        "wait_for_nodes if an autoscaler will add one"
    )
