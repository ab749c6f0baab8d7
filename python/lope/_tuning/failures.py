"""A trial's exception, on its way through error.txt from the process that raised it to the user."""

import builtins
import contextlib
import os
import re
import traceback

from lope.errors import TrialError

_PACKAGE = os.path.dirname(os.path.dirname(__file__)) + os.sep
_FILE = "error.txt"
# A traceback's lines are indented, which sets them apart from the one line of each failure.
_MARGIN = "  | "
_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def store(folder: str, exception: BaseException, message: str | None = None) -> None:
    """Adds the traceback, from the user's first frame. A worker's `message` is added for it."""
    frames = exception.__traceback__
    while frames and frames.tb_frame.f_code.co_filename.startswith(_PACKAGE):
        frames = frames.tb_next
    lines = []
    if frames or exception.__cause__ or hasattr(exception, "__notes__"):
        text = "".join(traceback.format_exception(type(exception), exception, frames))
        lines = [_MARGIN + line for line in text.splitlines()]
    with (
        contextlib.suppress(OSError),  # the failure itself is still reported
        open(os.path.join(folder, _FILE), "a", encoding="utf-8", errors="replace") as file,
    ):
        file.writelines(f"{line}\n" for line in lines + ([message] if message else []))


def traceback_in(folder: str) -> str:
    """That of the trial's last failure, or "" if it had none."""
    try:
        with open(os.path.join(folder, _FILE), encoding="utf-8", errors="replace") as file:
            lines = file.read().split("\n")[:-2]
    except OSError:
        return ""
    start = len(lines)
    while start > 0 and lines[start - 1].startswith(_MARGIN):
        start -= 1
    return "\n".join(line.removeprefix(_MARGIN) for line in lines[start:])


def printable(text: str) -> str:
    return _CONTROLS.sub(lambda found: f"\\x{ord(found[0]):02x}", text)


def as_exception(folder: str, message: str) -> TrialError:
    """It is also an instance of the user's exception's class, if that is a built-in one."""
    text = traceback_in(folder)
    kind: type[TrialError] = TrialError
    raised = getattr(builtins, message.partition(":")[0], None)
    if text and isinstance(raised, type) and issubclass(raised, Exception):
        with contextlib.suppress(TypeError):
            members = {"__str__": Exception.__str__, "__init__": Exception.__init__}
            kind = type(f"TrialError({raised.__name__})", (TrialError, raised), members)
    return kind(f"{message}\n\n{text}" if text else message)
