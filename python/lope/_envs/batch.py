"""A batch of copies, as python/native/envs.c drives it."""

import collections
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from lope._envs.arrays import Arrays, Sizes, lay_out, size_of
from lope._envs.group import Group, seed_process, sizes_of
from lope._envs.recipe import Recipe
from lope._envs.spaces import Json
from lope.errors import ConfigError

if TYPE_CHECKING:
    from lope._host import Host


class Batch:
    """Its description and most of its methods are those of src/env/external.h."""

    arrays: Arrays
    description: Json
    send: Callable[[int], None] | None = None
    receive: Callable[[int], None]

    def __init__(self, host: "Host", recipe: Recipe, share: int) -> None:
        self.host, self.recipe = host, recipe
        self.share = share  # from 1 if it is an asynchronous runner's, which has its own thread
        self._logged = collections.deque[Any]()
        self.evaluates = recipe.evaluates
        host.batches.append(self)

    def start(self, copies: int) -> None:
        """Makes the copies. Close it even if this fails."""
        raise NotImplementedError

    def reset(self, seed: int) -> None:
        raise NotImplementedError

    def collect(self, name: str) -> list[Any]:
        """What each copy's method `name` returns. A copy whose runner was lost gives nothing."""
        raise NotImplementedError

    def settle(self) -> None:
        if self.recipe.has_callbacks:
            self._logged.extend(filter(None, self.collect("take_logged")))

    def take_logged(self) -> list[Any]:
        """Lists of what the callbacks have logged. Only a share's own thread may ask its copies."""
        if not self.share:
            self.settle()
        return [self._logged.popleft() for _ in range(len(self._logged))]

    def dismiss(self) -> None:
        """Nothing can cut short a step in this process."""

    def close(self) -> None:
        self.host.batches.remove(self)

    def _rows(self) -> Sizes:
        try:
            return sizes_of(self.description)
        except ConfigError as error:
            raise ConfigError(f"{self.recipe.name}: {error}") from None


class LocalBatch(Batch):
    """In this process."""

    _group: Group

    def start(self, copies: int, worker_index: int = 0) -> None:
        self._group = Group(self.recipe, worker_index, 0, copies)
        self.description = self._group.description | {"parts": [0]}
        rows = self._rows()
        self.arrays = lay_out(bytearray(size_of(rows, copies)), rows, copies)
        self._group.attach(rows, self.arrays)
        self.receive = self._group.step

    def reset(self, seed: int) -> None:
        self._group.reset(seed)

    def collect(self, name: str) -> list[Any]:
        return self._group.collect(name)

    def close(self) -> None:
        super().close()
        if hasattr(self, "_group"):
            self._group.close()


class SoleBatch(LocalBatch):
    """In a process that is a runner, and nothing else."""

    def start(self, copies: int, worker_index: int = 0) -> None:
        super().start(copies, self.share)

    def reset(self, seed: int) -> None:
        seed_process(seed)
        super().reset(seed)
