"""The hooks that run beside the learner, and the gathering of custom metrics."""

from __future__ import annotations

import weakref
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from lope._hooks import CALLED, IN_RUNNERS, Hooks
from lope._results import with_aliases
from lope.errors import ConfigError
from lope.utils.metrics.metrics_logger import MetricsLogger

if TYPE_CHECKING:
    from lope._host import Host
    from lope._native import Trainer
    from lope.algorithms.algorithm import Algorithm

Result = dict[str, Any]


def _as_json(value: Any, path: str) -> Any:
    if isinstance(value, Mapping):
        return {str(key): _as_json(item, f"{path}/{key}") for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_as_json(item, path) for item in value]
    if hasattr(value, "tolist"):  # NumPy's and PyTorch's
        return value.tolist()
    if value is None or isinstance(value, bool | int | float | str):
        return value
    raise ConfigError(
        f"a callback reported a {type(value).__name__} as {path[1:]}, but a result holds only "
        "numbers, text, lists and dicts"
    )


def _merge(target: Result, additions: Result) -> None:
    for key, value in additions.items():
        if isinstance(value, dict) and isinstance(target.get(key), dict):
            _merge(target[key], value)
        else:
            target[key] = value


def _additions(before: Result, after: Result) -> Result:
    """What is new or changed in `after`."""
    added = {}
    for key, value in after.items():
        earlier = before.get(key)
        if isinstance(value, dict) and isinstance(earlier, dict):
            if inner := _additions(earlier, value):
                added[key] = inner
        elif key not in before or not _is_same(earlier, value):
            added[key] = value
    return added


def _is_same(first: Any, second: Any) -> bool:
    both_nan = all(isinstance(each, float) and np.isnan(each) for each in (first, second))
    return both_nan or (type(first) is type(second) and first == second)


class Driver:
    """One learner's callbacks."""

    def __init__(self, host: Host, training: dict[str, Any]) -> None:
        self.hooks = Hooks(host.objects, training["config"])
        self.metrics = MetricsLogger()
        self._sampled = {evaluates: MetricsLogger() for evaluates in (False, True)}
        self.trial_algorithm: Algorithm | None = None  # if the script built none
        self._host = weakref.proxy(host)
        if uncalled := sorted(self.hooks.names - CALLED):
            host.say(True, f"callbacks: lope never calls {', '.join(uncalled)}.")

    def call(self, name: str, algorithm: Algorithm, **arguments: Any) -> None:
        self.hooks.call(name, algorithm=algorithm, metrics_logger=self.metrics, **arguments)

    def add_sampled(self, logged: list[Any]) -> None:
        """Takes what was logged in another learner's environments."""
        for entries in logged:
            self._sampled[False]._replay(entries)

    def _gather(self, evaluates: bool) -> Result:
        logger = self._sampled[evaluates]
        sources = [*self._host.batches, self._host.fleet]
        for batch in sources if self.hooks.names & IN_RUNNERS else ():
            if batch and batch.evaluates == evaluates:
                for entries in batch.take_logged():
                    logger._replay(entries)
        return logger.reduce()

    def _amend(self, name: str, algorithm: Algorithm, keyword: str, result: Result) -> None:
        """The hook sees the older names too, and only what it adds is kept."""
        shown = with_aliases(result)
        shown.setdefault("custom_metrics", {})
        older = {}
        if keyword == "result":
            shown["done"], older = False, {"trainer": algorithm}
        before = _as_json(shown, "")
        self.call(name, algorithm, **{keyword: shown}, **older)
        added = _additions(before, _as_json(shown, ""))
        if added.pop("done", None):
            added["ended_by_callback"] = True
        for key in ("training_iteration", "trial_id", "checkpoint"):  # the logs rely on these
            added.pop(key, None)
        _merge(result, added)

    def finish_evaluation(self, algorithm: Algorithm, evaluation: Result) -> None:
        _merge(evaluation["env_runners"], _as_json(self._gather(True), ""))
        self._amend("on_evaluate_end", algorithm, "evaluation_metrics", evaluation)

    def finish_result(self, algorithm: Algorithm, result: Result) -> None:
        _merge(result["env_runners"], _as_json(self._gather(False), ""))
        if "evaluation" in result:
            self.finish_evaluation(algorithm, result["evaluation"])
        self._amend("on_train_result", algorithm, "result", result)
        _merge(result, _as_json(self.metrics.reduce(), ""))


def tell(host: Host, event: str, trainer: Trainer, subject: Any) -> Result | None:
    """For python/native/results.c. `trainer` can be used until this returns."""
    from lope.algorithms.algorithm import Algorithm

    algorithm = host.algorithm() if host.algorithm else None
    if event == "made":
        host.callbacks = Driver(host, subject)
        if algorithm is None:
            algorithm = host.callbacks.trial_algorithm = Algorithm._of_trial(host, subject["run"])
        algorithm._adopt(subject)
    driver = host.callbacks
    assert driver is not None
    algorithm = algorithm or driver.trial_algorithm
    assert algorithm is not None
    with algorithm._borrowing(trainer):
        if event == "result":
            driver.finish_result(algorithm, subject)
            return dict(subject)
        driver.call(_HOOKS[event], algorithm)
    return None


_HOOKS = {
    "made": "on_algorithm_init",
    "restored": "on_checkpoint_loaded",
    "evaluating": "on_evaluate_start",
}
