"""Showing a result. Every trial has its JSON, CSV and TensorBoard logs without being asked."""

import json
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from lope.tune.callback import Callback

JsonLoggerCallback = CSVLoggerCallback = TBXLoggerCallback = Callback


def _shown(value: Any) -> str:
    if isinstance(value, str):
        return value if value.isprintable() else json.dumps(value)
    return json.dumps(value) if isinstance(value, bool) else str(value)


def _lines(section: Mapping[Any, Any], indent: str) -> Iterator[str]:
    for key in sorted(section, key=str):
        value = section[key]
        if isinstance(value, Mapping) and value:
            yield f"{indent}{_shown(key)}:\n"
            yield from _lines(value, indent + "  ")
        elif value is not None:
            yield f"{indent}{_shown(key)}: {_shown(value)}\n"


def pretty_print(result: Mapping[str, Any], exclude: Iterable[str] | None = None) -> str:
    """A line for each value, sorted and indented. The config is left out."""
    hidden = {"config", "hist_stats", *(exclude or ())}
    return "".join(_lines({key: result[key] for key in result.keys() - hidden}, ""))
