"""Search spaces. The library draws the trials' values; `sample` is for the user's own code."""

import dataclasses
import inspect
import math
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

from lope.errors import ConfigError

__all__ = [
    "Categorical",
    "Domain",
    "Function",
    "choice",
    "grid_search",
    "lograndint",
    "loguniform",
    "qlograndint",
    "qloguniform",
    "qrandint",
    "qrandn",
    "quniform",
    "randint",
    "randn",
    "repeat",
    "sample_from",
    "uniform",
]

Seed = int | np.random.Generator | np.random.RandomState | None


class Domain:
    """A search space."""

    def _form(self) -> dict[str, Any]:
        """As an experiment file has it. Its parts may be other spaces, or any object."""
        raise NotImplementedError

    def _draw(self, random: np.random.Generator, config: Any) -> Any:
        raise NotImplementedError

    def sample(self, config: Any = None, size: int = 1, random_state: Seed = None) -> Any:
        """One value, or a list of `size`. NumPy's global generator is the default source."""
        if random_state is None or isinstance(random_state, np.random.RandomState):
            random_state = int((random_state or np.random).randint(2**31))
        random = np.random.default_rng(random_state)
        values = [self._draw(random, config) for _ in range(size)]
        return values[0] if size == 1 else values


def _drawn(value: Any, random: np.random.Generator, config: Any) -> Any:
    if isinstance(value, Domain):
        return value._draw(random, config)
    if type(value) is dict:
        if list(value) == ["grid_search"]:
            return Categorical(value["grid_search"])._draw(random, config)
        return {key: _drawn(item, random, config) for key, item in value.items()}
    if type(value) in (list, tuple):
        return type(value)(_drawn(item, random, config) for item in value)
    return value


def _multiple(count: int, step: float) -> float:
    """An int if the step is whole, and else without the product's noise."""
    return count * int(step) if step == int(step) else float(f"{count * step:.15g}")


@dataclasses.dataclass(frozen=True)
class Range(Domain):
    """The numbers from `lower` to `upper`, or only the multiples of `step` among them."""

    lower: float
    upper: float
    step: float | None = None
    is_logarithmic: bool = False

    def __post_init__(self) -> None:
        if not -math.inf < self.lower <= self.upper < math.inf:
            raise ConfigError(f"a search space from {self.lower} to {self.upper} holds no value")
        if self.is_logarithmic and self.lower <= 0:
            raise ConfigError(f"a logarithmic space must start above 0, and not at {self.lower}")
        if self.step is not None and not (self.step > 0 and self._counts(self.step)):
            raise ConfigError(f"no multiple of {self.step} lies from {self.lower} to {self.upper}")

    def _counts(self, step: float) -> range:
        first, last = (float(f"{end / step:.15g}") for end in (self.lower, self.upper))
        return range(math.ceil(first), math.floor(last) + 1)

    def _form(self) -> dict[str, Any]:
        if self.lower == self.upper:
            return {"choice": [self.lower]}
        keyword = "loguniform" if self.is_logarithmic else "uniform"
        if self.step is None:
            return {keyword: [self.lower, self.upper]}
        if self.step == 1 and not self.is_logarithmic:
            return {"randint": [self._counts(1).start, self._counts(1).stop]}
        return {f"q{keyword}": [self.lower, self.upper, self.step]}

    def _between(self, low: float, high: float, random: np.random.Generator) -> float:
        unit = random.random()
        return (
            low * math.pow(high / low, unit) if self.is_logarithmic else low + unit * (high - low)
        )

    def _draw(self, random: np.random.Generator, config: Any) -> float:
        if self.step is None:
            return self._between(self.lower, self.upper, random)
        counts = self._counts(self.step)
        count = math.floor(self._between(counts.start, counts.stop, random))
        return _multiple(min(count, counts[-1]), self.step)


