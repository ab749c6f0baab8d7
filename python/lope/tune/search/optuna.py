"""Optuna's samplers as searchers. This module imports Optuna."""

import contextlib
import math
import statistics
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from lope._tuning.searching import Dimension
from lope.errors import ConfigError

try:
    import optuna
    from optuna import distributions
except ModuleNotFoundError as error:
    raise ModuleNotFoundError("OptunaSearch needs Optuna: pip install optuna") from error

__all__ = ["OptunaSearch"]

_TAIL = 1e-9  # a normal is searched by its quantile, which stays this far from 0 and 1


class OptunaSearch:
    """Draws the spaces of `param_space` with `sampler`, which by default is Optuna's TPE.

    The first trials take their values from `points_to_evaluate`. `seed` is for the default sampler,
    and is by default the experiment's.
    """

    def __init__(
        self,
        space: None = None,
        metric: str | None = None,
        mode: str | None = None,
        points_to_evaluate: Sequence[Mapping[str, Any]] | None = None,
        sampler: optuna.samplers.BaseSampler | None = None,
        *,
        seed: int | None = None,
    ) -> None:
        if space is not None:
            raise ConfigError("OptunaSearch takes no space: put tune's spaces in param_space")
        if isinstance(metric, list | tuple):
            raise ConfigError(f"metric is {metric!r}, but an experiment has one metric")
        if not isinstance(sampler, optuna.samplers.BaseSampler | None):
            raise ConfigError(f"sampler must be an instance of an Optuna sampler: {sampler!r}")
        if sampler is not None and seed is not None:
            raise ConfigError("give the seed to the sampler itself, and none to OptunaSearch")
        self.metric, self.mode = metric, mode
        self._points = list(points_to_evaluate or ())
        self._sampler, self._seed = sampler, seed

    def _begin(self, dimensions: list[Dimension], seed: int) -> "_Study":
        seed = seed if self._seed is None else self._seed
        sampler = self._sampler or optuna.samplers.TPESampler(seed=seed % 2**32)
        return _Study(dimensions, sampler, self._points)


class _Parameter:
    """A dimension in Optuna's terms."""

    def __init__(self, dimension: Dimension, name: str) -> None:
        self.dimension, self.name = dimension, name
        self.choices = self._choices() if dimension.kind == "choice" else None
        self.distribution = self._distribution()

    def _choices(self) -> list[Any]:
        """The values themselves where Optuna can hold them, and else their indices."""
        options = self.dimension.options or []
        is_plain = all(isinstance(one, bool | int | float | str | None) for one in options)
        if options and is_plain and len(set(options)) == len(options):
            return options
        return list(range(int(self.dimension.high) + 1))

    def _distribution(self) -> distributions.BaseDistribution:
        kind, low, high, step = self.dimension[1:5]
        if self.choices:
            return distributions.CategoricalDistribution(self.choices)
        if kind == "normal":
            return distributions.FloatDistribution(_TAIL, 1 - _TAIL)
        if step > 0 and step.is_integer() and (kind != "log" or step == 1):
            return distributions.IntDistribution(int(low), int(high), kind == "log", int(step))
        if kind == "log":  # the library rounds to a step
            return distributions.FloatDistribution(low, high, log=True)
        return distributions.FloatDistribution(low, high, step=step or None)

    def suggest(self, trial: optuna.Trial) -> float:
        """As a coordinate."""
        asked = self.distribution
        if self.choices:
            return self.choices.index(trial.suggest_categorical(self.name, self.choices))
        if isinstance(asked, distributions.IntDistribution):
            return trial.suggest_int(
                self.name, asked.low, asked.high, step=asked.step, log=asked.log
            )
        assert isinstance(asked, distributions.FloatDistribution)
        value = trial.suggest_float(
            self.name, asked.low, asked.high, step=asked.step, log=asked.log
        )
        return self._normal().inv_cdf(value) if self.dimension.kind == "normal" else value

    def value_at(self, coordinate: float) -> Any:
        if self.choices:
            return self.choices[int(coordinate)]
        if self.dimension.kind == "normal":
            return min(max(self._normal().cdf(coordinate), _TAIL), 1 - _TAIL)
        return self.distribution.to_external_repr(coordinate)

    def coordinate_of(self, value: Any) -> float:
        """For a value that the user wrote."""
        one = self.dimension
        if one.options and value in one.options:
            return one.options.index(value)
        if not self.choices and isinstance(value, int | float) and one.low <= value <= one.high:
            return value
        raise ConfigError(f"points_to_evaluate has {self.name}: {value!r}, outside its space")

    def _normal(self) -> statistics.NormalDist:
        return statistics.NormalDist(self.dimension.mean, self.dimension.deviation)


