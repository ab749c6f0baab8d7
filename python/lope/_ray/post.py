"""A node's side of a trial: an ordinary worker on a scratch folder, held by a Ray actor."""

import contextlib
import os
import subprocess
import tempfile
import time
from collections.abc import Iterator
from typing import Any, NamedTuple

from lope import _native
from lope._host import Host
from lope._ray import mirror, transfer
from lope._ray.events import Event
from lope._ray.luggage import Job
from lope._ray.transfer import Step

_QUIET_SECONDS = 1.0  # a silent trial's folder is sent this often, and an interrupt heard
_GATHER_SECONDS = 0.2  # reports that need no verdict travel together
_MOST_EVENTS = 1000

# Waits for its input to close, which any end of this process does. It is no child of this process,
# since Ray kills those. The worker is killed at the same moment, and may get one more write in.
_JANITOR = 'exec 3<&0; (read -r _ <&3; rm -rf -- "$1" || { sleep 1; rm -rf -- "$1"; }) &'


class Reply(NamedTuple):
    steps: list[Step]
    events: list[Event] | None  # None if the steps go on in `more`


class Post:
    def __init__(self, parcel: bytes, timeout_s: float, directory: str | None) -> None:
        """Trials work in `directory`, if the node has it."""
        self._scratch = os.path.abspath(tempfile.mkdtemp(prefix="lope-"))
        watched, self._lifeline = os.pipe()
        subprocess.run(
            ["sh", "-c", _JANITOR, "sh", self._scratch],
            stdin=watched,
            start_new_session=True,
            check=True,
        )
        os.close(watched)
        if directory:
            with contextlib.suppress(OSError):
                os.chdir(directory)
        self._receiver = transfer.Receiver(self._scratch, is_durable=False)
        self._worker = _native.Worker(Host(), parcel, timeout_s)
        self._folder = self._last_folder = ""

    def node(self) -> str:
        import ray

        return str(ray.get_runtime_context().get_node_id())

    def receive(self, steps: list[Step]) -> None:
        self._receiver.apply(steps)

    def start(self, job: Job, steps: list[Step], home: bytes, interrupts: bool) -> Reply:
        """`home` is the trial's folder in the experiment, which messages are to name."""
        self.receive(steps)
        paths: dict[str, Any] = {
            key: os.path.join(os.fsencode(self._scratch), job[key])
            for key in ("folder", "inheritance", "restore", "plugin")
            if job[key]
        }
        self._last_folder, self._folder = self._folder, os.fsdecode(paths["folder"])
        self._trial, self._home, self._is_interrupted = job["trial"], home, False
        self._mirror = mirror.Mirror(self._folder, os.path.join(self._scratch, "outbox"))
        cards = os.environb.get(b"CUDA_VISIBLE_DEVICES") if job["device"] != "cpu" else None
        self._worker.start(**(job | paths), cards=cards)
        return self.advance(None, interrupts)

    def advance(self, verdict: int | None, interrupts: bool) -> Reply:
        if interrupts and not self._is_interrupted:
            self._is_interrupted = True
            self._worker.interrupt()
        if verdict is not None:
            self._worker.tell(self._trial, verdict)
        self._events = list(self._listen())
        is_over = bool(self._events) and self._events[-1].ends_job
        self._batches = transfer.batches(self._mirror.changes(is_over=is_over))
        # A Trainable that is reused may touch its last trial's folder while the next one starts.
        if is_over and self._last_folder not in ("", self._folder):
            transfer.clear(self._last_folder)
        return self.more()

    def more(self) -> Reply:
        steps, is_last = next(self._batches)
        return Reply(steps, self._events if is_last else None)

    def _listen(self) -> Iterator[Event]:
        deadline = time.monotonic() + _QUIET_SECONDS
        for _ in range(_MOST_EVENTS):
            now = time.monotonic()
            fields = self._worker.wait(deadline - now) if now < deadline else None
            if fields is None:
                return
            event = Event(*fields)
            yield event._replace(text=event.text.replace(os.fsencode(self._folder), self._home))
            if event.awaits_verdict or event.ends_job:
                return
            deadline = min(deadline, time.monotonic() + _GATHER_SECONDS)

    def close(self) -> None:
        """Gives an idle worker the time to clean up."""
        del self._worker
        transfer.clear(self._scratch)
