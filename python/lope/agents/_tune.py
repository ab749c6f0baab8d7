"""tune.run, with the arguments that it has had since 2021."""

import dataclasses
import datetime
import os
from collections.abc import Mapping, Sequence
from typing import Any

from lope._checkpoints import PathLike, local_path
from lope._host import Host
from lope.algorithms import AlgorithmConfig
from lope.errors import ConfigError, TrialError
from lope.tune import _folders
from lope.tune._arguments import require
from lope.tune._config import (
    WITHOUT_EFFECT,
    CheckpointConfig,
    FailureConfig,
    RunConfig,
    Stop,
    TuneConfig,
)
from lope.tune._wrappers import with_resources
from lope.tune.analysis import ExperimentAnalysis
from lope.tune.callback import Callback
from lope.tune.tuner import Tuner

_WITHOUT_EFFECT = {
    *WITHOUT_EFFECT,
    *("loggers", "queue_trials", "global_checkpoint_period", "ray_auto_init"),
    *("sync_on_checkpoint", "sync_to_driver", "with_server", "server_port"),
}
_UNSUPPORTED = {
    "export_formats": "load the checkpoint afterwards",
    "storage_filesystem": "lope stores only to a mounted folder",
    "upload_dir": "lope stores only to a mounted folder",
    "trial_executor": "trials run in lope's own workers",
}
# Whether each value of `resume` tries failed trials again.
_RESUMES: dict[bool | str, bool] = {
    True: False,
    "LOCAL": False,
    "AUTO": False,
    "LOCAL+ERRORED": True,
    "AUTO+ERRORED": True,
}


def _check_others(others: dict[str, Any], verbose: int | None) -> None:
    for name, value in others.items():
        if name in _UNSUPPORTED:
            require("tune.run", name, value or None, None, _UNSUPPORTED[name])
        elif name not in _WITHOUT_EFFECT:
            raise TypeError(f"run() got an unexpected keyword argument {name!r}")
    if ignored := [name for name, value in others.items() if value]:
        Host(quiet=verbose == 0).say(False, f"these have no effect: {', '.join(ignored)}")


def _folder_to_resume(resume: bool | str, running: RunConfig) -> str | None:
    if resume not in _RESUMES:
        raise ConfigError(f"resume is {resume!r}, but must be one of {list(_RESUMES)}")
    folder = _folders.latest(running)
    if folder is None and not str(resume).startswith("AUTO"):
        raise ConfigError(
            f'there is no experiment named {running.name} to resume; resume="AUTO" would start one'
        )
    return folder


def run(
    run_or_experiment: Any,
    name: str | None = None,
    *,
    metric: str | None = None,
    mode: str | None = None,
    stop: Stop | None = None,
    time_budget_s: float | datetime.timedelta | None = None,
    config: Mapping[str, Any] | AlgorithmConfig | None = None,
    resources_per_trial: Mapping[str, float] | None = None,
    num_samples: int = 1,
    storage_path: PathLike | None = None,
    local_dir: PathLike | None = None,
    search_alg: Any = None,
    scheduler: Any = None,
    checkpoint_config: CheckpointConfig | None = None,
    keep_checkpoints_num: int | None = None,
    checkpoint_score_attr: str | None = None,
    checkpoint_freq: int | None = None,
    checkpoint_at_end: bool | None = None,
    verbose: int | None = None,
    max_failures: int = 0,
    fail_fast: bool | str = False,
    restore: PathLike | None = None,
    resume: bool | str | None = None,
    raise_on_failed_trial: bool = True,
    callbacks: Sequence[Callback] | None = None,
    max_concurrent_trials: int | None = None,
    reuse_actors: bool = False,
    **others: Any,
) -> ExperimentAnalysis:
    """Runs an experiment as Tuner does, but raises TrialError at the end if a trial has failed."""
    _check_others(others, verbose)
    older: dict[str, Any] = {
        "num_to_keep": keep_checkpoints_num,
        "checkpoint_score_attribute": checkpoint_score_attr,
        "checkpoint_frequency": checkpoint_freq,
        "checkpoint_at_end": checkpoint_at_end,
    }
    running = RunConfig(
        name=name,
        storage_path=storage_path,
        local_dir=local_dir,
        failure_config=FailureConfig(max_failures, fail_fast),
        checkpoint_config=dataclasses.replace(
            checkpoint_config or CheckpointConfig(),
            **{key: value for key, value in older.items() if value is not None},
        ),
        verbose=verbose,
        stop=stop,
        callbacks=callbacks,
    )
    tuning = TuneConfig(
        mode,
        metric,
        search_alg,
        scheduler,
        num_samples,
        max_concurrent_trials,
        time_budget_s,
        reuse_actors,
    )
    settings: dict[str, Any] = {"param_space": config, "tune_config": tuning, "run_config": running}
    trainable = run_or_experiment
    if resources_per_trial:
        trainable = with_resources(trainable, resources_per_trial)
    if resume and (folder := _folder_to_resume(resume, running)):
        tuner = Tuner.restore(folder, trainable, resume_errored=_RESUMES[resume], **settings)
    else:
        tuner = Tuner(trainable, **settings)
        if restore:
            tuner._document["restore"] = start = local_path(restore)
            if not os.path.exists(start):
                raise ConfigError(f"restore: {start} does not exist")
    results = tuner.fit()
    if raise_on_failed_trial and (errors := results.errors):
        raise TrialError(
            f"{len(errors)} of {len(results)} trials failed in {results.experiment_path}"
        ) from errors[0]
    return results._analysis
