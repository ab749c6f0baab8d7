"""Custom metrics: values that callbacks log, reduced to one for each result."""

import collections
import math
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

from lope.errors import ConfigError

__all__ = ["MetricsLogger"]

Key = str | tuple[str, ...]

_NOT_GIVEN: Any = object()
_REDUCERS: dict[str, Callable[[Any], Any]] = {
    "mean": lambda values: math.fsum(values) / len(values) if values else math.nan,
    "min": lambda values: min(values, default=math.nan),
    "max": lambda values: max(values, default=math.nan),
    "sum": sum,
    "lifetime_sum": sum,
    "ema": lambda values: values[-1] if values else math.nan,
    "item": lambda values: values[-1] if values else None,
    "item_series": list,
}


class Rule(NamedTuple):
    reduce: str
    window: int | None
    ema_coeff: float


Entry = tuple[tuple[str, ...], Any, Rule]


class _Series:
    def __init__(self, rule: Rule) -> None:
        self.rule = rule
        self.values: collections.deque[Any] = collections.deque(maxlen=rule.window)

    def add(self, value: Any) -> None:
        kind = self.rule.reduce
        if isinstance(value, float) and math.isnan(value) and not kind.startswith("item"):
            return
        if self.values and kind == "ema":
            self.values[-1] += self.rule.ema_coeff * (value - self.values[-1])
        elif self.values and kind == "lifetime_sum":
            self.values[-1] += value
        else:
            self.values.append(value)

    def peek(self) -> Any:
        return _REDUCERS[self.rule.reduce](self.values)

    def end_iteration(self) -> None:
        if self.rule.window is None and self.rule.reduce not in ("ema", "lifetime_sum"):
            self.values.clear()


def _path(key: Key) -> tuple[str, ...]:
    return tuple(map(str, key)) if isinstance(key, tuple) else (str(key),)


def _number(key: Key, value: Any) -> int | float:
    try:
        if not isinstance(value, str | bytes):
            return int(value) if isinstance(value, int) else float(value)
    except (TypeError, ValueError):
        pass
    raise ConfigError(
        f"the metric {key} was given a {type(value).__name__}, but must be one number "
        'unless it is logged with reduce="item"'
    )


class MetricsLogger:
    """A key's first value decides how all of its values are reduced."""

    def __init__(self, on_entry: Callable[[Entry], object] | None = None) -> None:
        self._series: dict[tuple[str, ...], _Series] = {}
        self._on_entry = on_entry

    def log_value(
        self,
        key: Key,
        value: Any,
        *,
        reduce: str | None = None,
        window: float | None = None,
        ema_coeff: float | None = None,
        clear_on_reduce: bool | None = None,
    ) -> None:
        """Covers the last `window` values, or with no window those of the iteration.

        `reduce` is "mean" with a window, and else "ema". NaN is passed over, but declares the key.
        """
        path = _path(key)
        if path in self._series:
            rule = self._series[path].rule
        else:
            rule = self._make_rule(key, reduce, window, ema_coeff, clear_on_reduce)
        entry = (path, value if rule.reduce.startswith("item") else _number(key, value), rule)
        self._replay([entry])
        if self._on_entry:
            self._on_entry(entry)

    @staticmethod
    def _make_rule(
        key: Key,
        reduce: str | None,
        window: float | None,
        ema_coeff: float | None,
        clears: bool | None,
    ) -> Rule:
        reduce = reduce or ("ema" if window is None and not clears else "mean")
        if reduce not in _REDUCERS:
            raise ConfigError(f"{key}: reduce is {reduce}, but must be {', '.join(_REDUCERS)}")
        if window is not None and not window >= 1:
            raise ConfigError(f"{key}: window is {window}, but must be at least 1")
        length = None if window is None or window == math.inf else int(window)
        if reduce == "sum" and clears is False and length is None:
            reduce = "lifetime_sum"
        return Rule(reduce, length, 0.01 if ema_coeff is None else ema_coeff)

    def log_dict(self, values: Mapping[str, Any], *, key: Key = (), **rule: Any) -> None:
        for name, value in values.items():
            path = (*_path(key), name)
            if isinstance(value, Mapping):
                self.log_dict(value, key=path, **rule)
            else:
                self.log_value(path, value, **rule)

    def _replay(self, entries: Iterable[Entry]) -> None:
        """Takes what another logger was given."""
        for path, value, rule in entries:
            if path not in self._series:
                for other in self._series:
                    if other[: len(path)] == path[: len(other)]:
                        raise ConfigError(f"the metrics {path} and {other} lie one in the other")
                self._series[path] = _Series(rule)
            self._series[path].add(value)

    def __contains__(self, key: Key) -> bool:
        return _path(key) in self._series

    def peek(self, key: Key, default: Any = _NOT_GIVEN) -> Any:
        """What `key` would be reported as now."""
        if key in self or default is _NOT_GIVEN:
            return self._series[_path(key)].peek()
        return default

    def reduce(self) -> dict[str, Any]:
        """Ends an iteration, and gives every metric, nested by the parts of its key."""
        reduced: dict[str, Any] = {}
        for (*sections, name), series in self._series.items():
            section = reduced
            for part in sections:
                section = section.setdefault(part, {})
            section[name] = series.peek()
            series.end_iteration()
        return reduced
