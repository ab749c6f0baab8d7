"""Starting, resuming and reading experiments, for lope.tune.

An `experiment` is the JSON form of an experiment file (docs/options.md), made with
`objects.encode`. Python adds these forms, where NAME is from `objects.name`:

    "trainable": NAME        a function or a Trainable class, in place of "run" and "env". As with
                             "command", "config" is then the user's own. "metric" is optional.
    "search": {"type": "python", "searcher": NAME}
                             an object such as lope.tune.search.optuna.OptunaSearch
    {"sample_from": NAME}    a space in "config" or in "hyperparam_mutations". The function is
                             called in this process, with the trial's config so far if it takes an
                             argument (`spec.config.lr` and `config["lr"]` both work). It cannot
                             lie inside a list or another space.

`lope.init`'s limits are applied here. One algorithm trial with no tuner setting runs in this
process, and all others in workers.
"""

import dataclasses
import os
from collections.abc import Callable
from typing import Any, Literal

from lope._objects import Objects

Row = dict[str, Any]  # as in result.json, with None for a number that is not finite


@dataclasses.dataclass(frozen=True)
class Event:
    """News of one trial. It starts again after each pause, and after a failure that is retried."""

    kind: Literal["started", "result", "finished", "stopped", "paused", "interrupted", "failed"]
    trial_id: str
    dir: str
    config: dict[str, Any]  # with names in place of objects
    row: Row | None  # the latest
    error: str | None  # with "failed"


# What to do after a "result": go on (None), end this trial, or end the whole experiment.
Answer = Literal["stop", "stop_all"] | None
Observer = Callable[[Event], Answer]


def start(
    experiment: dict[str, Any],
    objects: Objects,
    *,
    out: str | os.PathLike[str] | None = None,
    verbose: int = 1,
    observer: Observer | None = None,
    observer_stops: bool = False,
) -> str:
    """Runs an experiment to its end, and gives its folder's absolute path.

    A trial's failure raises nothing: see `overview` and `trial_error`. A mistake raises one of
    lope.errors, and Ctrl-C raises KeyboardInterrupt once every trial has saved what it can.
    `out` must be new or empty, and is by default a new folder under lope_results. `verbose` 0 shows
    only warnings and errors. `observer` is called in this thread, and its exception is raised once
    the trials have saved. Its answer counts only with `observer_stops`, which makes each trial wait
    for it, and takes away an algorithm's default `stop`.
    """
    raise NotImplementedError


def resume(
    folder: str | os.PathLike[str],
    amendments: dict[str, Any],
    objects: Objects,
    *,
    verbose: int = 1,
    observer: Observer | None = None,
    observer_stops: bool = False,
    trust: bool = False,
    retry_failed: bool = True,
) -> str:
    """Carries on, as `start` does. `amendments` is part or all of an experiment.

    Its "stop" replaces the stored one, and all else is merged. `objects` must hold every name that
    the stored experiment has. `trust` allows a plugin, command or module that only it names.
    """
    raise NotImplementedError


def stored_experiment(folder: str | os.PathLike[str]) -> dict[str, Any]:
    """Its experiment.json."""
    raise NotImplementedError


def overview(folder: str | os.PathLike[str]) -> dict[str, Any]:
    """What `lope status --json` gives: "dir", "best" and "trials", and "lineage" under PBT."""
    raise NotImplementedError


def rows(trial_dir: str | os.PathLike[str]) -> list[Row]:
    """Every row of one trial."""
    raise NotImplementedError


def checkpoints(trial_dir: str | os.PathLike[str]) -> list[tuple[str, Row | None]]:
    """The folder of each checkpoint that a trial has kept, oldest first, with its row."""
    raise NotImplementedError


def trial_error(trial: dict[str, Any]) -> Exception | None:
    """For a failed trial of `overview`: a lope.errors.TrialError with the user's own traceback."""
    raise NotImplementedError
