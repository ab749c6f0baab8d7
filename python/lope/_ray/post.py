"""A node's side of a trial: an ordinary worker on a scratch folder, held by a Ray actor."""

import contextlib
import json
import os
import secrets
import subprocess
import tempfile
import time
from typing import Any, NamedTuple

from lope import _cluster, _native
from lope._host import Host
from lope._ray import connection, mirror, transfer
from lope._ray.events import Event
from lope._ray.luggage import Job
from lope._ray.transfer import Step

_LOOK_SECONDS = 5  # between looks at the folder of a trial that says nothing
_MOST_LOOKS = 12  # in one call
_LISTEN_SECONDS = 0.1  # how soon an interrupt is passed on
_GATHER_SECONDS = 0.2  # reports that need no verdict travel together
_MOST_EVENTS = 1000

# Waits for its input to close, which any end of this process does. It is no child of this process,
# since Ray kills those. The worker is killed at the same moment, and may get one more write in.
_JANITOR = 'exec 3<&0; (read -r _ <&3; rm -rf -- "$1" || { sleep 1; rm -rf -- "$1"; }) &'


class Reply(NamedTuple):
    steps: list[Step]
    events: list[Event] | None  # None if the steps go on in `more`


def _way_in() -> dict[str, Any]:
    """How a process on this node connects, so that its actors get what this one was given."""
    ray = connection.connect()
    context = ray.get_runtime_context()
    return {
        "address": context.gcs_address,
        "_node_ip_address": ray.util.get_node_ip_address(),
        "runtime_env": dict(context.runtime_env),
    }


class Post:
    """`interrupt` may come at any time, on another thread. The other calls come one by one."""

    def __init__(self, parcel: bytes, timeout_s: float, directory: str | None, waits: bool) -> None:
        """Trials work in `directory`, if the node has it. `waits` is for their runners."""
        os.environ[_cluster.TRIALS_CLUSTER] = json.dumps(_way_in() | {"wait_for_nodes": waits})
        self._scratch = os.path.join(tempfile.gettempdir(), f"lope-{secrets.token_hex(8)}")
        watched, self._lifeline = os.pipe()
        subprocess.run(
            ["sh", "-c", _JANITOR, "sh", self._scratch],
            stdin=watched,
            start_new_session=True,
            check=True,
        )
        os.close(watched)
        os.mkdir(self._scratch, 0o700)  # only now, so that no kill can leave it behind
        if directory:
            with contextlib.suppress(OSError):
                os.chdir(directory)
        self._receiver = transfer.Receiver(self._scratch, is_durable=False)
        self._worker = _native.Worker(Host(), parcel, timeout_s)
        self._folder = self._last_folder = ""
        self._is_interrupted = False

    def node(self) -> str:
        return str(connection.connect().get_runtime_context().get_node_id())

    def receive(self, steps: list[Step]) -> None:
        self._receiver.apply(steps)

    def start(self, job: Job, steps: list[Step], home: bytes) -> Reply:
        """`home` is the trial's folder in the experiment, which messages are to name."""
        self.receive(steps)
        paths: dict[str, Any] = {
            key: os.path.join(os.fsencode(self._scratch), job[key])
            for key in ("folder", "inheritance", "restore", "plugin")
            if job[key]
        }
        self._last_folder, self._folder = self._folder, os.fsdecode(paths["folder"])
        self._trial, self._home, self._was_told = job["trial"], home, False
        self._mirror = mirror.Mirror(self._folder, os.path.join(self._scratch, "outbox"))
        cards = os.environb.get(b"CUDA_VISIBLE_DEVICES") if job["device"] != "cpu" else None
        self._worker.start(**(job | paths), cards=cards)
        return self.advance(None)

    def interrupt(self) -> None:
        self._is_interrupted = True

    def _pass_on_interrupt(self) -> None:
        if self._is_interrupted and not self._was_told:
            self._was_told = True
            self._worker.interrupt()

    def advance(self, verdict: int | None) -> Reply:
        """Waits for something to tell, so that a silent trial costs the driver next to nothing."""
        self._pass_on_interrupt()
        if verdict is not None:
            self._worker.tell(self._trial, verdict)
        for _ in range(_MOST_LOOKS):
            self._events = self._listen()
            is_over = bool(self._events) and self._events[-1].ends_job
            steps = self._mirror.changes(is_over=is_over)
            if steps or self._events:
                break
        self._batches = transfer.batches(steps)
        # A Trainable that is reused may touch its last trial's folder while the next one starts.
        if is_over and self._last_folder not in ("", self._folder):
            transfer.clear(self._last_folder)
        return self.more()

    def more(self) -> Reply:
        steps, is_last = next(self._batches)
        return Reply(steps, self._events if is_last else None)

    def _listen(self) -> list[Event]:
        heard: list[Event] = []
        deadline = time.monotonic() + _LOOK_SECONDS
        while len(heard) < _MOST_EVENTS and (left := deadline - time.monotonic()) > 0:
            self._pass_on_interrupt()
            if fields := self._worker.wait(min(left, _LISTEN_SECONDS)):
                event = Event(*fields)
                text = event.text.replace(os.fsencode(self._folder), self._home)
                heard.append(event._replace(text=text) if text else event)
                if event.awaits_verdict or event.ends_job:
                    break
                deadline = min(deadline, time.monotonic() + _GATHER_SECONDS)
        return heard

    def close(self) -> None:
        """Gives an idle worker the time to clean up."""
        del self._worker
        transfer.clear(self._scratch)
