"""A checkpoint, as a trainable reports it and as results give it back."""

import contextlib
import os
import shutil
import tempfile
from collections.abc import Iterator
from typing import Self


class Checkpoint(os.PathLike[str]):
    """A folder on this machine. It can be used wherever a path can."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = os.path.abspath(path)

    @classmethod
    def from_directory(cls, path: str | os.PathLike[str]) -> Self:
        return cls(path)

    @contextlib.contextmanager
    def as_directory(self) -> Iterator[str]:
        """The folder itself, which must not be changed."""
        yield self.path

    def to_directory(self, path: str | os.PathLike[str] | None = None) -> str:
        """Copies the files, by default to a new temporary folder that the caller removes."""
        copy = tempfile.mkdtemp(prefix="lope-checkpoint-") if path is None else os.fspath(path)
        if not (os.path.exists(copy) and os.path.samefile(copy, self.path)):
            shutil.copytree(self.path, copy, dirs_exist_ok=True)
        return copy

    def __fspath__(self) -> str:
        return self.path

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Checkpoint) and other.path == self.path

    def __hash__(self) -> int:
        return hash(self.path)

    def __repr__(self) -> str:
        return f"Checkpoint(path={self.path!r})"
