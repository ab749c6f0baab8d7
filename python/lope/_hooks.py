"""From what config.callbacks names to the functions to call."""

import dataclasses
import inspect
import pkgutil
from collections.abc import Callable, Mapping
from typing import Any

from lope._objects import Objects, search_working_folder
from lope.callbacks import RLlibCallback
from lope.errors import ConfigError

Function = Callable[..., object]

CALLED = frozenset(name for name in vars(RLlibCallback) if name.startswith("on_"))
IN_RUNNERS = frozenset(name for name in CALLED if "episode" in name or "environment" in name)


@dataclasses.dataclass(frozen=True)
class CallbackSet:
    """Classes, or anything else that makes an instance, and then plain functions by hook."""

    makers: tuple[Any, ...]
    functions: dict[str, tuple[Function, ...]]

    @staticmethod
    def of(value: Any) -> "CallbackSet":
        if isinstance(value, CallbackSet):
            return value
        if isinstance(value, Mapping):
            return CallbackSet((), {name: _as_tuple(each) for name, each in value.items()})
        return CallbackSet(_as_tuple(value), {})

    def simplest(self) -> Any:
        """A lone class stands for itself, so that it has its own name in stored settings."""
        self.check()
        if any(self.functions.values()) or len(self.makers) > 1:
            return self
        return self.makers[0] if self.makers else None

    def check(self) -> None:
        for maker in self.makers:
            if not callable(maker) and not isinstance(maker, str):
                raise ConfigError(
                    f"callbacks is {maker!r}, but must be a subclass of RLlibCallback: "
                    "the class itself, since each runner makes its own instance"
                )
        for name, functions in self.functions.items():
            if not name.startswith("on_") or not all(map(callable, functions)):
                raise ConfigError(
                    f"callbacks: {name} must be a hook, such as on_episode_end, with a function"
                )


def _as_tuple(value: Any) -> tuple[Any, ...]:
    if value is None:
        return ()
    return tuple(value) if isinstance(value, list | tuple) else (value,)


def _import(name: str) -> Any:
    if ":" not in name:
        raise ConfigError(f"config.callbacks is {name}, but must be a class or module:Class")
    search_working_folder()
    try:
        return pkgutil.resolve_name(name)
    except (ImportError, AttributeError, ValueError) as error:
        raise ConfigError(f"config.callbacks is {name}, which cannot be loaded: {error}") from error


def _declared(function: Function) -> frozenset[str] | None:
    """None if it takes any keyword."""
    parameters = inspect.signature(function).parameters
    if any(each.kind is each.VAR_KEYWORD for each in parameters.values()):
        return None
    return frozenset(parameters)


class Hooks:
    """New instances of the callbacks, and each hook that they override."""

    def __init__(self, objects: Objects, options: Mapping[str, Any]) -> None:
        value = objects.decode(options["callbacks"])
        # A stored name can spell out a tuple, and nobody was asked to trust the modules in that.
        if type(value) is tuple and any(isinstance(each, str) for each in value):
            raise ConfigError(f"config.callbacks is {value}, but must be a class or module:Class")
        given = CallbackSet.of(value)
        given.check()
        self._functions: dict[str, list[tuple[Function, frozenset[str] | None]]] = {}
        self.instances = [
            (_import(maker) if isinstance(maker, str) else maker)() for maker in given.makers
        ]
        for instance in self.instances:
            for name in dir(instance):
                method = getattr(instance, name) if name.startswith("on_") else None
                inherited = vars(RLlibCallback).get(name)
                if callable(method) and getattr(method, "__func__", method) is not inherited:
                    self._add(name, method)
        for name, functions in given.functions.items():
            for function in functions:
                self._add(name, function)
        self.names = frozenset(self._functions)

    def _add(self, name: str, function: Function) -> None:
        self._functions.setdefault(name, []).append((function, _declared(function)))

    def call(self, name: str, /, **arguments: Any) -> None:
        for function, declared in self._functions.get(name, ()):
            if declared is None:
                function(**arguments)
            else:
                function(**{key: value for key, value in arguments.items() if key in declared})
