"""A runner's process, as its owner sees it."""

import contextlib
import fcntl
import os
import signal
import socket
import subprocess
import sys
import time
import weakref
from typing import Any

from lope._envs.link import Failure, Link, LostError

_SECONDS_TO_CLOSE = 5.0

# The owner's ends of each runner's socket and lifeline.
_ends: weakref.WeakSet[contextlib.ExitStack] = weakref.WeakSet()


def _close_ends() -> None:
    """In a forked child of the owner, which must neither keep a runner alive nor dismiss it."""
    for ends in list(_ends):
        ends.close()


os.register_at_fork(after_in_child=_close_ends)


class Launcher:
    """Starts every runner of a batch as this process was when the batch was made."""

    def __init__(self, memory: int) -> None:
        self.memory, self.folder = memory, os.getcwd()
        path = os.pathsep.join(os.path.abspath(entry) for entry in sys.path)
        self.variables = {"OMP_NUM_THREADS": "1", **os.environ, "PYTHONPATH": path}


class Process:
    """It leads a session of its own, out of reach of the terminal's Ctrl-C.

    It holds the reading end of a pipe, its lifeline. When the other end closes, as it does however
    the owner ends, the system kills the runner and all that it has started.
    """

    def __init__(self, launcher: Launcher, number: int) -> None:
        self._number = number
        self._deadline = 0.0  # once it is dismissed, it may live until then
        with contextlib.ExitStack() as kept, contextlib.ExitStack() as lent:
            ours, theirs = socket.socketpair()
            kept.enter_context(ours)
            lent.enter_context(theirs)
            watched, lifeline = os.pipe()
            kept.callback(os.close, lifeline)
            lent.callback(os.close, watched)
            descriptors = (theirs.fileno(), launcher.memory)
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "lope._envs.runner", *map(str, descriptors)],
                stdin=subprocess.DEVNULL,
                pass_fds=(*descriptors, watched),
                cwd=launcher.folder,
                env=launcher.variables,
                start_new_session=True,
            )
            fcntl.fcntl(watched, fcntl.F_SETOWN, -self._process.pid)
            fcntl.fcntl(watched, fcntl.F_SETSIG, signal.SIGKILL)
            fcntl.fcntl(watched, fcntl.F_SETFL, os.O_ASYNC)
            self._held = kept.pop_all()
        _ends.add(self._held)
        self._link = Link(ours)
        self.ask = self._link.send

    def allow(self, seconds: float | None) -> None:
        """For each answer from now on."""
        self._link.socket.settimeout(seconds)

    def answer(self) -> Any:
        """Raises what the runner raised, or LostError with what became of the runner, now ended."""
        try:
            answer = self._link.receive()
        except LostError as error:
            seconds = self._link.socket.gettimeout()
            has_hung = isinstance(error.__cause__, TimeoutError)
            ending = self.end(0 if has_hung else 1)
            raise LostError(f"gave no answer in {seconds:g} s" if has_hung else ending) from None
        if isinstance(answer, Failure):
            raise answer.exception(self._number)
        return answer[0] if isinstance(answer, tuple) else None

    def dismiss(self) -> None:
        """Has it close its environments and end. A thread that awaits its answer stops waiting."""
        self._deadline = self._deadline or time.monotonic() + _SECONDS_TO_CLOSE
        with contextlib.suppress(OSError):
            self._link.socket.shutdown(socket.SHUT_RDWR)

    def end(self, grace: float) -> str:
        """Kills it unless it ends within `grace` seconds or by its deadline. Says how it ended."""
        try:
            with contextlib.suppress(subprocess.TimeoutExpired):
                self._process.wait(max(grace, self._deadline - time.monotonic()))
        finally:
            self._process.kill()
            self._held.close()
        status = self._process.wait()
        if status >= 0:
            return f"exited with status {status}"
        return f"was killed by signal {-status} ({signal.strsignal(-status)})"
