"""What has changed in a trial's folder on a node, as steps that keep the experiment's copy equal.

The trial may write while its folder is read. So checkpoints are taken before the rows, and one is
removed only once a later one has been sent.
"""

import contextlib
import itertools
import os
import re
import time
import zlib
from collections.abc import Iterable, Iterator
from typing import BinaryIO, NamedTuple

from lope._ray import transfer
from lope._ray.transfer import EXIT, PIECE, RESULTS, STATE, Extent, Step

_CHECKPOINT = re.compile(r"checkpoint_([0-9]{6,})(?:_([0-9]{4,}))?")
_CHUNK = re.compile(r"replay_\w+\.safetensors")  # named after its contents
# What the library is still writing, and what only the tuner writes.
_UNSENT = re.compile(
    r"(writing|removing|events|params\.json|progress\.csv|exited\.json)\.tmp|inherited_[0-9]{6,}"
)
# These are only ever cut or added to, so their last bytes tell which has happened.
_LOG = re.compile(r"result\.json|progress\.csv|(output|stderr)\.log|events\.out\.tfevents\.[^/]*")
_TAIL = 4096
_CLOCK_TICK_NS = 20_000_000  # a file that is this new may change again and keep its time

Stamp = tuple[int, int, int]
Contents = dict[str, Stamp | None]  # of a checkpoint, with None for a folder


def _stamp(facts: os.stat_result) -> Stamp:
    return facts.st_ino, facts.st_size, facts.st_mtime_ns


def position(checkpoint: str) -> tuple[int, int]:
    found = _CHECKPOINT.fullmatch(checkpoint)
    assert found
    return int(found[1]), int(found[2] or 0)


def survey(folder: str, known: Iterable[str] = ()) -> tuple[list[str], list[str]]:
    """A trial's checkpoints, oldest first, and all its other files. `known` are checkpoints."""
    checkpoints, files, known = [], [], set(known)
    with os.scandir(folder) as listing:
        entries = [entry for entry in listing if not _UNSENT.fullmatch(entry.name)]
    for entry in entries:
        name = entry.name
        if name in known or (
            _CHECKPOINT.fullmatch(name) and os.path.isfile(f"{entry.path}/{STATE}")
        ):
            checkpoints.append(name)
        elif entry.is_dir(follow_symlinks=False):
            with contextlib.suppress(FileNotFoundError):
                files += [inner for inner, facts in transfer.walk(entry.path, f"{name}/") if facts]
        elif entry.is_file():
            files.append(name)
    return sorted(checkpoints, key=position), files


class _Sent(NamedTuple):
    """What the other side has of a file."""

    stamp: Stamp | None = None  # None if it cannot be trusted to change with the file
    inode: int = -1
    size: int = 0
    tail: bytes = b""
    checksum: int = 0

    def extended(self, data: bytes) -> "_Sent":
        tail, checksum = (self.tail + data[-_TAIL:])[-_TAIL:], zlib.crc32(data, self.checksum)
        return self._replace(size=self.size + len(data), tail=tail, checksum=checksum)


def _blocks(file: BinaryIO, start: int, end: int) -> Iterator[bytes]:
    while start < end and (data := os.pread(file.fileno(), min(end - start, PIECE), start)):
        yield data
        start += len(data)


def _starts_with(file: BinaryIO, sent: _Sent, is_log: bool) -> bool:
    if os.pread(file.fileno(), len(sent.tail), sent.size - len(sent.tail)) != sent.tail:
        return False
    checksum = sent.checksum if is_log else 0
    for data in () if is_log else _blocks(file, 0, sent.size):
        checksum = zlib.crc32(data, checksum)
    return checksum == sent.checksum


