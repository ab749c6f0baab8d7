"""Python's part in a run with several learners. python/native/learners.c calls these."""

import pickle
import sys
from typing import Any

from lope._host import Host
from lope._tuning import parcel


def pack(host: Host, training: dict[str, Any]) -> bytes:
    return parcel.pack(host.objects, training, reuse_actors=False)


def unpack(host: Host, pickled: bytes) -> None:
    """The first learner says all that there is to say."""
    host.quiet = True
    if not pickled:
        return
    sent: parcel.Parcel = pickle.loads(pickled)
    sys.path[:], sys.argv[:] = sent.path, sent.argv
    host.objects.named = parcel.registry_of(sent.named)
    host.objects.envs = parcel.registry_of(sent.envs)
    host.objects.models = parcel.registry_of(sent.models)


def take_logged(host: Host) -> bytes:
    return pickle.dumps([entries for batch in host.batches for entries in batch.take_logged()])


def give_logged(host: Host, pickled: bytes) -> None:
    assert host.callbacks
    host.callbacks.add_sampled(pickle.loads(pickled))
