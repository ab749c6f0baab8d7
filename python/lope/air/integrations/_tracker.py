"""What the callbacks for tracking services share."""

import hashlib
import importlib
import os
from collections.abc import Mapping
from typing import Any

from lope._tuning import driver
from lope.air.integrations._courier import (
    SECONDS_AFTER_INTERRUPTION,
    Courier,
    Ending,
    News,
    Note,
    Run,
    iteration_of,
)
from lope.errors import ConfigError
from lope.tune._frames import flatten
from lope.tune.callback import Callback
from lope.tune.experiment import Trial

_ENDINGS: dict[str, Ending] = {Trial.TERMINATED: "finished", Trial.ERROR: "failed"}


def require_package(name: str) -> Any:
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError as error:
        if error.name != name:
            raise
        raise ConfigError(f"this callback needs {name}: pip install 'lope[{name}]'") from None


def numbers_in(row: driver.Row) -> dict[str, float]:
    """By their `/` paths."""
    return {key: value for key, value in flatten(row).items() if type(value) in (int, float)}


def experiment_of(folder: str) -> str:
    return os.path.basename(os.path.dirname(folder))


def run_name(folder: str) -> str:
    return f"{experiment_of(folder)}_{os.path.basename(folder)}"


def _plain(value: Any) -> Any:
    """An object becomes its name, which unlike its repr is the same after a restore."""
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, str | int | float | None):
        return value
    return f"<python {getattr(value, '__name__', type(value).__name__)}>"


class Tracker(Callback):
    """Nothing that goes wrong after `setup` reaches the experiment."""

    _service: str
    _timeout: float = 1800  # seconds to wait for the service at the end

    def _connect(self) -> str:
        """Checks the settings, and gives a text that tells this destination from others."""
        raise NotImplementedError

    def _open_run(self, news: News, note: Note) -> Run:
        """On the courier's thread. It goes on with the note's run if it can."""
        raise NotImplementedError

    def setup(self, **info: Any) -> None:
        try:
            destination = self._connect()
        except ConfigError:
            raise
        except Exception as error:
            raise ConfigError(f"cannot log to {self._service}: {error}") from error
        digest = hashlib.sha256(f"{self._service} {destination}".encode()).hexdigest()
        self._courier = Courier(self._service, digest[:12], self._open_run)

    def _post(self, trial: Trial, ending: Ending | None = None, *, reported: bool = False) -> None:
        try:
            row, config = trial._record["last"], _plain(trial.config)
            config |= {"run": trial._run} if trial._run else {}
            reports = [(row, config)] if reported else []
            iteration = iteration_of(row) if row else 0
            self._courier.post(News(trial.path, config, config, iteration, ending, reports))
        except Exception as error:
            self._courier.warn(error)

    def on_trial_start(
        self, iteration: int, trials: list[Trial], trial: Trial, **info: Any
    ) -> None:
        self._post(trial)

    def on_trial_result(
        self, iteration: int, trials: list[Trial], trial: Trial, result: dict[str, Any], **info: Any
    ) -> None:
        self._post(trial, reported=True)

    def on_trial_complete(
        self, iteration: int, trials: list[Trial], trial: Trial, **info: Any
    ) -> None:
        self._post(trial, "finished")

    def on_trial_error(
        self, iteration: int, trials: list[Trial], trial: Trial, **info: Any
    ) -> None:
        self._post(trial, "failed")

    def _end(self, trials: list[Trial], seconds: float) -> None:
        for trial in trials:
            self._post(trial, _ENDINGS.get(trial.status, "interrupted"))
        self._courier.wait(seconds)

    def on_experiment_end(self, trials: list[Trial], **info: Any) -> None:
        self._end(trials, self._timeout)

    def _after_interruption(self, trials: list[Trial]) -> None:
        self._end(trials, min(self._timeout, SECONDS_AFTER_INTERRUPTION))
