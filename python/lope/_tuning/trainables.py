"""Finding a user's trainable, and running a class of theirs as a worker's trials."""

import contextlib
import inspect
import pkgutil
from typing import Any, NamedTuple, Protocol

from lope._objects import Objects, is_name, search_working_folder
from lope._tuning import reports
from lope.agents._session import old_arguments
from lope.errors import ConfigError
from lope.tune import session
from lope.tune.trainable import Trainable

# By lope_saving.
SAVES_NEVER, SAVES_ON_REQUEST, SAVES_WHEN_IT_CHOOSES = range(3)


class Step(NamedTuple):
    """A lope_step."""

    report: dict[str, Any] | None = None
    has_checkpoint: bool = False
    has_ended: bool = False


class Runner(Protocol):
    """Runs one trainable's trials in turn, as lope_trial_source describes."""

    def open(
        self, trial: session.Trial, config: dict[str, Any], row: dict[str, Any] | None
    ) -> int: ...
    def step(self) -> Step: ...
    def save(self, folder: str) -> None: ...
    def close(self, *, is_sound: bool) -> None: ...
    def dismiss(self) -> None: ...


def _import(name: str) -> Any:
    module, colon, member = name.partition(":")
    if not colon or not all(part.isidentifier() for part in f"{module}.{member}".split(".")):
        raise ConfigError(f"trainable is {name!r}, but must be module:name")
    search_working_folder()
    try:
        imported = pkgutil.resolve_name(f"{module}:")
    except ModuleNotFoundError as error:
        if not f"{module}.".startswith(f"{error.name}."):
            raise  # one that the module itself imports
        raise ConfigError(f"trainable is {name!r}, but there is no module {module}") from None
    with contextlib.suppress(AttributeError):
        return pkgutil.resolve_name(name)
    raise ConfigError(f"trainable is {name!r}, but {imported.__name__} has no {member}")


def _overrides(kind: type, method: str) -> bool:
    return getattr(kind, method) is not getattr(Trainable, method)


def _check_class(kind: type, name: str) -> None:
    if not issubclass(kind, Trainable):
        raise ConfigError(f"the trainable {name} must derive from lope.tune.Trainable")
    if not _overrides(kind, "step") and not _overrides(kind, "train"):
        raise ConfigError(f"the trainable {name} must define step(self), which returns a dict")


def _check_function(function: Any, name: str) -> None:
    if not callable(function) or inspect.iscoroutinefunction(function):
        raise ConfigError(f"the trainable {name} must be a plain function or a Trainable class")
    try:
        signature = inspect.signature(function)
    except ValueError:  # compiled code
        return
    try:
        signature.bind({}, **old_arguments(function, None))
    except TypeError as error:
        raise ConfigError(
            f"the trainable {name} is called with its config alone, but takes {signature}: "
            f"{error}; tune.with_parameters passes other arguments"
        ) from None


def find(name: str, objects: Objects) -> Any:
    found = objects.decode(name) if is_name(name) else _import(name)
    (_check_class if isinstance(found, type) else _check_function)(found, name)
    return found


def runner_for(trainable: Any, *, reuses: bool) -> Runner:
    if isinstance(trainable, type):
        return _ClassRunner(trainable, reuses and _overrides(trainable, "reset_config"))
    from lope._tuning.functions import FunctionRunner

    return FunctionRunner(trainable)


class _ClassRunner:
    def __init__(self, kind: type[Trainable], reuses: bool) -> None:
        self._kind, self._reuses = kind, reuses
        self._instance: Trainable | None = None

    def open(self, trial: session.Trial, config: dict[str, Any], row: dict[str, Any] | None) -> int:
        """An instance is reused only where a checkpoint will replace all that it has learned."""
        if self._instance is not None and not (trial.restore and self._is_reset(trial, config)):
            self.dismiss()
        session.current = trial
        if self._instance is None:
            self._instance = self._kind(config)
        if trial.restore:
            self._instance.restore(trial.restore)
            self._instance._take_counts(row or {})  # a clone's clock stays its own
        return SAVES_ON_REQUEST if _overrides(self._kind, "save_checkpoint") else SAVES_NEVER

    def _is_reset(self, trial: session.Trial, config: dict[str, Any]) -> bool:
        assert self._instance is not None
        session.current = trial
        return self._instance.reset(config)

    def step(self) -> Step:
        assert self._instance is not None
        return Step(reports.as_json(self._instance.train()))

    def save(self, folder: str) -> None:
        assert self._instance is not None
        self._instance.save(folder)

    def close(self, *, is_sound: bool) -> None:
        if not (self._reuses and is_sound):
            self.dismiss()

    def dismiss(self) -> None:
        instance, self._instance = self._instance, None
        if instance is not None:
            instance.stop()
