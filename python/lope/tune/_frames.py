"""Rows as pandas tables. pandas is imported only when one is asked for."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pandas import DataFrame


def flatten(section: Mapping[Any, Any], prefix: str = "") -> dict[str, Any]:
    """Every value, by its `/` path."""
    flat: dict[str, Any] = {}
    for key, value in section.items():
        if isinstance(value, dict):
            flat |= flatten(value, f"{prefix}{key}/")
        else:
            flat[f"{prefix}{key}"] = value
    return flat


def frame(rows: Iterable[Mapping[str, Any]]) -> "DataFrame":
    try:
        import pandas
    except ImportError as error:
        raise ImportError("a dataframe needs pandas: pip install pandas") from error
    return pandas.DataFrame([flatten(row) for row in rows])
