"""Calling sample_from's functions and custom_explore_fn, as a trial is drawn or mutated."""

import inspect
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from lope._host import Host
from lope._objects import Objects
from lope.algorithms._settings import Settings
from lope.errors import ConfigError
from lope.tune._spaces import SPACE_KEYWORDS
from lope.tune.search.sample import Domain

_UNDER_WAY = object()


def _is_computed(value: Any) -> bool:
    return isinstance(value, dict) and list(value) == ["sample_from"]


class _View(Mapping[str, Any]):
    """Part of a trial's settings, whose values are computed when they are first read."""

    def __init__(self, drawing: "_Drawing", fixed: Any, drawn: dict[str, Any]) -> None:
        self._drawing, self._drawn = drawing, drawn
        self._fixed = fixed if isinstance(fixed, dict) else {}

    def __iter__(self) -> Iterator[str]:
        return iter(self._fixed | self._drawn)

    def __len__(self) -> int:
        return len(self._fixed | self._drawn)

    def __getitem__(self, key: str) -> Any:
        value = self._drawn[key] if key in self._drawn else self._fixed[key]
        if isinstance(value, dict) and not _is_computed(value):
            is_branch = key in self._drawn and _is_branch(self._fixed.get(key))
            return _View(self._drawing, self._fixed.get(key) if is_branch else None, value)
        if key in self._drawn:
            value = self._drawing.settle(self._drawn, key)
        return self._drawing.objects.decode(value)

    def __getattr__(self, key: str) -> Any:
        if key in self._drawn or key in self._fixed:
            return self[key]
        if key == "config":  # Tune's older functions take a spec, and its newer the config
            return self
        raise AttributeError(f"the config has no key {key!r}")


class _Drawing:
    def __init__(self, objects: Objects, document: dict[str, Any], parameters: dict[str, Any]):
        self.objects = objects
        self._config = _View(self, document["config"], parameters.get("config", {}))

    def settle(self, container: Any, key: Any) -> Any:
        """Computes all that lies at container[key], in place."""
        value = container[key]
        if value is _UNDER_WAY:
            raise ConfigError(f"the sample_from of {key} depends on its own value")
        if _is_computed(value):
            container[key] = _UNDER_WAY
            container[key] = self._draw(value["sample_from"], key)
        elif isinstance(value, dict | list):
            for inner in list(value) if isinstance(value, dict) else range(len(value)):
                self.settle(value, inner)
        return container[key]

    def _draw(self, name: str, key: Any) -> Any:
        function = self.objects.decode(name)
        try:
            inspect.signature(function).bind()
        except TypeError:
            value = function(self._config)
        except ValueError:  # compiled code
            value = function()
        else:
            value = function()
        if isinstance(value, Domain):
            value = value.sample(self._config)
        return self.as_json(value, f"the sample_from of {key}")

    def as_json(self, value: Any, source: str) -> Any:
        """An object that the settings already hold has a name that a resume knows, too."""
        trying = Objects()
        trying.named = dict(self.objects.named)
        encoded = trying.encode(value.tolist() if isinstance(value, np.ndarray) else value)
        if len(trying.named) > len(self.objects.named):
            raise ConfigError(
                f"{source} gave {value!r}, but a trial's values are stored, so it "
                "must give finite numbers, text, lists or dicts; tune.choice takes any object"
            )
        return encoded


def _is_branch(fixed: Any) -> bool:
    """Whether it is a dict of settings, and not a space."""
    return isinstance(fixed, dict) and not (len(fixed) == 1 and fixed.keys() <= SPACE_KEYWORDS)


def _whole(fixed: dict[str, Any], drawn: dict[str, Any]) -> dict[str, Any]:
    return fixed | {
        key: _whole(fixed[key], value) if _is_branch(fixed.get(key)) else value
        for key, value in drawn.items()
    }


def _explore(drawing: _Drawing, document: dict[str, Any], drawn: dict[str, Any]) -> None:
    """Amends `drawn`, the tuned part of a config, by what custom_explore_fn does to the whole."""

    def config() -> Any:
        whole = drawing.objects.decode(_whole(document["config"], drawn))
        if "run" not in document:
            return whole
        return Settings.unchecked(document["run"], whole | {"defaults": document["defaults"]})

    def take(fixed: Any, tuned: dict[str, Any], before: Any, after: Any, prefix: str) -> None:
        for key, value in after.items():
            earlier = before.get(key)
            if value is earlier or repr(value) == repr(earlier):
                continue
            if key not in tuned:
                raise ConfigError(
                    f"custom_explore_fn changed {prefix}{key}, which is the same in every trial: "
                    "list it in hyperparam_mutations, or give it a search space"
                )
            if _is_branch(fixed.get(key)) and isinstance(value, Mapping):
                take(fixed[key], tuned[key], earlier, value, f"{prefix}{key}.")
            else:
                tuned[key] = drawing.as_json(value, "custom_explore_fn")

    amended = drawing.objects.decode(document["scheduler"]["custom_explore_fn"])(config())
    if not isinstance(amended, Mapping):
        raise ConfigError(f"custom_explore_fn must return the config, but gave {amended!r:.80}")
    take(document["config"], drawn, config(), amended, "")


def compute(
    host: Host, document: dict[str, Any], parameters: dict[str, Any], explores: bool
) -> dict[str, Any]:
    drawing = _Drawing(host.objects, document, parameters)
    drawing.settle([parameters], 0)
    if explores:
        _explore(drawing, document, parameters["config"])
    return parameters
