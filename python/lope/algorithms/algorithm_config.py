"""RLlib's config builder. The library's option table decides what each setting may be."""

from __future__ import annotations

from collections.abc import ItemsView, KeysView, Mapping, ValuesView
from typing import TYPE_CHECKING, Any, ClassVar, Self

from lope._hooks import CallbackSet
from lope._objects import Objects
from lope.algorithms._settings import Settings, fill_in, is_search_space
from lope.errors import ConfigError

if TYPE_CHECKING:
    from lope.algorithms.algorithm import Algorithm

_NOT_GIVEN: Any = object()


def _holds_search_space(value: object) -> bool:
    if is_search_space(value):
        return True
    members = value.values() if isinstance(value, dict) else value
    return isinstance(members, ValuesView | list | tuple) and any(map(_holds_search_space, members))


class AlgorithmConfig:
    """Each builder takes settings by keyword, checks them at once, and returns the config.

    A setting is read and written as an attribute or an item too, under any of its spellings.
    """

    algo_class: ClassVar[type[Algorithm]]  # set by the algorithm that names this class
    _settings: Settings
    _is_frozen: bool

    def __init__(self, algo_class: type[Algorithm] | None = None) -> None:
        if algo_class is not None:
            vars(self)["algo_class"] = algo_class
        if not hasattr(self, "algo_class"):
            raise ConfigError("use an algorithm's own config class, such as PPOConfig")
        vars(self).update(_settings=Settings(self.algo_class.run_name), _is_frozen=False)

    def update_from_dict(self, config_dict: Mapping[str, Any]) -> Self:
        if self._is_frozen:
            raise AttributeError(
                "this config is frozen, since changing it would not change its algorithm; "
                "build another from config.copy()"
            )
        self._settings.copy().update(config_dict)  # so that a mistake changes nothing
        self._settings.update(config_dict)
        return self

    def _set(self, **settings: Any) -> Self:
        return self.update_from_dict(settings)

    def _set_with(self, key: str, value: Any, settings: dict[str, Any]) -> Self:
        return self.update_from_dict(settings if value is _NOT_GIVEN else {key: value, **settings})

    # RLlib sorts its settings among these. Here each takes any of them.
    api_stack = checkpointing = debugging = env_runners = evaluation = experimental = _set
    exploration = fault_tolerance = learners = multi_agent = offline_data = _set
    python_environment = reporting = resources = rl_module = rollouts = training = _set

    def environment(self, env: Any = _NOT_GIVEN, **settings: Any) -> Self:
        """`env` is an id, a registered name, a class, a factory, or the path of a C plugin."""
        if isinstance(given := settings.get("env_config"), dict):
            earlier = self._settings["env_config"]
            if not is_search_space(earlier) and not is_search_space(given):
                settings["env_config"] = {**(earlier or {}), **given}
        return self._set_with("env", env, settings)

    def framework(self, framework: str | None = _NOT_GIVEN, **settings: Any) -> Self:
        return self._set_with("framework", framework, settings)

    def callbacks(self, callbacks_class: Any = _NOT_GIVEN, **functions: Any) -> Self:
        """A subclass of RLlibCallback or a list of them, and functions for hooks by keyword."""
        earlier = CallbackSet.of(self._settings["callbacks"])
        makers = earlier if callbacks_class is _NOT_GIVEN else CallbackSet.of(callbacks_class)
        hooks = earlier.functions | makers.functions | CallbackSet.of(functions).functions
        return self._set(callbacks=CallbackSet(makers.makers, hooks))

    @classmethod
    def from_dict(cls, config_dict: Mapping[str, Any]) -> Self:
        return cls().update_from_dict(config_dict)

    @classmethod
    def overrides(cls, **settings: Any) -> dict[str, Any]:
        """For `evaluation_config`."""
        return settings

    def to_dict(self) -> dict[str, Any]:
        """The settings that were given. Looking up any other option gives its default."""
        return self._settings.copy()

    def copy(self, copy_frozen: bool | None = None) -> Self:
        twin = object.__new__(type(self))
        vars(twin).update(vars(self), _settings=self._settings.copy(), _is_frozen=bool(copy_frozen))
        return twin

    def __copy__(self) -> Self:
        return self.copy(self._is_frozen)

    def freeze(self) -> None:
        vars(self)["_is_frozen"] = True

    def validate(self) -> None:
        """Checks the settings together, as building does."""
        fill_in(self._settings.run, self._encode(Objects()))

    def _encode(self, objects: Objects) -> dict[str, Any]:
        encoded: dict[str, Any] = objects.encode(self._settings)
        if _holds_search_space(self._settings):
            raise ConfigError(
                "the config holds a search space, but an algorithm trains one config: "
                "give it plain values, or pass it to lope.tune.Tuner as param_space"
            )
        return encoded

    def build_algo(
        self, env: Any = None, logger_creator: Any = None, use_copy: bool = True
    ) -> Algorithm:
        return self.algo_class(self, env, logger_creator)

    build = build_algo

    def __getattr__(self, name: str) -> Any:
        if not name.startswith("_") and name != "algo_class":
            value = self._settings.get(name, _NOT_GIVEN)
            if value is not _NOT_GIVEN:
                return value
        raise AttributeError(f"{type(self).__name__} has no setting {name}")

    def __setattr__(self, name: str, value: Any) -> None:
        self.update_from_dict({name: value})

    def __getitem__(self, key: str) -> Any:
        return self._settings[key]

    __setitem__ = __setattr__

    def __contains__(self, key: str) -> bool:
        return self._settings.get(key, _NOT_GIVEN) is not _NOT_GIVEN

    def get(self, key: str, default: Any = None) -> Any:
        return self._settings.get(key, default)

    def keys(self) -> KeysView[str]:
        return self._settings.keys()

    def values(self) -> ValuesView[Any]:
        return self._settings.values()

    def items(self) -> ItemsView[str, Any]:
        return self._settings.items()

    def __repr__(self) -> str:
        return f"{type(self).__name__}.from_dict({self._settings!r})"
