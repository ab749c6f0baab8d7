"""An algorithm's settings as a dict that knows the library's option table."""

import contextlib
import copy
import dataclasses
import functools
import math
from collections.abc import Mapping
from typing import Any, Self

import numpy as np

from lope import _native
from lope._hooks import CallbackSet
from lope._host import Host
from lope._objects import Objects
from lope.algorithms._policies import names_to_train, plain_policies
from lope.errors import ConfigError

_TABLE = _native.option_table()
_ANY_ENV = "CartPole-v1"  # for checking settings before they name one

# What these may be depends on other settings, so they are checked only with those.
_CHECKED_LATER = {"model.dim", "no_done_at_end"}

_PREVAILING = ("_schedule", "_to_train", "prioritized_replay")  # the ends of keys that are set last

# Names that only RLlib's Python has. The table holds all that a file may use.
_PYTHON_NAMES = {
    "model_config": "model",
    "model_config_dict": "model",
    "framework_str": "framework",
    "optimization_config": "optimization",
}


@dataclasses.dataclass(frozen=True)
class Option:
    path: str  # dotted, from the top of a config dict
    default: Any
    takes_none: bool
    is_derived: bool
    is_mapping: bool


@functools.cache
def _options(run: str) -> dict[str, Option]:
    """By each of their spellings."""
    options: dict[str, Option] = {}
    for entry in _TABLE[run]:
        facts = dict(entry)
        spellings = [facts.pop("path"), *facts.pop("aliases")]
        paths = [path.removeprefix("config.") for path in spellings if path.startswith("config.")]
        if paths:
            options |= dict.fromkeys(paths, Option(paths[0], **facts))
    return options


@functools.cache
def _sections(run: str) -> set[str]:
    return {path.rpartition(".")[0] for path in _options(run)} - {""}


def _nested(path: str, value: Any) -> dict[str, Any]:
    key, _, rest = path.partition(".")
    return {key: _nested(rest, value) if rest else value}


def _at(tree: Mapping[str, Any], path: str) -> Any:
    return functools.reduce(lambda section, key: section[key], path.split("."), tree)


def _copied(value: Any) -> Any:
    """Only containers are copied, so the user's objects keep their identity."""
    if type(value) is dict:
        return {key: _copied(item) for key, item in value.items()}
    return [_copied(item) for item in value] if type(value) is list else value


def is_search_space(value: object) -> bool:
    is_grid = isinstance(value, dict) and "grid_search" in value
    return is_grid or type(value).__module__.startswith("lope.tune")


def fill_in(run: str, config: Mapping[str, Any]) -> dict[str, Any]:
    """Checks a config, given as JSON, and gives it with every default."""
    document = {"run": run, "config": {**config, "env": config.get("env") or _ANY_ENV}}
    filled: dict[str, Any] = _native.fill_in(Host(), f"{run}Config", document)["config"]
    return filled


