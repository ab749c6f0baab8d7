"""Picking the best trial, row or checkpoint by any metric, once an experiment has run."""

import dataclasses
import math
from collections.abc import Iterable, Iterator, Sequence
from typing import TypeVar

from lope import _native
from lope._tuning.driver import Row
from lope.errors import ConfigError
from lope.tune.checkpoint import Checkpoint
from lope.tune.experiment import Trial

Item = TypeVar("Item")

# How many of the latest values each scope averages. None is all of them.
_WINDOWS = {"last": 1, "last-5-avg": 5, "last-10-avg": 10, "avg": None}


@dataclasses.dataclass(frozen=True)
class Goal:
    """A metric and its direction. An experiment may have neither."""

    metric: str | None = None
    mode: str | None = None

    def amended(self, metric: str | None, mode: str | None) -> "Ranking":
        metric, mode = metric or self.metric, mode or self.mode
        if metric is None or mode is None:
            raise ConfigError(
                'say what is best, here or for the whole experiment: metric="loss", mode="min"'
            )
        if mode not in ("max", "min"):
            raise ConfigError(f'mode is {mode!r}, but must be "max" or "min"')
        return Ranking(metric, 1 if mode == "max" else -1)


class Ranking:
    """Serves one question. If no row that it is shown has the metric, the name is a mistake."""

    def __init__(self, metric: str, sign: int = 1) -> None:
        self.metric = metric
        self._sign = sign
        self._is_known = False
        self._complaint: str | None = None

    def _values(self, rows: Iterable[Row]) -> Iterator[float]:
        """From the rows that have the metric."""
        for row in rows:
            try:
                value = _native.metric_value(row, self.metric)
            except LookupError as error:
                self._complaint = str(error)
            else:
                self._is_known = True
                yield value

    def value(self, row: Row) -> float:
        return next(self._values([row]), math.nan)

    def check(self) -> None:
        if self._complaint and not self._is_known:
            raise ConfigError(self._complaint)

    def _best(self, scored: Iterable[tuple[float, Item]]) -> Item | None:
        """NaN is never the best. Of equals, the first is."""
        known = [pair for pair in scored if not math.isnan(pair[0])]
        return max(known, key=lambda pair: self._sign * pair[0])[1] if known else None

    def best_row(self, trial: Trial) -> Row | None:
        return self._best((self.value(row), row) for row in trial._rows)

    def best_checkpoint(self, trial: Trial) -> Checkpoint | None:
        """The later of equals, as retention has it."""
        kept = reversed(trial._checkpoints())
        best = self._best((self.value(row), checkpoint) for checkpoint, row in kept)
        if best is None:  # the metric may have been reported only between checkpoints
            self.best_row(trial)
        self.check()
        return best

    def _score(self, trial: Trial, scope: str) -> float:
        if scope == "all":
            return self.value(row) if (row := self.best_row(trial)) else math.nan
        if scope == "last" and trial._record["last"]:
            for value in self._values([trial._record["last"]]):
                return value
        values = list(self._values(trial._rows))
        window = values[-(_WINDOWS[scope] or len(values)) :]
        numbers = [value for value in window if not math.isnan(value)]
        return sum(numbers) / len(numbers) if numbers else math.nan

    def best_trial(self, trials: Sequence[Trial], scope: str) -> Trial | None:
        """A failed trial is the best only if no other has a score."""
        if scope != "all" and scope not in _WINDOWS:
            raise ConfigError(f"scope is {scope!r}, but must be all, {', '.join(_WINDOWS)}")
        scored = [(self._score(trial, scope), trial) for trial in trials]
        self.check()
        sound = [pair for pair in scored if pair[1].status != Trial.ERROR]
        return self._best(sound) or self._best(scored)