class Mirror:
    """Made while the two folders are equal. `outbox` is a free name on the same file system."""

    def __init__(self, folder: str, outbox: str) -> None:
        self._folder, self._outbox = folder, outbox
        self._numbers = itertools.count()
        checkpoints, files = survey(folder)
        self._checkpoints: dict[str, Contents] = {name: {} for name in checkpoints}
        if checkpoints:
            self._checkpoints[checkpoints[-1]] = self._contents(checkpoints[-1])
        self._files: dict[str, _Sent] = {}
        for name in files:
            with open(os.path.join(folder, name), "rb") as file:
                facts = os.fstat(file.fileno())
                self._files[name] = _Sent(inode=facts.st_ino)
                for data in _blocks(file, 0, facts.st_size):
                    self._files[name] = self._files[name].extended(data)

    def changes(self, *, is_over: bool) -> list[Step]:
        """Since the last call, whose steps must have been read by now."""
        transfer.clear(self._outbox)
        before = dict(self._checkpoints), dict(self._files)
        checkpoints, files = survey(self._folder, self._checkpoints)
        latest = max(self._checkpoints, key=position, default=None)
        saves = [
            step
            for name in checkpoints
            if name == latest or name not in self._checkpoints  # no other is written to again
            for step in self._checkpoint_steps(name)
        ]
        steps = self._file_steps(RESULTS) + saves
        if not is_over and os.path.exists(os.path.join(self._folder, EXIT)):
            self._checkpoints, self._files = before  # its last row is being logged again
            return []
        for name in self._files.keys() - {RESULTS, *files}:
            del self._files[name]
            steps.append(("remove", name))
        steps += [step for name in files if name != RESULTS for step in self._file_steps(name)]
        latest = max(self._checkpoints, key=position, default=None)
        for name in self._checkpoints.keys() - {latest, *checkpoints}:
            del self._checkpoints[name]
            steps.append(("remove", name))
        return [*steps, ("settle",)] if is_over else steps

    def _new_path(self) -> str:
        os.makedirs(self._outbox, exist_ok=True)
        return os.path.join(self._outbox, str(next(self._numbers)))

    def _contents(self, name: str) -> Contents:
        listed = transfer.walk(os.path.join(self._folder, name))
        return {inner: _stamp(facts) if facts else None for inner, facts in listed}

    def _checkpoint_steps(self, name: str) -> list[Step]:
        """Empty if it is unchanged, or is changing: the next call looks again."""
        latest = max(self._checkpoints, key=position, default="")
        held = self._checkpoints.get(latest, {})
        steps: list[Step] = [("folder", "")]
        try:
            contents = self._contents(name)
            if contents == self._checkpoints.get(name) or STATE not in contents:
                return []
            for inner, stamp in contents.items():
                if stamp is None:
                    steps.append(("folder", inner))
                elif _CHUNK.fullmatch(inner) and held.get(inner) == stamp:
                    steps.append(("link", inner, f"{latest}/{inner}"))
                else:  # a second name keeps it, should the checkpoint be removed before it is read
                    path = self._new_path()
                    transfer.link_or_copy(os.path.join(self._folder, name, inner), path)
                    executable = transfer.is_executable(os.stat(path))
                    steps.append(("file", inner, executable, Extent(path, stamp[1])))
            if contents != self._contents(name):
                return []
        except FileNotFoundError:
            return []
        self._checkpoints[name] = contents
        return [*steps, ("publish", name)]

    def _file_steps(self, name: str) -> list[Step]:
        path, sent = os.path.join(self._folder, name), self._files.get(name, _Sent())
        try:
            if _stamp(os.stat(path)) == sent.stamp:
                return []
            with open(path, "rb") as file:
                now, facts = time.time_ns(), os.fstat(file.fileno())
                is_log = bool(_LOG.fullmatch(name))
                has_grown = facts.st_ino == sent.inode and _starts_with(file, sent, is_log)
                if not has_grown:
                    sent = _Sent(inode=facts.st_ino)
                data, whole = self._copy(file, sent, facts.st_size)
        except (FileNotFoundError, IsADirectoryError, NotADirectoryError):
            return []
        is_settled = now - facts.st_mtime_ns > _CLOCK_TICK_NS and whole.size == facts.st_size
        self._files[name] = whole._replace(stamp=_stamp(facts) if is_settled else None)
        if has_grown:
            return [("append", name, sent.size, data)] if data else []
        return [("file", "", transfer.is_executable(facts), data), ("publish", name)]

    def _copy(self, file: BinaryIO, sent: _Sent, end: int) -> tuple[bytes | Extent, _Sent]:
        """What follows the part that was sent. It is read now, since it may change in place."""
        start = sent.size
        if end - start <= PIECE // 16:
            data = b"".join(_blocks(file, start, end))
            return data, sent.extended(data)
        path = self._new_path()
        with open(path, "wb") as copy:
            for data in _blocks(file, start, end):
                copy.write(data)
                sent = sent.extended(data)
        return Extent(path, sent.size - start), sent
