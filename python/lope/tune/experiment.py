"""One trial, read from its folder."""

import functools
import json
import os
from typing import TYPE_CHECKING, Any

from lope._objects import Objects
from lope._results import with_aliases
from lope._tuning import driver
from lope.algorithms import Algorithm
from lope.errors import ConfigError
from lope.tune import _frames
from lope.tune.checkpoint import Checkpoint

if TYPE_CHECKING:
    from pandas import DataFrame

__all__ = ["Trial"]


def _decoded(value: Any, objects: Objects) -> Any:
    """An object that was not passed again stays a name, so results can be read without it."""
    if isinstance(value, dict):
        return {key: _decoded(item, objects) for key, item in value.items()}
    if isinstance(value, list):
        return [_decoded(item, objects) for item in value]
    try:
        return objects.decode(value)
    except ConfigError:
        return value


class Trial:
    PENDING, RUNNING, PAUSED = "PENDING", "RUNNING", "PAUSED"
    TERMINATED, ERROR = "TERMINATED", "ERROR"

    def __init__(self, record: dict[str, Any], run: str | None, objects: Objects) -> None:
        """`record` is as in `lope status --json`, and `run` is the algorithm, if any."""
        self._record = record
        self._run = run
        self._objects = objects
        self.trial_id: str = record["id"]
        self.path: str = record["dir"]
        self.local_path = self.logdir = self.path

    def __repr__(self) -> str:
        return self.trial_id

    @property
    def status(self) -> str:
        statuses = {
            "pending": self.PENDING,
            "running": self.RUNNING,
            "finished": self.TERMINATED,
            "stopped": self.TERMINATED,
            "failed": self.ERROR,
        }
        return statuses.get(self._record["status"], self.PAUSED)

    @functools.cached_property
    def config(self) -> dict[str, Any]:
        """As it is now: PBT may have changed it. An algorithm's has every default filled in."""
        config = self._record["config"] or (self._record.get("parameters") or {}).get("config", {})
        if self._run is None or not self._record["config"]:
            return dict(_decoded(config, self._objects))
        try:
            with open(os.path.join(self.path, "params.json"), "rb") as file:
                stored = json.load(file)
        except FileNotFoundError:  # it has not started
            stored = {}
        config = config | {key: stored[key] for key in ("env", "seed", "defaults") if key in stored}
        kind = Algorithm._by_name[self._run].config_class
        return kind.from_dict(_decoded(config, self._objects)).to_dict()

    @property
    def evaluated_params(self) -> dict[str, Any]:
        """Only the tuned values, by their `/` paths."""
        parameters = dict(self._record.get("parameters") or {})
        return _frames.flatten(_decoded(parameters.pop("config", {}) | parameters, self._objects))

    @property
    def last_result(self) -> dict[str, Any]:
        return self._shown(self._record["last"] or {})

    @property
    def checkpoint(self) -> Checkpoint | None:
        """The latest."""
        kept = driver.checkpoints(self.path)
        return Checkpoint(kept[-1][0]) if kept else None

    def _update(self, record: dict[str, Any]) -> None:
        if record["config"] != self._record["config"]:
            vars(self).pop("config", None)
        self._record = record

    def _shown(self, row: driver.Row) -> dict[str, Any]:
        return with_aliases(row) | {"config": self.config}

    @functools.cached_property
    def _rows(self) -> list[driver.Row]:
        return driver.rows(self.path) if self._record["last"] else []

    def _checkpoints(self) -> list[tuple[Checkpoint, driver.Row]]:
        """Those that were written at the end of an iteration, oldest first."""
        return [(Checkpoint(path), row) for path, row in driver.checkpoints(self.path) if row]

    def _history(self) -> "DataFrame":
        """It has no config columns, since PBT and resuming change a config between rows."""
        return _frames.frame(map(with_aliases, self._rows))
