"""One of lope's objects in a Ray actor, on a node whose lope may be missing or another version."""

import functools
from typing import Any

from lope import _native
from lope._ray import connection
from lope.errors import ConfigError


@functools.cache
def _shell() -> Any:
    """A class that is made in a function travels whole, so a node needs no lope to load it."""

    class LopeActor:
        def open(self, version: str, module: str, name: str, *arguments: Any) -> str | None:
            import importlib
            import socket
            import sys

            try:
                found = getattr(importlib.import_module("lope"), "__version__", None)
                lack = f"has lope {found}" if found else "has no lope"
                kind = getattr(importlib.import_module(module), name) if found == version else None
            except ImportError as error:
                kind, lack = None, f"cannot import lope ({error})"
            if kind is None:
                return (
                    f"the Ray node {socket.gethostname()} {lack}, and this is lope {version}: "
                    f"install that version for {sys.executable} on every node"
                )
            self.held = kind(*arguments)
            return None

        def call(self, method: str, *arguments: Any) -> Any:
            return getattr(self.held, method)(*arguments)

    return connection.connect().remote(LopeActor)


def start(kind: type, *arguments: Any, **options: Any) -> tuple[Any, Any]:
    """Begins to make `kind(*arguments)` in a new actor, with Ray's `options` such as num_cpus.

    Gives the actor, and a reference for `require_opened`. After that,
    `actor.call.remote("method", *arguments)` calls the object. It ends when this process does.
    """
    actor = _shell().options(**options).remote()
    return actor, actor.open.remote(_native.VERSION, kind.__module__, kind.__name__, *arguments)


def require_opened(opening: Any) -> None:
    """Waits for the actor. Raises ConfigError for the node's lope, and else what ray.get does."""
    if problem := connection.connect().get(opening):
        raise ConfigError(problem)
