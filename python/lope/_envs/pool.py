"""A batch whose copies live in runners, and share its arrays."""

import dataclasses
import mmap
import os
from typing import Any

from lope._envs.arrays import LOST, lay_out, size_of
from lope._envs.batch import Batch
from lope._envs.group import require_alike
from lope._envs.link import LostError, allow_restart
from lope._envs.process import Launcher, Process
from lope._envs.spaces import Json
from lope.errors import EnvError

_MOST_PARTS = 4  # LOPE_MAX_PARTS
_SECONDS_TO_START = 1800.0


@dataclasses.dataclass
class _Runner:
    number: int  # from 1
    first: int
    process: Process
    restarts: int = 0
    pieces: list["_Piece"] = dataclasses.field(default_factory=list)


@dataclasses.dataclass
class _Piece:
    """Those of a runner's copies that are in one part."""

    runner: _Runner
    index: int
    rows: slice
    is_lost: bool = False  # its copies were made again, and the library has yet to hear of it


class RunnerBatch(Batch):
    """All the runners of a run, or as a share, just one."""

    _is_open = False  # the library has it, and will close it

    def _launch(self, copies: int) -> None:
        self._runners: list[_Runner] = []
        self._others: list[RunnerBatch] = []
        self._launcher = Launcher(os.memfd_create("lope-envs"))
        self._copies, self._each = copies, self.recipe.options["num_envs_per_env_runner"]
        self._seed = 0
        self._is_dismissed = False
        self._pickled = self.recipe.pickled()
        for number, first in enumerate(range(0, copies, self._each), self.share or 1):
            self._runners.append(_Runner(number, first, Process(self._launcher, number)))

    def _launch_all(self, copies: int) -> None:
        """The first share launches the others too, so that they all start side by side."""
        self._launch(copies)
        for share in range(2, self.recipe.options["num_env_runners"] + 1) if self.share else ():
            other = RunnerBatch(self.host, self.recipe, share)
            self._others.append(other)
            other._launch(copies)
        for batch in [self, *self._others]:
            for runner in batch._runners:
                batch._ask_to_make(runner)

    def start(self, copies: int) -> None:
        self._is_open = True
        if self.share <= 1:
            self._launch_all(copies)
        try:
            descriptions = []
            for runner in self._runners:
                descriptions.append(runner.process.answer())
            self._divide(descriptions)
            for runner in self._runners:
                self._attach(runner)
        except LostError as loss:
            raise EnvError(f"{self._name(runner)} {loss} while it was making them") from None
        self.send, self.receive = self._send, self._receive

    def _name(self, runner: _Runner) -> str:
        last = runner.first + self._each - 1
        copies = f"copies {runner.first} to {last}" if self._each > 1 else f"copy {last}"
        return f"runner {runner.number}, with {copies} of {self.recipe.name},"

    def _ask_to_make(self, runner: _Runner) -> None:
        runner.process.allow(_SECONDS_TO_START)
        runner.process.ask(("make", self._pickled, runner.number, runner.first, self._each))

    def _divide(self, descriptions: list[Json]) -> None:
        """Into parts, so that some copies step while the library chooses the actions of others."""
        first = descriptions[0]
        for runner, description in zip(self._runners, descriptions, strict=True):
            require_alike(self.recipe.name, description, first, runner.first)
        # One that is in two parts need never wait. Many runners are not worth the messages.
        halves = 2 * len(self._runners) <= _MOST_PARTS
        halves &= all(each["middle"] == first["middle"] for each in descriptions)
        self._middle = first["middle"] if halves else 0
        bounds = [0, self._middle, self._each] if self._middle else [0, self._each]
        for runner in self._runners:
            runner.pieces = [
                _Piece(runner, index, slice(runner.first + start, runner.first + bounds[index + 1]))
                for index, start in enumerate(bounds[:-1])
            ]
        pieces = [piece for runner in self._runners for piece in runner.pieces]
        count = min(len(pieces), _MOST_PARTS)
        self._parts = [
            pieces[len(pieces) * part // count : len(pieces) * (part + 1) // count]
            for part in range(count)
        ]
        self.description = first | {
            "parts": [part[0].rows.start for part in self._parts],
            "idles": any(each["idles"] for each in descriptions),
        }
        rows = self._rows()
        os.posix_fallocate(self._launcher.memory, 0, size_of(rows, self._copies))
        self.arrays = lay_out(mmap.mmap(self._launcher.memory, 0), rows, self._copies)

    def _attach(self, runner: _Runner) -> None:
        runner.process.ask(("attach", self._copies, self._middle))
        runner.process.answer()
        runner.process.allow(self.recipe.options["sample_timeout_s"])

    def _replace(self, runner: _Runner, loss: LostError) -> None:
        """Leaves a new process in its place, with every copy at the start of an episode."""
        while True:
            what = f"{self._name(runner)} {loss}"
            if self._is_dismissed:
                raise EnvError(what) from None
            runner.restarts += 1
            self.host.say(True, allow_restart(self.recipe.options, what, runner.restarts))
            runner.process = Process(self._launcher, runner.number)
            if self._is_dismissed:  # meanwhile, by another thread
                runner.process.dismiss()
            try:
                self._ask_to_make(runner)
                description = runner.process.answer()
                require_alike(self.recipe.name, description, self.description, runner.first)
                self._attach(runner)
                # New seeds, or it would play the same episodes again.
                runner.process.ask(("reset", (self._seed + runner.restarts * self._copies) % 2**30))
                runner.process.answer()
                break
            except LostError as again:
                loss = again
        for piece in runner.pieces:
            piece.is_lost = True

    def _answer(self, runner: _Runner) -> Any:
        """None if it had to be replaced."""
        try:
            return runner.process.answer()
        except LostError as error:
            loss = error
        self._replace(runner, loss)
        return None

    def _ask_all(self, *request: object) -> list[Any]:
        """Hears every runner out before it raises, so that none is left with an answer to give."""
        for runner in self._runners:
            runner.process.ask(request)
        answers, failures = [], []
        for runner in self._runners:
            try:
                answers.append(self._answer(runner))
            except Exception as error:
                failures.append(error)
        if failures:
            raise failures[0]
        return answers

    def reset(self, seed: int) -> None:
        self._seed = seed
        self._ask_all("reset", seed)
        for part in self._parts:
            for piece in part:
                piece.is_lost = False

    def _send(self, part: int) -> None:
        for piece in self._parts[part]:
            if not piece.is_lost:
                piece.runner.process.ask(piece.index)

    def _receive(self, part: int) -> None:
        for piece in self._parts[part]:
            if not piece.is_lost:
                self._answer(piece.runner)
            if piece.is_lost:
                self.arrays.rewards[piece.rows] = 0
                self.arrays.endings[piece.rows] = LOST
                piece.is_lost = False

    def collect(self, name: str) -> list[Any]:
        return [each for answer in self._ask_all("collect", name) for each in answer or ()]

    def dismiss(self) -> None:
        self._is_dismissed = True
        for runner in self._runners:
            runner.process.dismiss()

    def close(self) -> None:
        super().close()
        unopened = [other for other in self._others if not other._is_open]
        for batch in [self, *unopened]:
            batch.dismiss()
        for runner in self._runners:
            runner.process.end(0)
        os.close(self._launcher.memory)
        vars(self).pop("arrays", None)  # which unmaps the memory now
        for batch in unopened:
            batch.close()
