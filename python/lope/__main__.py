"""The lope command with Python as its host, which adds Python's environments and models."""

import contextlib
import importlib
import io
import itertools
import os
import signal
import sys
import traceback

from lope import _native
from lope._host import Host
from lope.errors import LopeError

# The files whose frames lead to the user's code, and tell the user nothing.
_MACHINERY = (os.path.dirname(__file__) + os.sep, importlib.__file__, "<frozen importlib.")


class _CommandHost(Host):
    def is_interrupted(self) -> bool:
        return _native.is_signalled() or super().is_interrupted()

    def say(self, is_warning: bool, message: bytes | str) -> None:
        text = message if isinstance(message, str) else message.decode(errors="replace")
        if is_warning or not self.quiet:
            _write_error(f"{'warning' if is_warning else 'note'}: {text}\n")

    def keep(self, exception: BaseException, status: int) -> tuple[int, bytes]:
        """The command prints one line about it. The user's own gets its traceback first."""
        if not isinstance(exception, LopeError):
            _print_traceback(exception)
        return super().keep(exception, status)


def _print_traceback(exception: BaseException) -> None:
    frames = exception.__traceback__
    while frames and frames.tb_frame.f_code.co_filename.startswith(_MACHINERY):
        if not frames.tb_next and not isinstance(exception, SyntaxError):  # which has its own place
            break
        frames = frames.tb_next
    _write_error("".join(traceback.format_exception(type(exception), exception, frames)))


def _write_error(text: str) -> None:
    if not sys.stderr:
        return
    has_view = sys.stderr.isatty() and os.environ.get("TERM", "dumb") != "dumb"
    with contextlib.suppress(OSError):  # a closed pipe must not end the training
        sys.stderr.write(("\r\033[J" if has_view else "") + text)


def main() -> int:
    words = sys.argv[1:]
    flags = set(itertools.takewhile("--".__ne__, words))
    # Last, so that a file in a folder from elsewhere cannot take the place of an installed module.
    with contextlib.suppress(FileNotFoundError):
        sys.path.append(os.getcwd())
    # The command sets its own handler once it has something to save.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    if "--json" in flags:
        sys.stdout = sys.stderr
    elif isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(line_buffering=True)  # C's stdout is another buffer

    host = _CommandHost(quiet="--quiet" in flags)
    status = _native.run_command(host, (b"lope", *map(os.fsencode, words)))
    if "--json" in flags:
        os.dup2(2, 1)  # for what is printed as the interpreter ends
    return status


if __name__ == "__main__":
    sys.exit(main())
