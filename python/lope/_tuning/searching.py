"""What python/native/searchers.c calls.

A point has a number for each dimension: the value or an option's index, and NaN where the
dimension is inactive. A search's whole state is the points and scores that it is told.
"""

from typing import Any, NamedTuple, Protocol, runtime_checkable

from lope._host import Host
from lope._tuning.experiment_host import ExperimentHost
from lope.errors import ConfigError


class Dimension(NamedTuple):
    """A lope_dimension, and the options of a choice that lies in no list or other space."""

    name: str
    kind: str  # grid, choice, uniform, log or normal
    low: float
    high: float
    step: float
    parent: int
    parent_low: float
    parent_high: float
    mean: float
    deviation: float
    options: list[Any] | None

    def is_active(self, point: list[float]) -> bool:
        return self.parent < 0 or self.parent_low <= point[self.parent] <= self.parent_high


class Search(Protocol):
    def suggest(self, number: int, point: list[float]) -> list[float]:
        """`point` is a random one, whose grid coordinates must be kept."""

    def observe(self, point: list[float], score: float) -> None:
        """Higher is better, and NaN is a failure. The point may be from before a resume."""


@runtime_checkable
class Searcher(Protocol):
    def _begin(self, dimensions: list[Dimension], seed: int) -> Search: ...


def _options(host: Host, document: dict[str, Any], name: str, parent: int) -> Any:
    node: Any = document
    for key in name.split("."):
        node = node.get(key) if isinstance(node, dict) else None
    is_plain = parent < 0 and isinstance(node, dict) and "choice" in node
    return host.objects.decode(node["choice"]) if is_plain else None


def begin(host: Host, document: dict[str, Any], fields: list[Any]) -> None:
    searcher = host.objects.decode(document["search"]["searcher"])
    if not isinstance(searcher, Searcher) or not isinstance(host, ExperimentHost):
        raise ConfigError("search.type python is for an OptunaSearch that lope.tune is given")
    dimensions = [
        Dimension._make((*one, _options(host, document, one[0], one[5]))) for one in fields
    ]
    seed = document["seed"]
    host.search = searcher._begin(dimensions, seed if isinstance(seed, int) else 0)


def suggest(host: ExperimentHost, number: int, point: list[float]) -> list[float]:
    assert host.search
    return host.search.suggest(number, point)


def observe(host: ExperimentHost, point: list[float], score: float) -> None:
    assert host.search
    host.search.observe(point, score)
