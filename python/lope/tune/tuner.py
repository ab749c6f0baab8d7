"""Running an experiment, and carrying it on."""

import contextlib
import functools
from collections.abc import Mapping
from typing import Any, Self

from lope._checkpoints import PathLike, local_path
from lope._host import Host
from lope._objects import Objects, remember
from lope._tuning import driver
from lope.algorithms import AlgorithmConfig
from lope.errors import ConfigError
from lope.tune import _document, _folders
from lope.tune._arguments import require
from lope.tune._config import RunConfig, TuneConfig, ignored_in
from lope.tune._observer import FirstFailure, Observer
from lope.tune._trainables import Subject
from lope.tune.analysis import ExperimentAnalysis
from lope.tune.result_grid import ResultGrid

__all__ = ["Tuner"]


class Tuner:
    """`trainable` is an algorithm's name or class, a function, or a subclass of Trainable."""

    def __init__(
        self,
        trainable: Any,
        *,
        param_space: Mapping[str, Any] | AlgorithmConfig | None = None,
        tune_config: TuneConfig | None = None,
        run_config: RunConfig | None = None,
    ) -> None:
        if not isinstance(tune_config, TuneConfig | None):
            raise ConfigError(f"tune_config must be a lope.tune.TuneConfig: {tune_config!r}")
        if not isinstance(run_config, RunConfig | None):
            raise ConfigError(f"run_config must be a lope.tune.RunConfig: {run_config!r}")
        self._subject = Subject.of(trainable)
        self._tuning = tune_config
        self._running = run_config or RunConfig()
        self._objects = Objects()
        self._document = self._subject.document(param_space, self._objects)
        if tune_config:
            _document.add_tuning(self._document, tune_config, self._subject, self._objects)
        _document.add_running(self._document, self._running, self._objects)
        self._folder: str | None = None
        self._resumes = False
        self._retries_failed = False

    @classmethod
    def restore(
        cls,
        path: PathLike,
        trainable: Any,
        resume_unfinished: bool = True,
        resume_errored: bool = False,
        restart_errored: bool = False,
        param_space: Mapping[str, Any] | AlgorithmConfig | None = None,
        storage_filesystem: Any = None,
        *,
        tune_config: TuneConfig | None = None,
        run_config: RunConfig | None = None,
    ) -> Self:
        """A tuner whose `fit` carries on the experiment in `path`.

        lope stores no code, so whichever of the last three held Python objects must be given
        again. They may also ask for more samples, a later stop or other resources.
        """
        owner = "Tuner.restore"
        reason = "get_results() reads an experiment without running it"
        require(owner, "resume_unfinished", resume_unfinished, True, reason)
        reason = "resume_errored=True tries failed trials again, from their checkpoints"
        require(owner, "restart_errored", restart_errored, False, reason)
        require(owner, "storage_filesystem", storage_filesystem, None, "give a mounted folder")
        tuner = cls(
            trainable, param_space=param_space, tune_config=tune_config, run_config=run_config
        )
        tuner._folder = local_path(path)
        driver.stored_experiment(tuner._folder)  # says now what is wrong with the path
        if tuner._document.get("num_samples") == 1:  # the default must drop no trial still to come
            del tuner._document["num_samples"]
        tuner._resumes = True
        tuner._retries_failed = resume_errored
        return tuner

    @classmethod
    def can_restore(cls, path: PathLike, storage_filesystem: Any = None) -> bool:
        return _folders.holds_experiment(local_path(path))

    def _require_stop(self, folder: str) -> None:
        stored = driver.stored_experiment(folder).get("stop")
        if stored == _document.STOPPED_BY_CODE and self._running.stop is None:
            raise ConfigError(
                f"a function ended the trials of {folder}, and lope stores no code: "
                "give Tuner.restore run_config=RunConfig(stop=...) again"
            )

    def fit(self) -> ResultGrid:
        """Runs every trial. One that fails raises nothing: see the results' `errors`.

        Ctrl-C raises KeyboardInterrupt, once the trials have saved.
        """
        verbose = 1 if self._running.verbose is None else int(self._running.verbose)
        ignored = ignored_in(self._tuning) + ignored_in(self._running)
        if ignored:
            Host(quiet=not verbose).say(False, f"these have no effect: {', '.join(ignored)}")
        registered = Objects()  # a script may register names after it has made its tuner
        self._objects.envs, self._objects.models = registered.envs, registered.models
        observer = Observer(self._running, self._document.get("run"), self._objects)
        if self._folder and self._resumes:
            self._require_stop(self._folder)
            launch = functools.partial(
                driver.resume, self._folder, retry_failed=self._retries_failed
            )
        else:
            self._folder = _folders.for_new_experiment(self._running, self._subject.label)
            launch = functools.partial(driver.start, out=self._folder)
        remember(self._folder, self._objects)
        for callback in observer.callbacks:
            callback.setup()
        with contextlib.suppress(FirstFailure):
            launch(
                self._document,
                self._objects,
                verbose=verbose,
                observer=observer if observer.is_needed else None,
                observer_stops=observer.stop is not None,
                reuse_actors=bool(self._tuning and self._tuning.reuse_actors),
            )
        remember(self._folder, self._objects)
        results = self.get_results()
        for callback in observer.callbacks:
            callback.on_experiment_end(trials=results._analysis.trials)
        if str(observer.fail_fast).lower() == "raise" and results.errors:
            raise results.errors[0]
        return results

    def get_results(self) -> ResultGrid:
        """What the experiment's folder holds now, also after an interruption."""
        if self._folder is None:
            raise RuntimeError("there are no results before fit() or Tuner.restore()")
        analysis = ExperimentAnalysis(
            self._folder, default_mode=self._document.get("mode"), _objects=self._objects
        )
        return ResultGrid(analysis)
