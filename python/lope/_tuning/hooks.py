"""What python/native/trials.c calls in the process that runs an experiment."""

import math
import os
from typing import Any

from lope import _cluster
from lope._host import Host
from lope._tuning.experiment_host import ExperimentHost

_ANSWERS = {None: 0, "stop": 1, "stop_all": 2}  # by lope_answer
_MOST = 2**20


def terms(host: Host) -> tuple[int, int, bool, bool, bool]:
    """The fields of a lope_terms."""
    cpus, gpus = _cluster.limits()
    cores = 0 if cpus is None else max(1, min(math.floor(cpus), _MOST))
    cards = -1 if gpus is None else min(math.ceil(gpus), _MOST)
    if not isinstance(host, ExperimentHost):
        return cores, cards, False, False, False
    return cores, cards, host.observer is not None, host.observer_stops, not host.retry_failed


def pack(host: Host, document: dict[str, Any]) -> bytes:
    from lope._tuning import parcel

    reuses = isinstance(host, ExperimentHost) and host.reuse_actors
    return parcel.pack(host.objects, document, reuse_actors=reuses)


def hear(
    host: Host,
    kind: Any,
    folder: str,
    config: dict[str, Any] | None,
    row: dict[str, Any] | None,
    failure: bytes | None,
) -> int:
    if not isinstance(host, ExperimentHost):
        return _ANSWERS[None]
    error = None if failure is None else failure.decode(errors="replace")
    return _ANSWERS[host.hear(kind, os.path.abspath(folder), config, row, error)]
