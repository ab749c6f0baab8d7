"""Stops that a `stop` dict cannot express."""

import datetime
import time
from typing import Any


class Stopper:
    """Asked after each report, while the trial waits."""

    def __call__(self, trial_id: str, result: dict[str, Any]) -> bool:
        """Whether this trial should end."""
        return False

    def stop_all(self) -> bool:
        """Whether the whole experiment should end."""
        return False


class MaximumIterationStopper(Stopper):
    def __init__(self, max_iter: int) -> None:
        self._max_iter = max_iter

    def __call__(self, trial_id: str, result: dict[str, Any]) -> bool:
        return bool(result["training_iteration"] >= self._max_iter)


class TimeoutStopper(Stopper):
    """Ends the experiment so long after its first report."""

    def __init__(self, timeout: float | datetime.timedelta) -> None:
        self._timeout = timeout if isinstance(timeout, int | float) else timeout.total_seconds()
        self._start: float | None = None

    def stop_all(self) -> bool:
        if self._start is None:
            self._start = time.monotonic()
        return time.monotonic() - self._start >= self._timeout


class CombinedStopper(Stopper):
    """Stops when any of them does."""

    def __init__(self, *stoppers: Stopper) -> None:
        self._stoppers = stoppers

    def __call__(self, trial_id: str, result: dict[str, Any]) -> bool:
        answers = [
            stopper(trial_id, result) for stopper in self._stoppers
        ]  # each sees every report
        return any(answers)

    def stop_all(self) -> bool:
        return any(stopper.stop_all() for stopper in self._stoppers)