@dataclasses.dataclass(frozen=True)
class Normal(Domain):
    mean: float
    sd: float
    step: float | None = None

    def __post_init__(self) -> None:
        if not self.sd > 0 or (self.step is not None and not self.step > 0):
            raise ConfigError(f"the deviation and the step of {self} must be above 0")

    def _form(self) -> dict[str, Any]:
        if self.step is None:
            return {"randn": [self.mean, self.sd]}
        return {"qrandn": [self.mean, self.sd, self.step]}

    def _draw(self, random: np.random.Generator, config: Any) -> float:
        value = random.normal(self.mean, self.sd)
        return value if self.step is None else _multiple(round(value / self.step), self.step)


@dataclasses.dataclass(frozen=True)
class Categorical(Domain):
    categories: list[Any]

    def __post_init__(self) -> None:
        if not self.categories:
            raise ConfigError("choice takes one value or more")

    def _form(self) -> dict[str, Any]:
        return {"choice": self.categories}

    def _draw(self, random: np.random.Generator, config: Any) -> Any:
        return _drawn(self.categories[int(random.integers(len(self.categories)))], random, config)


@dataclasses.dataclass(frozen=True)
class Repeat(Domain):
    count: Any
    of: Any

    def _form(self) -> dict[str, Any]:
        return {"repeat": {"count": self.count, "of": self.of}}

    def _draw(self, random: np.random.Generator, config: Any) -> list[Any]:
        return [_drawn(self.of, random, config) for _ in range(_drawn(self.count, random, config))]


@dataclasses.dataclass(frozen=True)
class Function(Domain):
    func: Callable[..., Any]

    def _form(self) -> dict[str, Any]:
        return {"sample_from": self.func}

    def _draw(self, random: np.random.Generator, config: Any) -> Any:
        return self.func(config) if inspect.signature(self.func).parameters else self.func()


def grid_search(values: Iterable[Any]) -> dict[str, list[Any]]:
    """Each value in turn."""
    return {"grid_search": list(values)}


def choice(categories: Iterable[Any]) -> Categorical:
    """One of the values, which may be any objects, or hold spaces of their own."""
    return Categorical(list(categories))


def uniform(lower: float, upper: float) -> Range:
    return Range(lower, upper)


def quniform(lower: float, upper: float, q: float) -> Range:
    """A multiple of `q`, with both ends included. It is an int if `q` is whole."""
    return Range(lower, upper, q)


def loguniform(lower: float, upper: float, base: float = 10) -> Range:
    """Every `base` gives the same distribution."""
    return Range(lower, upper, is_logarithmic=True)


def qloguniform(lower: float, upper: float, q: float, base: float = 10) -> Range:
    return Range(lower, upper, q, is_logarithmic=True)


def randint(lower: int, upper: int) -> Range:
    """`upper` is excluded."""
    return qrandint(lower, upper)


def lograndint(lower: int, upper: int, base: float = 10) -> Range:
    """`upper` is excluded."""
    return qlograndint(lower, upper, 1)


def qrandint(lower: int, upper: int, q: int = 1) -> Range:
    """`upper` is included, unless `q` is 1."""
    if q != 1:
        return Range(lower, upper, q)
    if upper <= lower:
        raise ConfigError(f"no integer is at least {lower} and below {upper}")
    return Range(lower, upper - 1, 1)


def qlograndint(lower: int, upper: int, q: int, base: float = 10) -> Range:
    """`upper` is included, unless `q` is 1."""
    return dataclasses.replace(qrandint(lower, upper, q), is_logarithmic=True)


def randn(mean: float = 0.0, sd: float = 1.0) -> Normal:
    return Normal(mean, sd)


def qrandn(mean: float, sd: float, q: float) -> Normal:
    return Normal(mean, sd, q)


def repeat(count: int | Domain | Mapping[str, Any], of: Any) -> Repeat:
    """A list of `count` values, each drawn from `of` on its own. `count` may be a space."""
    return Repeat(count, of)


def sample_from(func: Callable[..., Any]) -> Function:
    """Whatever `func` returns. It is given the trial's config so far, if it takes an argument."""
    return Function(func)
