"""The user's objects, on their way to a worker. They go down its socket, and are never stored."""

import dataclasses
import functools
import os
import pickle
import sys
from collections.abc import Iterator, Mapping
from typing import Any

from lope._objects import Objects, Packed, Registry, is_name
from lope.errors import ConfigError

# An object's pickle, or why it has none.
_Pickles = dict[str, bytes | str]


@dataclasses.dataclass
class Parcel:
    named: _Pickles
    envs: _Pickles
    models: _Pickles
    path: list[str]
    argv: list[str]
    reuse_actors: bool


def _texts(value: Any) -> Iterator[str]:
    """All that a trial may be given. The functions that draw values stay in this process."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, list):
        for item in value:
            yield from _texts(item)
    elif isinstance(value, dict) and list(value) != ["sample_from"]:
        yield from _texts(list(value.values()))


def _pickle_each(objects: Mapping[str, Any], used: set[str]) -> _Pickles:
    """One that is registered but not named can still be asked for, by a trainable's own code."""
    if not objects:
        return {}
    from lope import _pickling

    pickles: _Pickles = {}
    for name in objects:
        try:
            pickles[name] = _pickling.dumps(objects[name])
        except Exception as error:
            pickles[name] = refusal = (
                f"{name} cannot be sent to the trials' processes: {error}. It holds or refers to "
                "something that cannot be pickled, such as an open file or a lock: make that "
                "inside the trial instead"
            )
            if name in used:
                raise ConfigError(refusal) from None
    return pickles


def _gymnasium_specs(env: Any) -> dict[str, Any]:
    """Those that the script may have registered itself, of which a new process knows nothing."""
    registry = getattr(sys.modules.get("gymnasium"), "registry", {})
    names = set(_texts(env))
    return {
        name: spec
        for spec in registry.values()
        for name in names & {spec.id, spec.id.removesuffix(f"-v{spec.version}")}
        if not str(spec.entry_point).startswith("gymnasium.")
    }


def pack(objects: Objects, document: dict[str, Any], *, reuse_actors: bool) -> bytes:
    scheduler = dict(document.get("scheduler", {}))
    explore = scheduler.pop("custom_explore_fn", None)  # it stays here, but must be known
    if explore is not None and not callable(objects.decode(explore)):
        raise ConfigError("scheduler.custom_explore_fn is for a function that lope.tune is given")
    used = set(_texts(document | {"search": None, "scheduler": scheduler}))
    named = {name: objects.decode(name) for name in sorted(used) if is_name(name)}
    if "trainable" in document:
        from lope._tuning import trainables

        trainables.find(document["trainable"], objects)
    parcel = Parcel(
        _pickle_each(named, used),
        _pickle_each({**_gymnasium_specs(document.get("env")), **objects.envs}, used),
        _pickle_each(objects.models, used),
        [os.path.abspath(entry) for entry in sys.path],
        sys.argv,
        reuse_actors,
    )
    return pickle.dumps(parcel)


def _load(pickled: bytes | str) -> Any:
    if isinstance(pickled, str):
        raise ConfigError(pickled)
    return pickle.loads(pickled)


def registry_of(pickles: _Pickles) -> Registry:
    return Registry({name: Packed(functools.partial(_load, one)) for name, one in pickles.items()})
