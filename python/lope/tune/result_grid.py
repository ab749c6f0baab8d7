"""An experiment's results, as Tuner.fit gives them."""

import functools
import os
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from lope._checkpoints import PathLike, local_path
from lope._results import with_aliases
from lope._tuning import driver
from lope.tune._ranking import Goal
from lope.tune.analysis import ExperimentAnalysis
from lope.tune.checkpoint import Checkpoint
from lope.tune.experiment import Trial

if TYPE_CHECKING:
    from pandas import DataFrame

__all__ = ["Result", "ResultGrid"]


class Result:
    """One trial's outcome."""

    def __init__(self, trial: Trial, goal: Goal) -> None:
        self._trial = trial
        self._goal = goal
        self.path = trial.path

    @classmethod
    def from_path(cls, path: PathLike) -> "Result":
        """From a trial's folder."""
        folder = os.path.realpath(local_path(path))
        analysis = ExperimentAnalysis(os.path.dirname(folder))
        return cls(analysis._trial(folder), analysis._goal)

    @property
    def config(self) -> dict[str, Any]:
        return self._trial.config

    @functools.cached_property
    def metrics(self) -> dict[str, Any]:
        """Its last report, with its config under "config"."""
        return self._trial.last_result

    @functools.cached_property
    def checkpoint(self) -> Checkpoint | None:
        """The latest."""
        return self._trial.checkpoint

    @functools.cached_property
    def error(self) -> Exception | None:
        failed = self._trial.status == Trial.ERROR
        return driver.trial_error(self._trial._record) if failed else None

    @functools.cached_property
    def metrics_dataframe(self) -> "DataFrame":
        """A row for each report."""
        return self._trial._history()

    @property
    def best_checkpoints(self) -> list[tuple[Checkpoint, dict[str, Any]]]:
        """Each that was kept, oldest first, with the report that it belongs to."""
        return [(checkpoint, with_aliases(row)) for checkpoint, row in self._trial._checkpoints()]

    def get_best_checkpoint(
        self, metric: str | None = None, mode: str | None = None
    ) -> Checkpoint | None:
        """None if no checkpoint has a finite `metric`."""
        return self._goal.amended(metric, mode).best_checkpoint(self._trial)

    def __repr__(self) -> str:
        parts = f"metrics={self._trial._record['last']}, path={self.path!r}"
        error = f", error={self._trial._record['error']!r}" if self.error else ""
        return f"Result({parts}, checkpoint={self.checkpoint!r}{error})"


class ResultGrid:
    """A Result for each trial, in their order."""

    def __init__(self, experiment_analysis: ExperimentAnalysis) -> None:
        self._analysis = experiment_analysis
        self.experiment_path = experiment_analysis.experiment_path
        goal = experiment_analysis._goal
        self._results = [Result(trial, goal) for trial in experiment_analysis.trials]

    def get_best_result(
        self,
        metric: str | None = None,
        mode: str | None = None,
        scope: str = "last",
        filter_nan_and_inf: bool = True,
    ) -> Result:
        """`scope` is "last", "all" (each trial's best), "avg", "last-5-avg" or "last-10-avg"."""
        best = self._analysis._required_best(metric, mode, scope)
        return self._results[self._analysis.trials.index(best)]

    def get_dataframe(
        self, filter_metric: str | None = None, filter_mode: str | None = None
    ) -> "DataFrame":
        """A row for each trial that has reported: its last, or its best by the filter."""
        return self._analysis.dataframe(filter_metric, filter_mode)

    @property
    def errors(self) -> list[Exception]:
        return [result.error for result in self if result.error]

    @property
    def num_errors(self) -> int:
        return sum(trial.status == Trial.ERROR for trial in self._analysis.trials)

    @property
    def num_terminated(self) -> int:
        return sum(trial.status == Trial.TERMINATED for trial in self._analysis.trials)

    def __len__(self) -> int:
        return len(self._results)

    def __getitem__(self, index: int) -> Result:
        return self._results[index]

    def __iter__(self) -> Iterator[Result]:
        return iter(self._results)

    def __repr__(self) -> str:
        return f"<ResultGrid of {len(self)} trials in {self.experiment_path!r}>"
