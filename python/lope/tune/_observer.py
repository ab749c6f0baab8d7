"""Passing the library's news to the user's callbacks and stop function."""

import itertools
from typing import Any

from lope._objects import Objects
from lope._tuning import driver
from lope.errors import ConfigError
from lope.tune._config import RunConfig
from lope.tune.callback import Callback
from lope.tune.experiment import Trial
from lope.tune.stopper import Stopper

_METHODS = {
    "started": "on_trial_start",
    "result": "on_trial_result",
    "finished": "on_trial_complete",
    "stopped": "on_trial_complete",
    "failed": "on_trial_error",
}


class FirstFailure(Exception):
    """Ends an experiment under fail_fast."""


class Observer:
    def __init__(self, running: RunConfig, run: str | None, objects: Objects) -> None:
        self.callbacks = list(running.callbacks or ())
        for callback in self.callbacks:
            if not isinstance(callback, Callback):
                raise ConfigError(f"each callback must be a lope.tune.Callback: {callback!r}")
            unheard = {name for name in dir(callback) if name.startswith("on_")} - {*dir(Callback)}
            if unheard:
                raise ConfigError(f"lope never calls {type(callback).__name__}.{min(unheard)}")
        self.stop = running.stop if callable(running.stop) else None
        self.fail_fast = running.failure_config.fail_fast if running.failure_config else False
        self._run = run
        self._objects = objects
        self._trials: dict[str, Trial] = {}
        self._count = itertools.count()
        self._is_interrupted = False

    @property
    def is_needed(self) -> bool:
        return bool(self.callbacks or self.stop or self.fail_fast)

    def _trial(self, event: driver.Event) -> Trial:
        """Always the same object, since callbacks keep things by it."""
        record = {
            "id": event.trial_id,
            "status": "running" if event.kind in ("started", "result") else event.kind,
            "dir": event.dir,
            "config": event.config,
            "last": event.row,
            "error": event.error,
        }
        trial = self._trials.setdefault(event.trial_id, Trial(record, self._run, self._objects))
        if trial._record["last"] is None:  # its env and seed are stored only once it has begun
            vars(trial).pop("config", None)
        trial._update(record)
        return trial

    def __call__(self, event: driver.Event) -> driver.Answer:
        try:
            answer = self._pass_on(event)
        except FirstFailure:
            raise
        except Exception:
            self._interrupt()
            raise
        self._is_interrupted |= event.kind == "interrupted"
        if self._is_interrupted and all(t.status != t.RUNNING for t in self._trials.values()):
            self._interrupt()
        return answer

    def _interrupt(self) -> None:
        """No more events will come, and nor will on_experiment_end."""
        for callback in self.callbacks:
            callback._after_interruption(list(self._trials.values()))

    def _pass_on(self, event: driver.Event) -> driver.Answer:
        trial = self._trial(event)
        news: dict[str, Any] = {"result": trial.last_result} if event.kind == "result" else {}
        iteration = next(self._count)
        for callback in self.callbacks if event.kind in _METHODS else ():
            method = getattr(callback, _METHODS[event.kind])
            method(iteration=iteration, trials=list(self._trials.values()), trial=trial, **news)
        if event.kind == "failed" and self.fail_fast:
            raise FirstFailure
        if event.kind != "result" or self.stop is None:
            return None
        ends = self.stop(trial.trial_id, news["result"])
        if isinstance(self.stop, Stopper) and self.stop.stop_all():
            return "stop_all"
        return "stop" if ends else None
