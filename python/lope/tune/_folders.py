"""Where an experiment goes."""

import itertools
import os
import time
from collections.abc import Iterator

from lope._checkpoints import local_path
from lope._host import Host
from lope.errors import ConfigError
from lope.tune._arguments import require
from lope.tune._config import RunConfig


def holds_experiment(folder: str) -> bool:
    return os.path.isfile(os.path.join(folder, "experiment.json"))


def _candidates(running: RunConfig, name: str) -> Iterator[str]:
    """NAME, NAME-2, NAME-3 and so on."""
    reason = "lope stores only to a mounted folder"
    require("RunConfig", "storage_filesystem", running.storage_filesystem, None, reason)
    given = {
        local_path(path) for path in (running.storage_path, running.local_dir) if path is not None
    }
    if len(given) > 1:
        raise ConfigError("storage_path and local_dir are one setting; give only storage_path")
    first = os.path.normpath(
        os.path.join(given.pop() if given else local_path("lope_results"), name)
    )
    return itertools.chain([first], (f"{first}-{number}" for number in itertools.count(2)))


def _is_taken(folder: str) -> bool:
    return bool(os.listdir(folder)) if os.path.isdir(folder) else os.path.lexists(folder)


def for_new_experiment(running: RunConfig, label: str) -> str:
    """Never one that holds anything, so earlier results and the paths to them stay as they are."""
    name = running.name or f"{label}-{time.strftime('%Y%m%d-%H%M%S')}"
    first = next(_candidates(running, name))
    folder = next(itertools.filterfalse(_is_taken, _candidates(running, name)))
    if running.name and folder != first:
        Host().say(
            True,
            f"{first} is taken, so this experiment goes to {folder}; "
            "Tuner.restore carries an earlier one on",
        )
    return folder


def latest(running: RunConfig) -> str | None:
    """The last experiment that was started under this name."""
    if not running.name:
        raise ConfigError("resume needs the experiment's name, to find its folder")
    taken = itertools.takewhile(_is_taken, _candidates(running, running.name))
    return next(filter(holds_experiment, reversed(list(taken))), None)
