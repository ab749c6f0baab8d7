"""Tune's groups of settings. One that is left as None has lope's default."""

import dataclasses
import datetime
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from lope._checkpoints import PathLike
from lope.tune.callback import Callback
from lope.tune.schedulers.trial_scheduler import TrialScheduler

Stop = Mapping[str, Any] | Callable[[str, dict[str, Any]], bool]

WITHOUT_EFFECT = (
    "trial_name_creator",
    "trial_dirname_creator",
    "sync_config",
    "progress_reporter",
    "log_to_file",
)


@dataclasses.dataclass
class CheckpointConfig:
    num_to_keep: int | None = None
    checkpoint_score_attribute: str | None = None
    checkpoint_score_order: str | None = None
    checkpoint_frequency: int | None = None
    checkpoint_at_end: bool | None = None


@dataclasses.dataclass
class FailureConfig:
    max_failures: int = 0  # -1: no limit
    fail_fast: bool | str = False  # the first failure ends the experiment; "raise" also raises it


@dataclasses.dataclass
class TuneConfig:
    mode: str | None = None
    metric: str | None = None
    search_alg: Any = None
    scheduler: TrialScheduler | str | None = None
    num_samples: int = 1  # -1: as many as an experiment may have
    max_concurrent_trials: int | None = None
    time_budget_s: float | datetime.timedelta | None = None
    reuse_actors: bool = False
    trial_name_creator: Callable[..., str] | None = None
    trial_dirname_creator: Callable[..., str] | None = None


@dataclasses.dataclass
class RunConfig:
    name: str | None = None
    storage_path: PathLike | None = None
    storage_filesystem: Any = None
    failure_config: FailureConfig | None = None
    checkpoint_config: CheckpointConfig | None = None
    sync_config: Any = None
    verbose: int | None = None
    stop: Stop | None = None
    callbacks: Sequence[Callback] | None = None
    progress_reporter: Any = None
    log_to_file: Any = None
    local_dir: PathLike | None = None  # the older spelling of storage_path


def ignored_in(config: TuneConfig | RunConfig | None) -> list[str]:
    """The settings that were given, and mean nothing here."""
    return [name for name in WITHOUT_EFFECT if getattr(config, name, None)]
