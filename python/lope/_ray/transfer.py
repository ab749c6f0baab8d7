"""Files on their way between machines, as steps that a `Receiver` carries out in order.

A file or a folder is put together out of sight and then published by a rename, so that the
receiving folder is one that a trial can resume from, wherever the steps break off.
"""

import contextlib
import os
import shutil
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from lope.errors import StorageError

STATE, RESULTS, EXIT = "state.safetensors", "result.json", "exited.json"
ARRIVING, LEAVING = "writing.tmp", "removing.tmp"  # the library's names, which it clears away too
PIECE = 4 << 20  # the most bytes of files in one message
_OVERHEAD = 256  # what a step counts as, so that many empty files also come in pieces

Step = tuple[Any, ...]  # the name of one of Receiver's steps, and its arguments


class Extent(NamedTuple):
    """The start of a file. It stands for a step's bytes, which are read only as they leave."""

    path: str
    size: int


def _pieces(step: Step) -> Iterator[Step]:
    if not isinstance(step[-1], Extent):
        yield step
        return
    path, left = step[-1]
    head = step[:-1]
    with open(path, "rb") as file:
        while (data := file.read(min(left, PIECE))) or head != ("more",):
            yield (*head, data)
            head, left = ("more",), left - len(data)


def batches(steps: Iterable[Step]) -> Iterator[tuple[list[Step], bool]]:
    """At least one, each with whether it is the last."""
    batch: list[Step] = []
    held = 0
    for step in steps:
        for piece in _pieces(step):
            size = len(piece[-1]) if isinstance(piece[-1], bytes) else 0
            if batch and held + size > PIECE:
                yield batch, False
                batch, held = [], 0
            batch.append(piece)
            held += size + _OVERHEAD
    yield batch, True


def walk(folder: str, prefix: str = "") -> Iterator[tuple[str, os.stat_result | None]]:
    """Names the files below, and with None the folders. A link counts only if it is to a file."""
    with os.scandir(folder) as listing:
        entries = list(listing)
    for entry in entries:
        if entry.is_dir(follow_symlinks=False):
            yield prefix + entry.name, None
            yield from walk(entry.path, f"{prefix}{entry.name}/")
        elif entry.is_file():
            yield prefix + entry.name, entry.stat()


def is_executable(facts: os.stat_result) -> bool:
    return bool(facts.st_mode & 0o100)


def link_or_copy(source: str, target: str) -> None:
    try:
        os.link(os.path.realpath(source), target)
    except OSError:
        shutil.copy(source, target)


def clear(path: str) -> None:
    try:
        os.unlink(path)
    except (FileNotFoundError, NotADirectoryError):
        pass
    except IsADirectoryError:
        shutil.rmtree(path)


def _sync(path: str) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def inside(root: str, name: str) -> str:
    """The path of a name that came from elsewhere, which must not lead out of `root`."""
    parts = name.split("/")
    is_plain = "\0" not in name and not {"", ".", ".."} & set(parts)
    if not is_plain or any(
        os.path.islink(os.path.join(root, *parts[:depth])) for depth in range(1, len(parts))
    ):
        raise StorageError(f"a file that arrived is named {name!r}, which is not within {root}")
    return os.path.join(root, name)


class Receiver:
    """With `is_durable`, it waits for the disk wherever a local trial would."""

    def __init__(self, root: str, *, is_durable: bool) -> None:
        self._root, self._is_durable = root, is_durable
        self._arriving = os.path.join(root, ARRIVING)
        self._growing = self._arriving  # the file that "more" adds to
        self._has_unsynced_rows = False
        self._is_rooted = False  # the folder's own name is on the disk
        os.makedirs(root, exist_ok=True)
        clear(self._arriving)
        clear(os.path.join(root, LEAVING))

    def apply(self, steps: Iterable[Step]) -> None:
        for kind, *arguments in steps:
            getattr(self, f"_on_{kind}")(*arguments)

    def _staged(self, name: str) -> str:
        """An empty name is that of the whole file or folder that is being put together."""
        return inside(self._arriving, name) if name else self._arriving

    def _write(self, flags: int, mode: int, data: bytes, offset: int | None = None) -> None:
        flags |= os.O_WRONLY | os.O_APPEND | os.O_NOFOLLOW
        with open(os.open(self._growing, flags, mode), "wb") as file:
            if offset is not None and os.fstat(file.fileno()).st_size != offset:
                raise StorageError(f"{self._growing} was changed while its trial ran elsewhere")
            file.write(data)

    def _on_folder(self, name: str) -> None:
        os.mkdir(self._staged(name))

    def _on_file(self, name: str, executable: bool, data: bytes) -> None:
        self._growing = self._staged(name)
        self._write(os.O_CREAT | os.O_EXCL, 0o777 if executable else 0o666, data)

    def _on_append(self, name: str, offset: int, data: bytes) -> None:
        self._growing = inside(self._root, name)
        self._has_unsynced_rows |= name == RESULTS
        self._write(0, 0, data, offset)

    def _on_more(self, data: bytes) -> None:
        self._write(0, 0, data)

    def _on_hollow(self, size: int) -> None:
        os.truncate(self._growing, size)

    def _on_link(self, name: str, source: str) -> None:
        link_or_copy(inside(self._root, source), self._staged(name))

    def _on_publish(self, name: str) -> None:
        target = inside(self._root, name)
        is_folder = os.path.isdir(self._arriving)
        lasts = self._is_durable and (
            is_folder or name == EXIT or (name == RESULTS and os.path.exists(target))
        )
        if lasts:
            self._sync_rows()  # no checkpoint is ever ahead of its rows
            for inner, _ in walk(self._arriving) if is_folder else ():
                _sync(os.path.join(self._arriving, inner))
            _sync(self._arriving)
        if "/" in name:
            os.makedirs(os.path.dirname(target), exist_ok=True)
        if os.path.isdir(target) and not os.path.islink(target):
            self._replace_folder(target, is_folder)
        else:
            os.rename(self._arriving, target)
        self._has_unsynced_rows |= name == RESULTS
        if lasts:
            self._sync_names()

    def _replace_folder(self, target: str, by_folder: bool) -> None:
        """That takes several steps. A checkpoint changes in the one that moves its state file."""
        if not by_folder:
            clear(target)
            os.rename(self._arriving, target)
            return
        names = sorted(os.listdir(self._arriving), key=STATE.__eq__)
        for name in names:
            if name == STATE:
                _sync(target)
            elif os.path.isdir(os.path.join(self._arriving, name)):
                clear(os.path.join(target, name))
            os.replace(os.path.join(self._arriving, name), os.path.join(target, name))
        _sync(target)
        clear(self._arriving)  # a rename leaves a second name of the same file where it is
        for name in set(os.listdir(target)) - set(names):
            clear(os.path.join(target, name))

    def _on_remove(self, name: str) -> None:
        leaving = os.path.join(self._root, LEAVING)
        with contextlib.suppress(FileNotFoundError, NotADirectoryError):
            os.rename(inside(self._root, name), leaving)
            clear(leaving)

    def _on_settle(self) -> None:
        self._sync_rows()
        if not self._is_rooted:
            self._sync_names()

    def _sync_rows(self) -> None:
        if self._has_unsynced_rows:
            _sync(os.path.join(self._root, RESULTS))
        self._has_unsynced_rows = False

    def _sync_names(self) -> None:
        _sync(self._root)
        if not self._is_rooted:
            _sync(os.path.dirname(self._root))
        self._is_rooted = True
