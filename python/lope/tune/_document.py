"""From Tune's settings to an experiment, as docs/options.md describes it."""

import dataclasses
import datetime
import math
from collections.abc import Mapping
from typing import Any

from lope._objects import Objects
from lope.errors import ConfigError
from lope.tune import _spaces
from lope.tune._config import RunConfig, TuneConfig
from lope.tune._trainables import Subject
from lope.tune.schedulers.trial_scheduler import TrialScheduler
from lope.tune.search import BasicVariantGenerator, ConcurrencyLimiter, TPESearch

_MOST = 1_000_000  # of an experiment's trials, and of a trial's failures
_UNREACHED = 1e38  # an experiment holds no infinity
STOPPED_BY_CODE = {"training_iteration": 2**53}  # stored in place of a stop function
_SCHEDULER_NAMES = {"async_hyperband": "asha", "median_stopping_rule": "median"}


def _given(**settings: Any) -> dict[str, Any]:
    return {key: value for key, value in settings.items() if value is not None}


def _agreed(setting: str, *holders: Any) -> Any:
    """Tune takes the metric and the mode on any of several objects. lope has one of each."""
    found = [(getattr(holder, setting, None), type(holder).__name__) for holder in holders]
    found = [(value, owner) for value, owner in found if value is not None]
    for value, owner in found[1:]:
        if value != found[0][0]:
            raise ConfigError(
                f"{setting} is {found[0][0]!r} in {found[0][1]} and {value!r} in {owner}, "
                f"but an experiment has one {setting}"
            )
    return found[0][0] if found else None


def _scheduler(scheduler: Any, subject: Subject, objects: Objects) -> Any:
    if scheduler is None or isinstance(scheduler, str):
        return _SCHEDULER_NAMES.get(scheduler or "", scheduler)
    if not isinstance(scheduler, TrialScheduler):
        raise ConfigError(f"scheduler must be one of lope.tune.schedulers, but is {scheduler!r}")
    if overridden := [name for name in dir(scheduler) if name.startswith(("on_trial_", "choose_"))]:
        raise ConfigError(
            f"{type(scheduler).__name__}.{overridden[0]} would never be called, since the library "
            "does the scheduling; to end trials by your own rule, give RunConfig a stop function"
        )
    settings = dict(scheduler._settings)
    mutations = _spaces.as_spaces(settings.pop("hyperparam_mutations", None))
    encoded = objects.encode(settings)
    if mutations is not None:
        encoded["hyperparam_mutations"] = (
            _spaces.encode_members(mutations, objects, is_users=not subject.is_algorithm)
            if isinstance(mutations, dict)
            else objects.encode(mutations)
        )
    return encoded


def _search(searcher: Any, objects: Objects) -> Any:
    if searcher is None or isinstance(searcher, str):
        return searcher
    if isinstance(searcher, BasicVariantGenerator):
        return "random"
    if isinstance(searcher, TPESearch):
        return _given(
            type="tpe",
            n_startup_trials=searcher.n_startup_trials,
            n_ei_candidates=searcher.n_ei_candidates,
        )
    return {"type": "python", "searcher": objects.name(searcher)}


def _add_seed(document: dict[str, Any], seed: Any, subject: Subject) -> None:
    if subject.is_algorithm and document.get("config", {}).pop("seed", None) is not None:
        raise ConfigError(
            "both the searcher and the config have a seed, but an experiment has one: "
            "the config's seeds the search too"
        )
    document["seed"] = seed


def add_tuning(
    document: dict[str, Any], tuning: TuneConfig, subject: Subject, objects: Objects
) -> None:
    searcher, limits = tuning.search_alg, [tuning.max_concurrent_trials]
    while isinstance(searcher, ConcurrencyLimiter):
        limits.append(searcher.max_concurrent)
        searcher = searcher.searcher
    if isinstance(searcher, BasicVariantGenerator):
        limits.append(searcher.max_concurrent)
    if isinstance(searcher, BasicVariantGenerator | TPESearch) and searcher.seed is not None:
        _add_seed(document, objects.encode(searcher.seed), subject)
    samples, budget = tuning.num_samples, tuning.time_budget_s
    if samples == -1:
        samples = _MOST // max(_spaces.grid_size(document.get("config")), 1)
    document |= objects.encode(
        _given(
            metric=_agreed("metric", tuning, tuning.scheduler, searcher),
            mode=_agreed("mode", tuning, tuning.scheduler, searcher),
            num_samples=samples,
            max_concurrent_trials=min(filter(None, limits), default=None),
            time_budget_s=(
                budget.total_seconds() if isinstance(budget, datetime.timedelta) else budget or None
            ),
            scheduler=_scheduler(tuning.scheduler, subject, objects),
            search=_search(searcher, objects),
        )
    )


def add_running(document: dict[str, Any], running: RunConfig, objects: Objects) -> None:
    settings: dict[str, Any] = {}
    if isinstance(running.stop, Mapping):
        stops = running.stop.items()
        settings["stop"] = {
            key: _UNREACHED if at == math.inf else at
            for key, at in stops
            if key != "done"  # which always ends a trial
        }
    elif callable(running.stop):
        settings["stop"] = STOPPED_BY_CODE
    elif running.stop is not None:
        raise ConfigError(f"stop must be a dict, a function or a Stopper, but is {running.stop!r}")
    if running.checkpoint_config:
        settings["checkpoint"] = _given(**dataclasses.asdict(running.checkpoint_config))
    if (failures := running.failure_config) and failures.max_failures:
        if failures.fail_fast:
            raise ConfigError("fail_fast ends the experiment at once, so max_failures must be 0")
        settings["max_failures"] = _MOST if failures.max_failures == -1 else failures.max_failures
    document |= objects.encode(settings)
