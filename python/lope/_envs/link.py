"""What passes between a runner and its owner, beside the shared arrays."""

import contextlib
import pickle
import socket
import traceback
from collections.abc import Mapping
from typing import Any

import cloudpickle

from lope.errors import EnvError, LopeError

_LONG = 255  # a pickle follows; any other byte is a whole message, that number


class LostError(Exception):
    """The other end has gone, or has been silent for too long."""


def allow_restart(options: Mapping[str, Any], what: str, restart: int) -> str:
    """Gives the warning for a runner's `restart`th restart, or raises EnvError."""
    most = options["max_num_env_runner_restarts"]
    if not options["restart_failed_env_runners"]:
        raise EnvError(f"{what}, and restart_failed_env_runners is false") from None
    if restart > most:
        raise EnvError(
            f"{what}, and has had all its restarts (max_num_env_runner_restarts is {most})"
        ) from None
    return (
        f"{what}; starting it again ({restart} of at most {most} times), "
        "and not counting its unfinished episodes"
    )


class RunnerTracebackError(Exception):
    """The cause of an exception that was raised in a runner: the text of its traceback."""


class Failure:
    """An exception on its way from a runner."""

    def __init__(self, error: BaseException) -> None:
        self.summary = f"{type(error).__name__}: {error}"
        is_lopes_own = isinstance(error, LopeError) and error.__cause__ is None
        self.trace = "" if is_lopes_own else "".join(traceback.format_exception(error))
        self.notes = getattr(error, "__notes__", [])
        # The class and its state apart, since a constructor need not take the exception's `args`.
        self.forms: list[bytes] = []
        for form in (error, (type(error), error.args, vars(error))):
            with contextlib.suppress(Exception):
                self.forms.append(cloudpickle.dumps(form))

    def _rebuild(self) -> BaseException:
        for form in self.forms:
            with contextlib.suppress(Exception):
                error = pickle.loads(form)
                if isinstance(error, tuple):
                    kind, arguments, state = error
                    error = kind.__new__(kind, *arguments)
                    vars(error).update(state)
                if isinstance(error, BaseException) and self.summary.endswith(f": {error}"):
                    return error
        return EnvError(self.summary)

    def exception(self, runner: int) -> BaseException:
        error = self._rebuild()
        if self.notes:
            error.__notes__ = self.notes
        if self.trace:
            error.__cause__ = RunnerTracebackError(f"in runner {runner}:\n{self.trace.rstrip()}")
        return error


class Link:
    """Waits by sleeping, so that runners may outnumber cores."""

    def __init__(self, end: socket.socket) -> None:
        self.socket = end

    def send(self, message: object) -> None:
        """If the other end has gone, the next `receive` says so."""
        if isinstance(message, int):
            data = bytes((message,))
        else:
            body = cloudpickle.dumps(message)
            data = bytes((_LONG,)) + len(body).to_bytes(8) + body
        try:
            self.socket.sendall(data, socket.MSG_NOSIGNAL)
        except (ConnectionError, TimeoutError):
            return

    def receive(self) -> Any:
        first = self._read(1)[0]
        if first != _LONG:
            return first
        return pickle.loads(self._read(int.from_bytes(self._read(8))))

    def _read(self, size: int) -> bytearray:
        data = bytearray()
        while len(data) < size:
            try:
                more = self.socket.recv(min(size - len(data), 1 << 20))
            except (ConnectionError, TimeoutError) as error:
                raise LostError from error
            if not more:
                raise LostError
            data += more
        return data
