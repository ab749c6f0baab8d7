"""A runner's process: `python -m lope._envs.runner SOCKET MEMORY`, given two descriptors.

A number asks it to step that piece of its copies, and is sent back. A tuple names a method and
its arguments, and is answered with a tuple of the result. Either may be answered with a Failure.
"""

import io
import mmap
import os
import pickle
import signal
import socket
import sys
from typing import Any

from lope._envs.arrays import lay_out
from lope._envs.group import Group, seed_process, sizes_of
from lope._envs.link import Failure, Link, LostError
from lope._envs.spaces import Json


class Service:
    _group: Group

    def __init__(self, memory: int) -> None:
        self._memory = memory

    def make(self, recipe: bytes, worker_index: int, first: int, count: int) -> Json:
        self._first = first
        self._group = Group(pickle.loads(recipe), worker_index, first, count)
        return self._group.description

    def attach(self, copies: int, middle: int) -> None:
        rows = sizes_of(self._group.description)
        self._group.attach(rows, lay_out(mmap.mmap(self._memory, 0), rows, copies), middle)

    def reset(self, seed: int) -> None:
        seed_process(seed + self._first)
        self._group.reset(seed)

    def collect(self, name: str) -> list[Any]:
        return self._group.collect(name)

    def serve(self, link: Link) -> None:
        try:
            while True:
                request = link.receive()
                try:
                    if isinstance(request, int):
                        self._group.step(request)
                        link.send(request)
                    else:
                        link.send((getattr(self, request[0])(*request[1:]),))
                except BaseException as error:
                    link.send(Failure(error))
        except LostError:
            if hasattr(self, "_group"):
                self._group.close()


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(line_buffering=True)
    descriptor, memory = map(int, sys.argv[1:])
    del sys.argv[1:]
    # The owner learns of this process's end from the socket's, so no child may hold it open.
    end = socket.socket(fileno=descriptor)
    end.set_inheritable(False)
    os.register_at_fork(after_in_child=end.close)
    Service(memory).serve(Link(end))


if __name__ == "__main__":
    main()