class Settings(dict[str, Any]):
    """Holds what was given, under its current name. Reading any other option gives its default.

    Defaults are not stored, because some follow from other settings.
    """

    def __init__(self, run: str, section: str = "", defaults: str = "lope") -> None:
        super().__init__()
        self.run = run
        self._defaults = defaults  # the whole config's, which a section cannot look up
        self._prefix = f"{section}." if section else ""

    @classmethod
    def unchecked(cls, run: str, config: Mapping[str, Any], section: str = "") -> Self:
        """From a config that has the current names, and whose values need not be legal."""
        settings = cls(run, section)
        for key, value in config.items():
            path = settings._prefix + key
            is_section = path in _sections(run) and isinstance(value, Mapping)
            dict.__setitem__(
                settings, key, cls.unchecked(run, value, path) if is_section else value
            )
        return settings

    def _take_defaults(self, defaults: str) -> None:
        self._defaults = defaults
        for value in self.values():
            if isinstance(value, Settings):
                value._take_defaults(defaults)

    def _locate(self, key: str) -> tuple[str, Option | None]:
        """The current path of `key`, from this section."""
        if not isinstance(key, str):
            raise ConfigError(f"{self.run}Config: the key {key!r} must be a string")
        path = self._prefix + key
        path = _PYTHON_NAMES.get(path, path)
        option = _options(self.run).get(path)
        # An older section's key may belong outside it now. The library moves that one.
        if option and option.path.startswith(self._prefix):
            path = option.path
        return path.removeprefix(self._prefix), option

    def __missing__(self, key: str) -> Any:
        path, option = self._locate(key)
        if path != key:
            return _at(self, path)
        if self._prefix + key in _sections(self.run):
            return super().setdefault(key, Settings(self.run, self._prefix + key, self._defaults))
        if option is None:
            raise KeyError(key)
        if option.is_mapping:  # the caller may go on to fill it
            return super().setdefault(key, {})
        if option.is_derived or self._defaults != "lope":
            section = self._prefix.removesuffix(".")
            causes = _nested(section, self._causes()) if section else self._causes()
            for given in (causes, {}):  # those given so far may not go together
                with contextlib.suppress(ConfigError, KeyError):
                    filled = fill_in(self.run, given | {"defaults": self._defaults})
                    return _at(filled, option.path)
        return copy.deepcopy(option.default)

    def _causes(self) -> dict[str, Any]:
        """The settings that a default may follow from."""
        causes: dict[str, Any] = {}
        for key, value in self.items():
            if isinstance(value, Settings):
                causes[key] = value._causes()
            elif isinstance(value, int | float | np.integer):
                causes[key] = Objects().encode(value)
            elif key == "custom_model" and value is not None:
                causes[key] = "any"
        return causes

    def get(self, key: str, default: Any = None) -> Any:
        try:
            return self[key]
        except KeyError:
            return default

    def __setitem__(self, key: str, value: Any) -> None:
        path, option = self._locate(key)
        if option and option.path == "callbacks" and not is_search_space(value):
            value = CallbackSet.of(value).simplest()
        if option and option.path == "policies" and not is_search_space(value):
            value = plain_policies(value, self._spell)
        if option and option.path == "policies_to_train" and not is_search_space(value):
            value = names_to_train(value, dict.get(self, "policies"))
        if option and option.takes_none and isinstance(value, float) and value == math.inf:
            value = None
        if option and value is None and not option.takes_none:
            if path == key:  # `lr_schedule=None` must leave lr alone
                self.pop(path, None)
        elif option and "." in path:
            section, _, rest = path.partition(".")
            self[section][rest] = value
        elif self._prefix + path in _sections(self.run) and isinstance(value, Mapping | None):
            self._merge(path, value or {})
        else:
            self._check(self._prefix + key if option else self._prefix + path, option, value)
            super().__setitem__(path, _copied(value))
        if option and option.path == "defaults":
            self._take_defaults(str(value or "lope").lower())

    def _spell(self, overrides: Mapping[str, Any]) -> dict[str, Any]:
        spelled = Settings(self.run)
        spelled.update(overrides)
        return {key: dict(at) if isinstance(at, Settings) else at for key, at in spelled.items()}

    def _merge(self, section: str, values: Mapping[str, Any]) -> None:
        if is_search_space(values):
            super().__setitem__(section, values)
            return
        if not isinstance(self[section], Settings):  # a search space
            del self[section]
        self[section].update(values)

    def _check(self, path: str, option: Option | None, value: Any) -> None:
        """A Python object may be a search space, so it waits until the settings are used."""
        if path in _CHECKED_LATER:
            return
        objects = Objects()
        encoded = objects.encode(value)
        is_known = option is not None or path in _sections(self.run)
        if is_known and any(not isinstance(item, float) for item in objects.named.values()):
            return
        if not _native.option_allows(self.run, f"config.{path}", encoded):
            fill_in(self.run, _nested(path, encoded))

    def update(self, values: Any = (), /, **more: Any) -> None:
        """Sections such as `model` are merged. A schedule wins over a constant beside it."""
        given = dict(values, **more)
        for key in sorted(given, key=lambda key: str(key).endswith(_PREVAILING)):
            self[key] = given[key]

    def copy(self) -> Self:
        twin = type(self)(self.run, self._prefix.removesuffix("."), self._defaults)
        for key, value in self.items():
            kept = value.copy() if isinstance(value, Settings) else _copied(value)
            dict.__setitem__(twin, key, kept)
        return twin

    def __reduce__(self) -> tuple[Any, ...]:
        return (
            type(self),
            (self.run, self._prefix.removesuffix("."), self._defaults),
            None,
            None,
            iter(self.items()),
        )
