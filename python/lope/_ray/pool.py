"""The tuner's cluster, as src/tune/cluster.h describes it. python/native/cluster.c calls it.

The tuner's thread only passes words to and from a thread of the pool's, on which each job is a
coroutine. So one trial's large checkpoint delays no other's verdict.
"""

import asyncio
import os
import queue
import threading
from collections.abc import Callable
from typing import Any

from lope._host import Host
from lope._ray import connection, events, luggage, transfer
from lope._ray.events import Event
from lope._ray.luggage import Job
from lope._ray.post import Reply
from lope._ray.staff import Place, Request, Staff
from lope._tuning import failures

_AT_ONCE_BYTES = 1 << 16  # adding this little to files takes less than a change of thread would


def open_for(
    host: Host,
    cpu: float,
    spare_cpu: float,
    runner_cpu: float,
    gpu: float,
    waits: bool,
    parcel: bytes,
    timeout_s: float,
) -> tuple[float, int, int]:
    """Gives the fields of a lope_grant."""
    nodes = connection.nodes()
    largest = max((node.cpus for node in nodes if node.gpus >= gpu and node.cpus), default=None)
    request = Request(
        max(cpu, min(cpu + spare_cpu, largest or cpu + spare_cpu)), gpu, waits, runner_cpu
    )
    room = request.room_on(nodes)
    if not room:
        host.say(True, "no node of the Ray cluster can hold a trial yet; waiting for one")
    host.pool = Pool(host, request, parcel, timeout_s)
    return request.cpu, len(nodes), room


def _is_quick(steps: list[transfer.Step]) -> bool:
    only_adds = all(step[0] == "append" for step in steps)
    return only_adds and sum(len(step[-1]) for step in steps) <= _AT_ONCE_BYTES


class Pool:
    def __init__(self, host: Host, request: Request, parcel: bytes, timeout_s: float) -> None:
        self._host = host
        self._errors = connection.connect().exceptions
        self._news: queue.SimpleQueue[Event | str | Exception | None] = queue.SimpleQueue()
        self._staff = Staff(request, parcel, timeout_s, self._news.put)
        self._verdicts: dict[int, asyncio.Future[int]] = {}  # that are awaited, by trial
        self._closed = asyncio.Event()
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._run, name="lope-pool", daemon=True)
        self._thread.start()

    def staff(self, wanted: int) -> int:
        is_first, self._staff.wanted = not self._staff.wanted, wanted
        if is_first:
            self._post(lambda: self._staff.spawn(self._staff.follow_cluster()))
        return len(self._staff.ready)

    def start(self, job: Job) -> None:
        self._post(lambda: self._staff.spawn(self._serve(job)))

    def tell(self, trial: int, verdict: int) -> None:
        self._post(lambda: self._verdicts.pop(trial).set_result(verdict))

    def interrupt(self) -> None:
        self._post(self._staff.interrupt)

    def wait(self, seconds: float) -> Event | None:
        try:
            news = self._news.get(timeout=seconds)
        except queue.Empty:
            return None
        if isinstance(news, Exception):
            raise news
        if isinstance(news, str):
            self._host.say(True, news)
            return None
        return news

    def close(self) -> None:
        """Returns once nothing writes to the experiment's folder any more."""
        self._host.pool = None
        self._post(self._closed.set)
        self._thread.join()

    def _post(self, call: Callable[[], Any]) -> None:
        self._loop.call_soon_threadsafe(call)

    def _run(self) -> None:
        with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
            runner.run(self._closed.wait())
            runner.run(self._staff.close())

    async def _serve(self, job: Job) -> None:
        trial, folder = job["trial"], os.path.abspath(os.fsdecode(job["folder"]))
        if not (place := await self._staff.take_idle()):
            self._news.put(Event(events.LOST, trial))
            return
        host = self._staff.host_of(place)
        try:
            end = await self._run_job(place, job, folder)
        except self._errors.RayTaskError as error:
            end = self._failure(job, events.ENVIRONMENT, f"on the Ray node {host}", error)
        except self._errors.RayError as error:
            if getattr(error, "preempted", False) or not await self._staff.has_node(place):
                end = Event(events.LOST, trial, text=f"the Ray node {host} was lost".encode())
            else:
                end = self._failure(job, events.ENVIRONMENT, f"its actor on {host} died", error)
        except OSError as error:
            end = self._failure(job, events.STORAGE, "its files cannot be kept", error)
        else:
            self._staff.idle.append(place)
            self._news.put(end)
            return
        self._staff.drop(place)
        self._news.put(end)

    def _failure(self, job: Job, status: int, what: str, error: Exception) -> Event:
        message = failures.printable(f"{what}: {connection.reason_of(error)}")
        failures.store(os.fsdecode(job["folder"]), Exception(), message)
        return Event(
            events.FAILED, job["trial"], text=message.encode(errors="replace"), status=status
        )

    async def _run_job(self, place: Place, job: Job, folder: str) -> Event:
        """Passes on all its events but the last, which it gives."""

        def prepare() -> Any:
            receiver = transfer.Receiver(folder, is_durable=True)
            moved, steps = luggage.pack(job, place.plugins)
            batches = transfer.batches(steps)
            return receiver, moved, batches, next(batches)

        receiver, moved, batches, (steps, is_last) = await asyncio.to_thread(prepare)
        while not is_last:
            await place.call("receive", steps)
            steps, is_last = await asyncio.to_thread(next, batches)
        reply: Reply = await place.call("start", moved, steps, job["folder"])
        while True:
            if _is_quick(reply.steps):
                receiver.apply(reply.steps)
            else:
                await asyncio.to_thread(receiver.apply, reply.steps)
            if reply.events is None:
                reply = await place.call("more")
                continue
            verdict = None
            for given in reply.events:
                event = self._at_home(given, job)
                if event.ends_job:
                    return event
                if event.awaits_verdict:
                    verdict = self._verdicts[event.trial] = self._loop.create_future()
                self._news.put(event)
            answer = await verdict if verdict else None
            reply = await place.call("advance", answer)

    @staticmethod
    def _at_home(event: Event, job: Job) -> Event:
        """Whatever a node says, it speaks of its own trial and of files in that trial's folder."""
        text = event.text
        if event.kind == events.SAVED:
            name = os.fsdecode(os.path.basename(text))
            text = os.fsencode(transfer.inside(os.fsdecode(job["folder"]), name))
        return event._replace(trial=job["trial"], text=text)
