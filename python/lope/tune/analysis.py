"""An experiment's results, as tune.run gives them."""

import os
from typing import TYPE_CHECKING, Any

from lope._checkpoints import PathLike, local_path
from lope._objects import Objects, recall
from lope._tuning import driver
from lope.errors import ConfigError
from lope.tune import _frames
from lope.tune._ranking import Goal, Ranking
from lope.tune.checkpoint import Checkpoint
from lope.tune.experiment import Trial

if TYPE_CHECKING:
    from pandas import DataFrame

__all__ = ["ExperimentAnalysis"]


class ExperimentAnalysis:
    """Reads the folder of any experiment, running or not. It runs no code that the folder names."""

    def __init__(
        self,
        experiment_checkpoint_path: PathLike,
        *,
        default_metric: str | None = None,
        default_mode: str | None = None,
        _objects: Objects | None = None,
    ) -> None:
        overview = driver.overview(local_path(experiment_checkpoint_path))
        self.experiment_path: str = overview["dir"]
        run, objects = overview.get("run"), _objects or recall(self.experiment_path)
        drawn = (
            record
            for record in overview["trials"]
            if record["status"] != "pending" or record["config"] is not None
        )
        self.trials = [Trial(record, run, objects) for record in drawn]
        self.default_metric: str | None = default_metric or overview["metric"]
        # The stored mode belongs to the stored metric. With none, "max" is only a default.
        is_stored = overview["mode"] == "min" or (overview["metric"] and not default_metric)
        self.default_mode: str | None = default_mode or (overview["mode"] if is_stored else None)

    @property
    def _goal(self) -> Goal:
        return Goal(self.default_metric, self.default_mode)

    def _trial(self, trial: Trial | PathLike | None) -> Trial:
        """Older scripts give a trial's folder."""
        if isinstance(trial, Trial):
            return trial
        for known in self.trials:
            if trial is not None and os.path.realpath(trial) == os.path.realpath(known.path):
                return known
        raise ConfigError(f"{trial!r} is no trial of {self.experiment_path}")

    def get_best_trial(
        self,
        metric: str | None = None,
        mode: str | None = None,
        scope: str = "last",
        filter_nan_and_inf: bool = True,
    ) -> Trial | None:
        """None if no trial has a score.

        `scope` is "last", "all" (each trial's best), "avg", "last-5-avg" or "last-10-avg".
        """
        if len(self.trials) == 1:
            if metric:
                Ranking(metric).best_trial(self.trials, scope)  # refuses an unknown name
            return self.trials[0]
        return self._goal.amended(metric, mode).best_trial(self.trials, scope)

    def _required_best(
        self, metric: str | None = None, mode: str | None = None, scope: str = "last"
    ) -> Trial:
        if best := self.get_best_trial(metric, mode, scope):
            return best
        failed = [trial for trial in self.trials if trial.status == Trial.ERROR]
        raise RuntimeError(
            f"no trial has a finite {metric or self.default_metric}, so none is the best; "
            f"{len(failed)} of {len(self.trials)} failed"
        ) from (driver.trial_error(failed[0]._record) if failed else None)

    def get_best_config(
        self, metric: str | None = None, mode: str | None = None, scope: str = "last"
    ) -> dict[str, Any] | None:
        best = self.get_best_trial(metric, mode, scope)
        return best.config if best else None

    def get_best_logdir(
        self, metric: str | None = None, mode: str | None = None, scope: str = "last"
    ) -> str | None:
        best = self.get_best_trial(metric, mode, scope)
        return best.path if best else None

    def get_trial_checkpoints_paths(
        self, trial: Trial | PathLike, metric: str | None = None
    ) -> list[tuple[str, float]]:
        """The path of each checkpoint that the trial has kept, oldest first, with its `metric`."""
        ranking = Ranking(metric or self.default_metric or "training_iteration")
        kept = self._trial(trial)._checkpoints()
        pairs = [(checkpoint.path, ranking.value(row)) for checkpoint, row in kept]
        ranking.check()
        return pairs

    def get_best_checkpoint(
        self, trial: Trial | PathLike, metric: str | None = None, mode: str | None = None
    ) -> Checkpoint | None:
        return self._goal.amended(metric, mode).best_checkpoint(self._trial(trial))

    def get_last_checkpoint(
        self,
        trial: Trial | PathLike | None = None,
        metric: str = "training_iteration",
        mode: str = "max",
    ) -> Checkpoint | None:
        """Of `trial`, or else of the trial that is best by `metric`."""
        chosen = self._trial(trial) if trial else self.get_best_trial(metric, mode)
        return chosen.checkpoint if chosen else None

    @property
    def best_trial(self) -> Trial:
        return self._required_best()

    @property
    def best_config(self) -> dict[str, Any]:
        return self.best_trial.config

    @property
    def best_logdir(self) -> str:
        return self.best_trial.path

    @property
    def best_checkpoint(self) -> Checkpoint | None:
        return self.get_best_checkpoint(self.best_trial)

    @property
    def best_result(self) -> dict[str, Any]:
        return self.best_trial.last_result

    @property
    def results(self) -> dict[str, dict[str, Any]]:
        """Each trial's last result, by its id."""
        return {trial.trial_id: trial.last_result for trial in self.trials}

    def get_all_configs(self, prefix: bool = False) -> dict[str, dict[str, Any]]:
        """By each trial's folder. With `prefix` they are flat, with keys such as "config/lr"."""
        return {
            trial.path: _frames.flatten(trial.config, "config/") if prefix else trial.config
            for trial in self.trials
        }

    def dataframe(self, metric: str | None = None, mode: str | None = None) -> "DataFrame":
        """A row for each trial that has reported: its last, or its best by `metric` and `mode`."""
        rows = [trial._record["last"] for trial in self.trials]
        if metric or mode:
            ranking = self._goal.amended(metric, mode)
            rows = [ranking.best_row(trial) for trial in self.trials]
            ranking.check()
        return _frames.frame(
            trial._shown(row) | {"logdir": trial.path}
            for trial, row in zip(self.trials, rows, strict=True)
            if row
        )

    @property
    def results_df(self) -> "DataFrame":
        """Each trial's last result, indexed by its id."""
        table = self.dataframe()
        return table if table.empty else table.set_index("trial_id")

    @property
    def best_result_df(self) -> "DataFrame":
        return _frames.frame([self.best_result]).set_index("trial_id")

    @property
    def best_dataframe(self) -> "DataFrame":
        return self.best_trial._history()

    @property
    def trial_dataframes(self) -> dict[str, "DataFrame"]:
        """Each trial's rows, by its id."""
        return {trial.trial_id: trial._history() for trial in self.trials}
