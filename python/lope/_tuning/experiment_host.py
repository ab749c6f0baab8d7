"""The host of an experiment that lope.tune runs."""

import dataclasses
import os
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Literal

from lope._host import Host
from lope._objects import Objects
from lope._tuning import failures

if TYPE_CHECKING:
    from lope._tuning.searching import Search

Row = dict[str, Any]  # as in result.json, with None for a number that is not finite
Kind = Literal["started", "result", "finished", "stopped", "paused", "interrupted", "failed"]


@dataclasses.dataclass(frozen=True)
class Event:
    """News of one trial. It starts again after each pause, and after a failure that is retried."""

    kind: Kind
    trial_id: str
    dir: str
    config: dict[str, Any]  # with names in place of objects
    row: Row | None  # the latest
    error: str | None  # with "failed"


# What to do after a "result": go on (None), end this trial, or end the whole experiment.
Answer = Literal["stop", "stop_all"] | None
Observer = Callable[[Event], Answer]


class ExperimentHost(Host):
    def __init__(
        self,
        objects: Objects,
        *,
        quiet: bool,
        observer: Observer | None,
        observer_stops: bool,
        reuse_actors: bool,
        retry_failed: bool = True,
    ) -> None:
        super().__init__(objects, quiet=quiet)
        self.observer, self.observer_stops = observer, observer_stops
        self.reuse_actors, self.retry_failed = reuse_actors, retry_failed
        self.observer_failure: Exception | None = None
        self.search: Search | None = None
        self._running: dict[str, Event] = {}  # the last of each, by folder
        self._shown: set[str] = set()

    def is_interrupted(self) -> bool:
        return self.observer_failure is not None or super().is_interrupted()

    def say(self, is_warning: bool, message: bytes | str) -> None:
        has_view = not self.quiet and os.isatty(2) and os.environ.get("TERM", "dumb") != "dumb"
        if has_view:  # the live view lies below the cursor
            print("\r\033[J", end="", file=sys.stderr, flush=True)
        super().say(is_warning, message)

    def hear(
        self,
        kind: Kind,
        folder: str,
        config: dict[str, Any] | None,
        row: Row | None,
        error: str | None,
    ) -> Answer:
        if error is not None:
            self._show_traceback(folder, error)
        if self.observer is None or self.observer_failure:
            return None
        last = self._running.pop(folder, None)
        if last:
            config, row = last.config, row or last.row
        event = Event(kind, os.path.basename(folder), folder, config or {}, row, error)
        if kind in ("started", "result"):
            self._running[folder] = event
        try:
            return self.observer(event)
        except Exception as failure:
            self.observer_failure = failure
            return None

    def _show_traceback(self, folder: str, message: str) -> None:
        """Once for all the trials that fail in the same place."""
        if self.failure:  # the trial ran in this process
            failures.store(folder, self.failure, message)
            self.failure = None
        text = failures.traceback_in(folder)
        place = "".join(line for line in text.splitlines() if line.startswith(" "))
        if text and place not in self._shown:
            self._shown.add(place)
            self.say(True, f"in {os.path.basename(folder)}:\n{failures.printable(text)}")
