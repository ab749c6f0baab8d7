"""Taking trials' news to a tracking service, on a thread that the experiment never waits for.

A trial's folder is the record. Whatever a service has missed, through a failure, a kill or not
having been asked for, is read from there.
"""

import atexit
import contextlib
import dataclasses
import itertools
import json
import os
import threading
from collections.abc import Callable
from typing import Any, Literal, Protocol

from lope._host import Host
from lope._tuning import driver

Config = dict[str, Any]  # of JSON's types
Report = tuple[driver.Row, Config | None]  # with the config at that time, if it is known
Ending = Literal["finished", "failed", "interrupted"]

_LONGEST_PAUSE = 60  # seconds between tries
_LAST_TRIES = 3  # failures in a row, once the experiment is over
SECONDS_AFTER_INTERRUPTION = 30
_PATIENCE = 5  # seconds, after which a wait is explained


def iteration_of(row: driver.Row) -> int:
    return int(row["training_iteration"])


@dataclasses.dataclass
class News:
    folder: str  # the trial's
    earliest_config: Config  # of all the news that this stands for
    config: Config
    iteration: int  # its latest, or 0 if it has only just started, or started again
    ending: Ending | None
    reports: list[Report]

    def follow(self, earlier: "News") -> None:
        """Stands from now on for `earlier` too, whose list of reports it takes over."""
        earlier.reports += self.reports
        self.reports, self.earliest_config = earlier.reports, earlier.earliest_config
        self.iteration = self.iteration or earlier.iteration


@dataclasses.dataclass
class Note:
    """Kept in the experiment's folder, so that a restored trial finds its run."""

    run: str | None = None
    iteration: int = 0  # the last that the run had when it ended
    ending: Ending | None = None


class Run(Protocol):
    """One trial's, at the service. A call that fails is made again later."""

    id: str
    iteration: int  # the last that it has

    def configure(self, config: Config) -> None: ...
    def log(self, reports: list[Report]) -> None: ...
    def end(self, ending: Ending) -> None: ...


class Courier:
    def __init__(self, service: str, shelf: str, open_run: Callable[[News, Note], Run]) -> None:
        """`shelf` names the folder of its notes."""
        self._service, self._shelf, self._open_run = service, shelf, open_run
        self._lock = threading.Lock()
        self._waiting: dict[str, News] = {}  # by folder
        self._thread: threading.Thread | None = None  # while anything waits
        self._is_ending = threading.Event()
        self._runs: dict[str, Run] = {}
        self._behind: set[str] = set()  # trials that it has given up on
        self._warned: set[type] = set()
        self._has_waited = True  # since the latest news
        atexit.register(self._wait_at_exit)

    def post(self, news: News) -> None:
        self._has_waited = False
        with self._lock:
            if earlier := self._waiting.get(news.folder):
                news.follow(earlier)
            self._waiting[news.folder] = news
            if self._thread is None:
                self._thread = threading.Thread(target=self._work, daemon=True)
                self._thread.start()

    def wait(self, seconds: float) -> None:
        """Until all is delivered, or given up."""
        self._has_waited = True
        self._is_ending.set()
        if thread := self._thread:
            thread.join(min(seconds, _PATIENCE))
            if thread.is_alive() and seconds > _PATIENCE:
                Host().say(False, f"the results are saved; waiting for {self._service}")
                thread.join(seconds - _PATIENCE)
        if self._behind or self._thread:
            Host().say(
                True,
                f"{self._service} does not have all of this experiment. Its folder does, and "
                "Tuner.restore with the same callback sends the rest",
            )
        self._is_ending.clear()

    def _wait_at_exit(self) -> None:
        """`fit` may raise with no word to its callbacks."""
        if not self._has_waited:
            self.wait(SECONDS_AFTER_INTERRUPTION)

    def warn(self, error: Exception) -> None:
        if type(error) not in self._warned:
            self._warned.add(type(error))
            reason = f"{type(error).__name__}: {error}".splitlines()[0][:300]
            with contextlib.suppress(OSError):
                Host().say(
                    True, f"logging to {self._service} failed, and the trials go on: {reason}"
                )

    def _take(self) -> News | None:
        with self._lock:
            if self._waiting:
                return self._waiting.pop(next(iter(self._waiting)))
            self._thread = None
            return None

    def _work(self) -> None:
        failures = last_tries = 0
        while news := self._take():
            is_last_try = self._is_ending.is_set()
            self._behind.add(news.folder)
            if is_last_try and last_tries >= _LAST_TRIES:
                continue
            try:
                self._deliver(news)
            except Exception as error:
                self.warn(error)
                failures += 1
                last_tries += is_last_try
                self._put_back(news)
                self._is_ending.wait(min(2 ** (failures - 1), _LONGEST_PAUSE))
            else:
                failures = last_tries = 0
                self._behind.discard(news.folder)

    def _put_back(self, news: News) -> None:
        """With only each config's first report: all would pile up while the service is down."""
        with self._lock:
            if later := self._waiting.get(news.folder):
                later.follow(news)
            waiting = self._waiting.setdefault(news.folder, news)
            stretches = itertools.groupby(waiting.reports, key=lambda report: report[1])
            waiting.reports = [next(stretch) for _, stretch in stretches]

    def _deliver(self, news: News) -> None:
        run = self._runs.get(news.folder)
        if run is None:
            note = self._read_note(news.folder)
            if news.ending and news.ending == note.ending and news.iteration <= note.iteration:
                return
            if news.ending == "interrupted" and not (note.run or news.iteration):
                return  # it never began
            run = self._runs[news.folder] = self._open_run(news, note)
            self._write_note(news.folder, Note(run.id, run.iteration))
        run.configure(news.earliest_config)  # MLflow keeps the first that it is given
        run.configure(news.config)
        if reports := _missing(news, run.iteration):
            run.log(reports)
        if news.ending:
            run.end(news.ending)
            del self._runs[news.folder]
            self._write_note(news.folder, Note(run.id, run.iteration, news.ending))

    def _note_path(self, folder: str) -> str:
        experiment, trial = os.path.split(folder)
        return os.path.join(experiment, "trackers", self._shelf, f"{trial}.json")

    def _read_note(self, folder: str) -> Note:
        try:
            with open(self._note_path(folder), "rb") as file:
                stored = json.load(file)
            return Note(str(stored["run"]), int(stored["iteration"]), stored["ending"])
        except (FileNotFoundError, ValueError, TypeError, KeyError):
            return Note()

    def _write_note(self, folder: str, note: Note) -> None:
        path = self._note_path(folder)
        os.makedirs(os.path.dirname(path), exist_ok=True)
        with open(f"{path}.tmp", "w") as file:
            json.dump(dataclasses.asdict(note), file)
        os.replace(f"{path}.tmp", path)


def _missing(news: News, after: int) -> list[Report]:
    """In order. A trial that goes back to a checkpoint repeats some, which are left out."""
    reports = {iteration_of(report[0]): report for report in news.reports}
    if any(iteration not in reports for iteration in range(after + 1, news.iteration + 1)):
        config = None  # a row on disk has that of the last report before it
        for row in driver.rows(news.folder):
            _, config = reports.setdefault(iteration_of(row), (row, config))
    return [reports[each] for each in sorted(reports) if after < each <= news.iteration]
