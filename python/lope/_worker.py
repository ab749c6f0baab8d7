"""The process in which trials run, one after another. Only lope starts it."""

import os
import signal
import sys
import threading

from lope import _native
from lope._tuning.worker_host import WorkerHost

_ENDING = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
_forker = threading.local()


def _hold_signals() -> None:
    """Or a child would ignore one that came before its first line had run."""
    _forker.mask = signal.pthread_sigmask(signal.SIG_BLOCK, _ENDING)


def _release_signals() -> None:
    signal.pthread_sigmask(signal.SIG_SETMASK, _forker.mask)


def _obey_signals() -> None:
    """A worker leaves it to the tuner to say when to stop. A pool that a trial forks must not."""
    for number in _ENDING:
        signal.signal(number, signal.SIG_DFL)
    _release_signals()


def main() -> int:
    os.register_at_fork(
        before=_hold_signals, after_in_parent=_release_signals, after_in_child=_obey_signals
    )
    host = WorkerHost()
    status = _native.run_command(host, (b"lope", b"worker"))
    host.dismiss()
    return status


if __name__ == "__main__":
    sys.exit(main())
