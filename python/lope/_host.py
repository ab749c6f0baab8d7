"""What the library asks of Python while it works: see python/native/bridge.h."""

import contextlib
import logging
import os
import signal
import sys
import threading
import weakref
from collections.abc import Callable, Iterator
from types import FrameType
from typing import TYPE_CHECKING

from lope import errors
from lope._objects import Objects

if TYPE_CHECKING:
    from lope._callbacks.driver import Driver
    from lope._envs.batch import Batch
    from lope._envs.recipe import Recipe
    from lope._ray.fleet import Fleet
    from lope._ray.pool import Pool
    from lope.algorithms import Algorithm

# By lope_status.
_EXCEPTIONS: dict[int, type[BaseException]] = {
    1: errors.ConfigError,
    2: errors.StorageError,
    3: errors.DeviceError,
    4: errors.OutOfMemoryError,
    5: errors.DivergedError,
    6: errors.EnvError,
    7: KeyboardInterrupt,
}
_INTERRUPTED = 7
_HAS_FOLLOWED = b"this process was one of the learners, and their run is over"  # algo/learner.h
_FROM_HOME = (
    "import sys; sys.path.insert(0, sys.argv[1]); import lope._worker as w; sys.exit(w.main())"
)

logger = logging.getLogger("lope")

Say = Callable[[bool, str], None]  # whether it is a warning, and the message


class Host:
    """One for each algorithm, policy, experiment or worker."""

    def __init__(self, objects: Objects | None = None, *, quiet: bool = False) -> None:
        self.objects = objects or Objects()
        self.quiet = quiet
        self.batches: list[Batch] = []  # of Python environments, while they are open
        self.fleet: Fleet | None = None  # of runners on Ray, while it is open
        self.recipe: Recipe | None = None  # if this process is such a runner
        self.algorithm: weakref.ref[Algorithm] | None = None  # if a script built one on this host
        self.callbacks: Driver | None = None  # of its latest learner
        self.pool: Pool | None = None  # while its experiment runs on Ray
        self.failure: BaseException | None = None  # raised in Python, and not yet passed on
        self._failure_text = b""
        self._interrupted = False

    def worker_command(self) -> tuple[bytes, ...]:
        """Unless this copy of lope is an installed one, the worker is told where it lies."""
        home = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
        start = ("-m", "lope._worker") if home.endswith("-packages") else ("-c", _FROM_HOME, home)
        return tuple(map(os.fsencode, (sys.executable, "-P", "-u", *start)))

    def say(self, is_warning: bool, message: bytes | str) -> None:
        """To the logger "lope" if it has a handler of its own, and else to stderr."""
        text = message if isinstance(message, str) else message.decode(errors="replace")
        if logger.handlers:
            logger.log(logging.WARNING if is_warning else logging.INFO, "%s", text)
        elif is_warning or not self.quiet:
            print(f"lope: {'warning: ' if is_warning else ''}{text}", file=sys.stderr)

    def is_interrupted(self) -> bool:
        return self._interrupted

    @contextlib.contextmanager
    def deferring_interrupts(self) -> Iterator[None]:
        """Holds a first Ctrl-C back until the library is between updates, and raises it after."""
        self._interrupted = False
        if (
            threading.current_thread() is not threading.main_thread()
            or signal.getsignal(signal.SIGINT) is not signal.default_int_handler
        ):
            yield
            return

        def note(number: int, frame: FrameType | None) -> None:
            if self._interrupted:
                raise KeyboardInterrupt
            self._interrupted = True

        signal.signal(signal.SIGINT, note)
        try:
            yield
        finally:
            signal.signal(signal.SIGINT, signal.default_int_handler)
        if self._interrupted:
            raise KeyboardInterrupt

    @staticmethod
    def describe(exception: BaseException, status: int) -> tuple[int, bytes]:
        """Gives the status and the message under which the library passes it on."""
        text = f"{type(exception).__name__}: {exception}"
        if isinstance(exception, errors.LopeError):
            text = str(exception)
            status = next((n for n, kind in _EXCEPTIONS.items() if type(exception) is kind), status)
        return status, text.replace("\0", "").encode(errors="replace")[:700]

    def keep(self, exception: BaseException, status: int) -> tuple[int, bytes]:
        """Describes one that will reach the user."""
        status, self._failure_text = self.describe(exception, status)
        self._interrupted |= status == _INTERRUPTED
        self.failure = exception
        return status, self._failure_text

    def exception_for(self, status: int, message: bytes) -> BaseException:
        failure, self.failure = self.failure, None
        if message == _HAS_FOLLOWED:  # the rest of the script is for the first learner
            return SystemExit(0)
        text = message.decode(errors="replace")
        if failure is None or (status != _INTERRUPTED and self._failure_text[:80] not in message):
            return KeyboardInterrupt() if status == _INTERRUPTED else _EXCEPTIONS[status](text)
        if isinstance(failure, errors.LopeError) and failure.__cause__ is None:
            return type(failure)(text)  # the library may have said where
        if status != _INTERRUPTED and message != self._failure_text:
            failure.add_note(f"lope: {text}")
        return failure
