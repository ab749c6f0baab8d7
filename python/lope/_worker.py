"""The process in which trials run, one after another. Only lope starts it."""

import os
import signal
import sys

from lope import _native
from lope._tuning.worker_host import WorkerHost


def _obey_signals() -> None:
    """A worker leaves it to the tuner to say when to stop. A pool that a trial forks must not."""
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.SIG_DFL)


def main() -> int:
    os.register_at_fork(after_in_child=_obey_signals)
    host = WorkerHost()
    status = _native.run_command(host, (b"lope", b"worker"))
    host.dismiss()
    return status


if __name__ == "__main__":
    sys.exit(main())
