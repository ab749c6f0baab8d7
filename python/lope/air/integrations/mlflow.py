"""Logging an experiment to MLflow."""

import os
import re
import time
from collections.abc import Iterator, Mapping
from typing import Any, TypeVar

from lope._checkpoints import PathLike
from lope.air.integrations._courier import Config, Ending, News, Note, Report, iteration_of
from lope.air.integrations._tracker import (
    Tracker,
    experiment_of,
    numbers_in,
    require_package,
    run_name,
)
from lope.errors import ConfigError
from lope.tune._frames import flatten

__all__ = ["MLflowLoggerCallback"]

Item = TypeVar("Item")

# MLflow's limits.
_METRICS_A_CALL, _TEXTS_A_CALL = 1000, 100
_LONGEST_KEY, _LONGEST_VALUE = 250, 6000

_STATUSES = {"finished": "FINISHED", "failed": "FAILED", "interrupted": "KILLED"}
_ITERATION = "training_iteration"


def _key(path: str) -> str:
    """MLflow takes only names that are safe as relative paths."""
    parts = re.sub(r"[^/\w.\- :]", "_", path)[:_LONGEST_KEY].split("/")
    return "/".join(re.sub(r"^\.|^$", "_", part) for part in parts)[:_LONGEST_KEY]


def _batches(items: list[Item], size: int) -> Iterator[list[Item]]:
    return (items[first : first + size] for first in range(0, len(items), size))


class _Run:
    def __init__(self, logger: "MLflowLoggerCallback", news: News, note: Note) -> None:
        self._logger, self._folder = logger, news.folder
        self._client, self._entities = logger._client, logger._mlflow.entities
        run = self._find(note.run) if note.run else None
        if run is None:
            name = run_name(news.folder)
            tags = {
                "trial_name": name,
                "trial_id": os.path.basename(news.folder),
                "experiment_name": experiment_of(news.folder),
            }
            tags |= {key: str(value) for key, value in logger.tags.items()}
            run = self._client.create_run(logger._experiment_id, tags=tags, run_name=name)
        else:
            self._client.update_run(note.run, status="RUNNING")
        self.id: str = run.info.run_id
        self.iteration = int(run.data.metrics.get(_ITERATION, 0))
        self._parameters: dict[str, str] = dict(run.data.params)
        self._tags: dict[str, str] = dict(run.data.tags)
        self._config: Config = {}

    def _find(self, run_id: str) -> Any:
        try:
            run = self._client.get_run(run_id)
        except self._logger._mlflow.exceptions.MlflowException as error:
            if error.error_code not in ("RESOURCE_DOES_NOT_EXIST", "INVALID_PARAMETER_VALUE"):
                raise
            return None
        return run if run.info.lifecycle_stage == "active" else None

    def configure(self, config: Config) -> None:
        if config != self._config and not self._logger.log_params_on_trial_end:
            self._log_config(config)
        self._config = config

    def _log_config(self, config: Config) -> None:
        """A parameter can never change, so a later value goes to a tag."""
        texts = {_key(key): str(value)[:_LONGEST_VALUE] for key, value in flatten(config).items()}
        fresh = [(key, text) for key, text in texts.items() if key not in self._parameters]
        for batch in _batches(fresh, _TEXTS_A_CALL):
            self._client.log_batch(self.id, params=[self._entities.Param(*each) for each in batch])
            self._parameters.update(batch)
        for key, text in texts.items():
            tag = _key(f"config/{key}")
            if text != self._tags.get(tag, self._parameters[key]):
                self._client.set_tag(self.id, tag, text)
                self._tags[tag] = text

    def log(self, reports: list[Report]) -> None:
        now, metrics = int(time.time() * 1000), []
        for row, _ in reports:
            numbers = {_key(key): value for key, value in numbers_in(row).items()}
            numbers[_ITERATION] = numbers.pop(_ITERATION)  # last, so that it vouches for the rest
            for key, value in numbers.items():
                metrics.append(self._entities.Metric(key, float(value), now, iteration_of(row)))
        for batch in _batches(metrics, _METRICS_A_CALL):
            self._client.log_batch(self.id, metrics=batch, synchronous=True)
            self.iteration = batch[-1].step - (batch[-1].key != _ITERATION)

    def end(self, ending: Ending) -> None:
        try:
            if ending != "interrupted":
                self._log_config(self._config)
                if self._logger.save_artifact:
                    self._client.log_artifacts(self.id, self._folder)
        finally:
            self._client.set_terminated(self.id, _STATUSES[ending])


class MLflowLoggerCallback(Tracker):
    """Makes an MLflow run of each trial. See docs/watching.md."""

    _service = "MLflow"

    def __init__(
        self,
        tracking_uri: PathLike | None = None,
        registry_uri: str | None = None,
        experiment_name: str | None = None,
        tags: Mapping[str, Any] | None = None,
        save_artifact: bool = False,
        *,
        tracking_token: str | None = None,
        log_params_on_trial_end: bool = False,
    ) -> None:
        self.tracking_uri, self.registry_uri = tracking_uri, registry_uri
        self.experiment_name, self.tags = experiment_name, dict(tags or {})
        self.tracking_token = tracking_token
        self.save_artifact = save_artifact
        self.log_params_on_trial_end = log_params_on_trial_end

    def _connect(self) -> str:
        self._mlflow = require_package("mlflow")
        for key in self.tags:
            if not isinstance(key, str) or key != _key(key):
                raise ConfigError(f"MLflow does not allow {key!r} as the name of a tag")
        if self.tracking_token:  # the only way in which MLflow takes one
            os.environ["MLFLOW_TRACKING_TOKEN"] = self.tracking_token
        uri = os.fspath(self.tracking_uri or self._mlflow.get_tracking_uri())
        self._client = self._mlflow.MlflowClient(uri, self.registry_uri)
        self._experiment_id = self._find_experiment()
        return f"{uri} {self._experiment_id}"

    def _find_experiment(self) -> str:
        name = self.experiment_name
        if name is None and (number := os.environ.get("MLFLOW_EXPERIMENT_ID")):
            name = self._client.get_experiment(number).name
        name = name or os.environ.get("MLFLOW_EXPERIMENT_NAME") or "Default"
        found = self._client.get_experiment_by_name(name)
        if found is None:
            return str(self._client.create_experiment(name))
        if found.lifecycle_stage != "active":
            raise ConfigError(f"MLflow's experiment {name} is deleted: restore it, or name another")
        return str(found.experiment_id)

    def _open_run(self, news: News, note: Note) -> _Run:
        return _Run(self, news, note)
