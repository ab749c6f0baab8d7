"""What a function called in 2021 while it ran as a trial, and how it was called."""

import contextlib
import inspect
import os
import tempfile
from collections.abc import Callable, Iterator
from typing import Any

from lope.tune import session


def get_trial_dir() -> str:
    """It ends in a slash, since scripts added a file's name to it."""
    return os.path.join(session.get_context().get_trial_dir(), "")


def get_trial_id() -> str:
    return session.get_context().get_trial_id()


@contextlib.contextmanager
def checkpoint_dir(step: int | None = None) -> Iterator[str]:
    """An empty folder, which is the checkpoint of the next report."""
    trial = session.current
    if trial is None:
        with tempfile.TemporaryDirectory() as folder:
            yield folder
        return
    trial.tidy()
    os.mkdir(trial.scratch)
    yield trial.scratch
    trial.written = trial.scratch


def old_arguments(function: Callable[..., Any], restore: str | None) -> dict[str, Any]:
    """A function that asks for it is given the folder to go on from."""
    with contextlib.suppress(ValueError):  # compiled code
        is_bound = "checkpoint_dir" in getattr(function, "keywords", ())
        if "checkpoint_dir" in inspect.signature(function).parameters and not is_bound:
            return {"checkpoint_dir": restore}
    return {}
