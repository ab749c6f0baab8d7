"""Running a user's function as a worker's trials.

It has a thread of its own, and takes turns with the worker's: it waits inside each report until
that row is logged and its checkpoint copied.
"""

import contextlib
import inspect
import os
import queue
import shutil
import threading
from collections.abc import Callable
from typing import Any

from lope._tuning import reports
from lope._tuning.trainables import SAVES_WHEN_IT_CHOOSES, Step
from lope.agents._session import old_arguments
from lope.errors import ConfigError
from lope.tune import session

_LOOK_INTERVAL_S = 0.05  # how soon an interrupt is noticed


class _TrialEnded(BaseException):
    """Unwinds a function whose trial has been stopped or paused."""


class _Call:
    """One call of the function."""

    def __init__(self, trial: session.Trial) -> None:
        self.trial = trial
        self.steps: queue.SimpleQueue[Step | BaseException] = queue.SimpleQueue()
        self.may_go_on: queue.SimpleQueue[bool] = queue.SimpleQueue()
        self.checkpoint = ""  # of the report that it waits in
        self._is_unwinding = False
        self._turn = threading.Lock()  # its own threads may report, too

    def run(self, function: Callable[..., Any], config: dict[str, Any]) -> None:
        try:
            self.steps.put(self._call(function, config))
        except _TrialEnded:
            self.steps.put(Step(has_ended=True))
        except BaseException as error:
            is_clean_exit = isinstance(error, SystemExit) and not error.code
            self.steps.put(Step(has_ended=True) if is_clean_exit else error)

    def _call(self, function: Callable[..., Any], config: dict[str, Any]) -> Step:
        returned = function(config, **old_arguments(function, self.trial.restore))
        if inspect.isgenerator(returned):
            with contextlib.closing(returned):
                for metrics in returned:
                    session.report(metrics)
        elif returned is not None:
            last = reports.as_json(self.trial.named(returned))
            return Step(last | {"done": True}, has_ended=True)
        return Step(has_ended=True)

    def report(self, metrics: dict[str, Any], checkpoint: str | None) -> None:
        if checkpoint is not None:
            self._check(checkpoint)
        step = Step(reports.as_json(metrics), has_checkpoint=checkpoint is not None)
        with self._turn:
            if self._is_unwinding:  # it has caught _TrialEnded, and would train on for ever
                self.steps.put(Step(has_ended=True))
                threading.Event().wait()
            self.checkpoint = checkpoint or ""
            self.steps.put(step)
            if not self.may_go_on.get():
                self._is_unwinding = True
                raise _TrialEnded

    def _check(self, checkpoint: str) -> None:
        if not os.path.isdir(checkpoint):
            raise ConfigError(f"the reported checkpoint must be a folder, and {checkpoint} is not")
        inside = os.path.join(os.path.realpath(checkpoint), "")
        if os.path.join(os.path.realpath(self.trial.context.get_trial_dir()), "").startswith(
            inside
        ):
            raise ConfigError(
                f"the reported checkpoint, {checkpoint}, holds the trial's own folder: "
                "save into a folder of its own, such as a tempfile.TemporaryDirectory"
            )


class FunctionRunner:
    _call: _Call

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        self._is_waiting = False  # inside a report

    def open(self, trial: session.Trial, config: dict[str, Any], row: dict[str, Any] | None) -> int:
        self._call = _Call(trial)
        trial.report = self._call.report
        session.current = trial
        threading.Thread(target=self._call.run, args=(self._function, config), daemon=True).start()
        return SAVES_WHEN_IT_CHOOSES

    def step(self) -> Step:
        if self._is_waiting:
            self._is_waiting = False
            self._call.may_go_on.put(True)
        try:
            step = self._call.steps.get(timeout=_LOOK_INTERVAL_S)
        except queue.Empty:
            return Step()
        if isinstance(step, BaseException):
            raise step
        self._is_waiting = step.report is not None and not step.has_ended
        return step

    def save(self, folder: str) -> None:
        shutil.copytree(self._call.checkpoint, folder, dirs_exist_ok=True)

    def close(self, *, is_sound: bool) -> None:
        """One that is in the middle of an iteration is left to end with the process."""
        end = None
        if self._is_waiting:
            self._is_waiting = False
            self._call.may_go_on.put(False)
            end = self._call.steps.get()
        if session.current:
            session.current.tidy()
        if isinstance(end, BaseException):
            raise end

    def dismiss(self) -> None:
        pass
