"""What a trainable calls while it runs as a trial."""

import dataclasses
import os
import shutil
from collections.abc import Callable, Mapping
from typing import Any

from lope.errors import ConfigError
from lope.tune.checkpoint import Checkpoint

__all__ = ["TuneContext", "get_checkpoint", "get_context", "report"]


class TuneContext:
    """Which trial this is. Outside one, it describes the working directory."""

    def __init__(self, folder: str, seed: int, resources: dict[str, float]) -> None:
        self._folder, self._seed, self._resources = folder, seed, resources

    def get_trial_id(self) -> str:
        return os.path.basename(self._folder)

    def get_trial_name(self) -> str:
        return self.get_trial_id()

    def get_trial_dir(self) -> str:
        return self._folder

    def get_experiment_name(self) -> str:
        return os.path.basename(os.path.dirname(self._folder))

    def get_trial_resources(self) -> dict[str, float]:
        """{"CPU": cores, "GPU": cards}."""
        return dict(self._resources)

    def get_trial_seed(self) -> int:
        """The experiment's seed plus the trial's number. lope seeds nothing of a trainable's."""
        return self._seed


@dataclasses.dataclass
class Trial:
    """The one that this process is running."""

    context: TuneContext
    restore: str | None
    metric: str | None
    report: Callable[[dict[str, Any], str | None], None] | None = None  # a function's
    written: str | None = None  # by checkpoint_dir, for the next report

    def named(self, metrics: Any) -> dict[str, Any]:
        """A bare number is the experiment's metric."""
        if isinstance(metrics, Mapping):
            return dict(metrics)
        if hasattr(metrics, "__float__"):
            return {self.metric or "_metric": metrics}
        raise ConfigError(
            f'a trial reports a dict of metrics, such as {{"loss": 0.31}}, and not a '
            f"{type(metrics).__qualname__}"
        )

    @property
    def scratch(self) -> str:
        return os.path.join(self.context.get_trial_dir(), "reporting.tmp")

    def tidy(self) -> None:
        shutil.rmtree(self.scratch, ignore_errors=True)


current: Trial | None = None


def report(
    metrics: Any = None, *, checkpoint: str | os.PathLike[str] | None = None, **named: Any
) -> None:
    """Logs one iteration, and copies the checkpoint's folder. Outside a trial it does nothing.

    It does not return if the trial is to stop or pause.
    """
    trial = current
    if trial is None:
        return
    if trial.report is None:
        raise ConfigError("tune.report is for functions; a Trainable returns its metrics from step")
    if checkpoint is not None and not isinstance(checkpoint, str | os.PathLike):
        raise ConfigError(
            f"checkpoint is a {type(checkpoint).__qualname__}, but must be "
            "Checkpoint.from_directory(folder)"
        )
    folder = trial.written if checkpoint is None else os.path.abspath(checkpoint)
    trial.written = None
    trial.report(trial.named({} if metrics is None else metrics) | named, folder)


def get_checkpoint() -> Checkpoint | None:
    """What to go on from: the trial's own latest, or under PBT a donor's."""
    return Checkpoint(current.restore) if current and current.restore else None


def get_context() -> TuneContext:
    return current.context if current else TuneContext(os.getcwd(), 0, {"CPU": 1, "GPU": 0})


def trial_dir() -> str | None:
    return current.context.get_trial_dir() if current else None