@contextlib.contextmanager
def _quietly() -> Iterator[None]:
    before = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(max(before, optuna.logging.WARNING))
    try:
        yield
    finally:
        optuna.logging.set_verbosity(before)


class _Study:
    """The study maximises, since the library has already applied the mode."""

    def __init__(
        self,
        dimensions: list[Dimension],
        sampler: optuna.samplers.BaseSampler,
        points: list[Mapping[str, Any]],
    ) -> None:
        self._parameters: dict[int, _Parameter] = {}  # by place in a point
        self._by_name: dict[str, _Parameter] = {}
        for place, dimension in enumerate(dimensions):
            name = dimension.name.removeprefix("config.").replace(".", "/")
            name += f"#{place}" if name in self._by_name else ""  # in another option of a choice
            if dimension.kind != "grid":
                self._parameters[place] = self._by_name[name] = _Parameter(dimension, name)
        self._first = [dict(self._given(point, "")) for point in points]
        with _quietly():
            self._study = optuna.create_study(sampler=sampler, direction="maximize")
        self._running: dict[str, list[optuna.Trial]] = {}  # by their points
        self._has_suggested = False

    def _given(self, point: Mapping[str, Any], prefix: str) -> Iterator[tuple[str, Any]]:
        for key, value in point.items():
            if parameter := self._by_name.get(prefix + key):
                yield parameter.name, parameter.value_at(parameter.coordinate_of(value))
            elif isinstance(value, Mapping):
                yield from self._given(value, f"{prefix}{key}/")
            else:
                raise ConfigError(
                    f"points_to_evaluate has {prefix}{key}, but the parameters that Optuna draws "
                    f"are: {', '.join(self._by_name) or 'none'}"
                )

    def suggest(self, number: int, point: list[float]) -> list[float]:
        if number > 0 and not self._has_suggested:  # resumed: its seed would repeat the draws
            self._study.sampler.reseed_rng()
        self._has_suggested = True
        if number < len(self._first):
            self._study.enqueue_trial(self._first[number])
        trial = self._study.ask()
        for place, parameter in self._parameters.items():
            is_active = parameter.dimension.is_active(point)
            point[place] = float(parameter.suggest(trial)) if is_active else math.nan
        self._running.setdefault(repr(point), []).append(trial)
        return point

    def observe(self, point: list[float], score: float) -> None:
        states = optuna.trial.TrialState
        value, state = (None, states.FAIL) if math.isnan(score) else (score, states.COMPLETE)
        if waiting := self._running.get(repr(point)):
            self._tell(waiting.pop(0), value, state)
            return
        active = {
            one: point[at] for at, one in self._parameters.items() if not math.isnan(point[at])
        }
        self._study.add_trial(
            optuna.trial.create_trial(
                params={one.name: one.value_at(at) for one, at in active.items()},
                distributions={one.name: one.distribution for one in active},
                value=value,
                state=state,
            )
        )

    def _tell(self, trial: optuna.Trial, value: float | None, state: Any) -> None:
        try:
            with _quietly():
                self._study.tell(trial, value, state)
        except RuntimeError as error:
            if "Study.stop" not in str(error):  # an exhaustive sampler has been everywhere
                raise
