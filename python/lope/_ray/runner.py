"""One runner's actor, as the learner sees it: the calls that it has yet to answer."""

import collections
import dataclasses
import math
import queue
import time
from collections.abc import Mapping
from concurrent.futures import Future
from typing import Any

from lope._envs.link import Failure, LostError
from lope._ray import actors
from lope._ray.connection import reason_of
from lope._ray.outpost import PULSES_A_TIMEOUT, Outpost, pulses
from lope.errors import ConfigError, DeviceError, LopeError

WITH_ITS_NODE = "was lost with its node"
_SECONDS_TO_START = 1800.0


@dataclasses.dataclass
class _Call:
    method: str
    arguments: tuple[Any, ...] = ()
    reference: Any = None  # once it is sent


class Runner:
    """It can be called before it has an actor. Whenever its oldest call is over, well or not, it
    puts itself and that call's future in `answered`."""

    def __init__(
        self, ray: Any, number: int, answered: "Answered", timeout: float | None, pulse_key: bytes
    ) -> None:
        self.number = number  # from 1
        self.weights: list[Any] = [None, None]  # the latest of each kind that it has been sent
        self.future: Future[Any] | None = None  # of its oldest call
        self._ray, self._answered, self._timeout = ray, answered, timeout or math.inf
        self._pulse_key, self._pulse = pulse_key, None
        self._actor: Any = None
        self._calls = collections.deque([_Call("open")])

    @property
    def has_started(self) -> bool:
        return self._actor is not None and not (self._calls and self._calls[0].method == "open")

    def start(self, options: Mapping[str, Any]) -> None:
        """Also for one whose actor Ray has not started, and is to be given up."""
        self.kill()
        opening, *others = self._calls
        self._actor, opening.reference = actors.start(Outpost, **options)
        for call in others:
            self._send(call)
        self._watch()

    def _watch(self) -> None:
        self._since = time.monotonic()  # when the oldest call last showed a sign of life
        self.future = future = self._calls[0].reference.future()
        future.add_done_callback(lambda done: self._answered.put((self, done)))

    def _send(self, call: _Call) -> Any:
        call.reference = self._actor.call.remote("serve", call.method, *call.arguments)
        return call.reference

    def call(self, method: str, *arguments: Any) -> None:
        self._calls.append(_Call(method, arguments))
        if self._actor is not None:
            self._send(self._calls[-1])
            if len(self._calls) == 1:
                self._watch()

    def take_answer(self, future: Future[Any]) -> tuple[str, Any]:
        """The method and its result. Raises what the runner raised, or LostError."""
        errors = self._ray.exceptions
        try:
            answer = future.result()
        except (errors.RayActorError, errors.ObjectLostError, errors.OutOfMemoryError) as error:
            raise LostError(_fate(str(error))) from None
        except errors.RayError as error:
            raise DeviceError(f"Ray cannot run runner {self.number}: {reason_of(error)}") from None
        method, self.future = self._calls.popleft().method, None
        if self._calls:
            self._watch()
        if method == "open" and answer:
            raise ConfigError(answer)
        if not isinstance(answer, Failure):
            return method, answer
        failure = answer.exception(self.number)
        if isinstance(failure, LopeError) and failure.__cause__ is None:
            raise type(failure)(f"runner {self.number}: {failure}")
        raise failure

    def require_life(self) -> None:
        """Raises LostError if it has hung. Only a rollout that is late costs a message."""
        if not self.future or not self.has_started or self.future.done():
            return
        samples = self._calls[0].method == "sample"
        seconds = self._timeout if samples else _SECONDS_TO_START
        if time.monotonic() - self._since < seconds * (1 + 1 / PULSES_A_TIMEOUT):
            return
        pulse = pulses()._internal_kv_get(self._pulse_key)
        if pulse in (None, self._pulse) and not self.future.done():
            raise LostError(f"gave no answer in {seconds:g} s")
        self._pulse, self._since = pulse, time.monotonic()

    def dismiss(self) -> Any:
        """A reference to the closing of its environments."""
        for call in list(self._calls)[1:]:
            self._ray.cancel(call.reference)
        return self._send(_Call("close"))

    def kill(self) -> None:
        if self._actor is not None:
            self._ray.kill(self._actor)
        self._actor = self.future = None


Answered = queue.SimpleQueue[tuple[Runner, Future[Any]]]


def _fate(explanation: str) -> str:
    if "node has died" in explanation or "node was terminated" in explanation:
        return WITH_ITS_NODE
    return "ran out of memory" if "low on memory" in explanation else "died"
