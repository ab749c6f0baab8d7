"""The host in a worker. python/native/trials.c calls its methods."""

import contextlib
import os
import pickle
import sys
from typing import TYPE_CHECKING, Any

from lope import _cluster, _objects
from lope._host import Host
from lope._tuning import failures, parcel

if TYPE_CHECKING:
    from lope._tuning.trainables import Runner, Step


class WorkerHost(Host):
    _parcel: parcel.Parcel
    _runner: "Runner"
    _document: dict[str, Any]
    _resources: dict[str, float]

    def __init__(self) -> None:
        super().__init__()
        self._home = os.getcwd()
        self._folder: str | None = None
        self._has_runner = False

    def keep(self, exception: BaseException, status: int) -> tuple[int, bytes]:
        if self._folder:
            failures.store(self._folder, exception)
        status, text = super().keep(exception, status)
        return status, b" ".join(text.split())  # it takes one line of error.txt

    def unpack(self, pickled: bytes) -> None:
        self._parcel = pickle.loads(pickled)
        _cluster.adopt_path(self._parcel.path)
        sys.argv[:] = self._parcel.argv
        _objects.registered_envs.update(parcel.registry_of(self._parcel.envs).data)
        _objects.registered_models.update(parcel.registry_of(self._parcel.models).data)

    def enter(
        self, folder: str, document: dict[str, Any], cpu: float, gpu: float, cards: str
    ) -> None:
        """Each trial gets its own copy of the objects in its config."""
        self._folder, self._document = folder, document
        self._resources = {"CPU": cpu, "GPU": gpu}
        self.failure = None
        self.objects = _objects.Objects()
        self.objects.named = parcel.registry_of(self._parcel.named)
        _cluster.trial_cards = cards
        os.chdir(self._home)

    def open_trial(self, restore: str | None, row: dict[str, Any] | None) -> int:
        """Gives a lope_saving."""
        from lope._tuning import trainables
        from lope.tune import session

        document = self._document
        if not self._has_runner:
            trainable = trainables.find(document["trainable"], self.objects)
            self._runner = trainables.runner_for(trainable, reuses=self._parcel.reuse_actors)
            self._has_runner = True
        assert self._folder
        context = session.TuneContext(self._folder, document["seed"], self._resources)
        trial = session.Trial(context, restore, document["metric"])
        return self._runner.open(trial, self.objects.decode(document["config"]), row)

    def step(self) -> "Step":
        return self._runner.step()

    def save(self, folder: str) -> None:
        self._runner.save(folder)

    def close_trial(self) -> None:
        """After a failure, the traceback that counts is the first."""
        if not self._has_runner:
            return
        if self.failure is None:
            self._runner.close(is_sound=True)
            return
        with contextlib.suppress(Exception):
            self._runner.close(is_sound=False)

    def dismiss(self) -> None:
        if self._has_runner:
            self._runner.dismiss()
