"""Starting, resuming and reading experiments, for lope.tune.

An `experiment` is the JSON form of an experiment file (docs/options.md), made with
`objects.encode`. Python adds these forms, where NAME is from `objects.name`:

    "trainable": NAME        a function or a Trainable class, in place of "run" and "env". As with
                             "command", "config" is then the user's own. "metric" is optional.
    "search": {"type": "python", "searcher": NAME}
                             an object such as lope.tune.search.optuna.OptunaSearch
    {"sample_from": NAME}    a space in "config" or in "hyperparam_mutations". The function is
                             called in this process, with the trial's config so far if it takes an
                             argument (`spec.config.lr` and `config["lr"]` both work).

`lope.init`'s address and limits are applied here. One algorithm trial with no tuner setting runs in
this process, and all others in workers.
"""

import os
import re
from collections.abc import Callable
from typing import Any

from lope import _cluster, _native
from lope._host import Host
from lope._objects import Objects
from lope._tuning import failures
from lope._tuning.experiment_host import Answer, Event, ExperimentHost, Observer, Row
from lope.errors import LopeError

__all__ = ["Answer", "Event", "Observer", "Row"]

_MOST_CONCURRENT = 1_000_000
_NEVER = {"training_iteration": 2**53}
# The library's remedies name the command's flags.
_REMEDIES = {
    r"give --out another folder": "give RunConfig another name",
    r"carry on with: lope resume .*": "carry on with Tuner.restore",
    r"add --trust(, or name .* with --\w+)?": "name it again in param_space or as the trainable",
    r"(add|use) --device cpu": "ask for no GPU",
    r"give it (there or )?with --\w+( or in a file)?": "give it in param_space",
    r"set wait_for_nodes": "give lope.init wait_for_nodes=True",
    r"lope train starts one": "Tuner.fit starts one",
}


def _run(host: ExperimentHost, call: Callable[[], str]) -> str:
    try:
        with host.deferring_interrupts():
            folder = call()
    except KeyboardInterrupt:
        if host.observer_failure is None:
            raise
    except LopeError as error:
        text = str(error)
        for flag, remedy in _REMEDIES.items():
            text = re.sub(flag, remedy, text)
        error.args = (text,)
        raise
    if host.observer_failure:
        raise host.observer_failure
    return os.path.abspath(folder)


def _in_workers(experiment: dict[str, Any]) -> dict[str, Any]:
    """Only a trial in a worker can be stopped from outside, and any tuner setting puts it there."""
    limit = experiment.get("max_concurrent_trials") or _MOST_CONCURRENT
    return experiment | {"max_concurrent_trials": limit}


def _placed(experiment: dict[str, Any], stored: dict[str, Any]) -> dict[str, Any]:
    """Trials run where `lope.init` says, wherever they ran before."""
    if not _cluster.is_on_ray() and stored.get("executor") != "ray":
        return experiment
    executor = "ray" if _cluster.is_on_ray() else "local"
    return experiment | {"executor": executor, "wait_for_nodes": _cluster.waits_for_nodes()}


def start(
    experiment: dict[str, Any],
    objects: Objects,
    *,
    out: str | os.PathLike[str] | None = None,
    verbose: int = 1,
    observer: Observer | None = None,
    observer_stops: bool = False,
    reuse_actors: bool = False,
) -> str:
    """Runs an experiment to its end, and gives its folder's absolute path.

    A trial's failure raises nothing: see `overview` and `trial_error`. A mistake raises one of
    lope.errors, and Ctrl-C raises KeyboardInterrupt once every trial has saved what it can.
    `out` must be new or empty, and is by default a new folder under lope_results. `verbose` 0 shows
    only warnings and errors. `observer` is called in this thread, and its exception is raised once
    the trials have saved. Its answer counts only with `observer_stops`, which makes each trial wait
    for it, and takes away an algorithm's default `stop`. With `reuse_actors`, a Trainable that
    goes on from a checkpoint may be given `reset_config` in place of a new `setup`.
    """
    experiment = _placed(experiment, {})
    if observer_stops:
        experiment = _in_workers(experiment)
        if "run" in experiment and not experiment.get("stop"):
            experiment["stop"] = _NEVER
    place = None if out is None else os.fsencode(os.path.abspath(out))
    host = ExperimentHost(
        objects,
        quiet=verbose <= 0,
        observer=observer,
        observer_stops=observer_stops,
        reuse_actors=reuse_actors,
    )
    return _run(
        host, lambda: _native.start_experiment(host, "Tuner", experiment, place, host.quiet)
    )


def resume(
    folder: str | os.PathLike[str],
    amendments: dict[str, Any],
    objects: Objects,
    *,
    verbose: int = 1,
    observer: Observer | None = None,
    observer_stops: bool = False,
    reuse_actors: bool = False,
    trust: bool = False,
    retry_failed: bool = True,
) -> str:
    """Carries on, as `start` does. `amendments` is part or all of an experiment.

    Its "stop" replaces the stored one, and all else is merged. `objects` must hold every name that
    the stored experiment has. `trust` allows a plugin, command or module that only it names.
    """
    stored = stored_experiment(folder)
    amendments = _placed(amendments, stored)
    if observer_stops and "num_samples" not in stored:  # it was a single run
        amendments = _in_workers(amendments)
    place = os.path.abspath(folder)
    host = ExperimentHost(
        objects,
        quiet=verbose <= 0,
        observer=observer,
        observer_stops=observer_stops,
        reuse_actors=reuse_actors,
        retry_failed=retry_failed,
    )
    return _run(host, lambda: _native.resume_experiment(host, place, amendments, trust, host.quiet))


def stored_experiment(folder: str | os.PathLike[str]) -> dict[str, Any]:
    """Its experiment.json."""
    return _native.read_experiment(Host(), folder)


def overview(folder: str | os.PathLike[str]) -> dict[str, Any]:
    """What `lope status --json` gives: "dir", "best" and "trials", and "lineage" under PBT."""
    whole = _native.read_overview(Host(), folder)
    for part in (whole, *whole["trials"]):
        for key in ("dir", "checkpoint", "best_checkpoint"):
            if part.get(key):  # the file system's encoding need not be UTF-8
                part[key] = os.fsdecode(part[key].encode(errors="surrogateescape"))
    return whole


def rows(trial_dir: str | os.PathLike[str]) -> list[Row]:
    """Every row of one trial."""
    return _native.read_rows(Host(), trial_dir)


def checkpoints(trial_dir: str | os.PathLike[str]) -> list[tuple[str, Row | None]]:
    """The folder of each checkpoint that a trial has kept, oldest first, with its row."""
    kept = _native.read_checkpoints(Host(), trial_dir)
    after = {row["training_iteration"]: row for row in rows(trial_dir)} if kept else {}
    return [(os.path.abspath(os.path.join(trial_dir, name)), after.get(at)) for name, at in kept]


def trial_error(trial: dict[str, Any]) -> Exception | None:
    """For a failed trial of `overview`: a lope.errors.TrialError with the user's own traceback."""
    if trial["status"] != "failed":
        return None
    return failures.as_exception(trial["dir"], trial["error"] or "it failed")
