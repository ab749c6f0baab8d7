"""The base of a user's own trainable class."""

import os
import tempfile
import time
from collections.abc import Mapping
from typing import Any

from lope._tuning import reports, saved_state
from lope.errors import ConfigError
from lope.tune import session
from lope.tune.checkpoint import Checkpoint

# Each total, and the metric that adds to it.
_TOTALS = {
    "time_total_s": "time_this_iter_s",
    "timesteps_total": "timesteps_this_iter",
    "episodes_total": "episodes_this_iter",
}


class _Saved(Checkpoint):
    @property
    def checkpoint(self) -> Checkpoint:
        """Tune's `save` gives a result that holds the checkpoint."""
        return Checkpoint(self.path)


class Trainable:
    """Override `setup` and `step`, and to save, `save_checkpoint` and `load_checkpoint`."""

    def __init__(self, config: dict[str, Any] | None = None) -> None:
        self.config = config or {}
        self.__trial_dir = session.trial_dir()
        self.__logdir: str | None = None
        self.__counts: dict[str, Any] = {}
        self.setup(dict(self.config))

    def setup(self, config: dict[str, Any]) -> None:
        """Builds the model."""

    def step(self) -> dict[str, Any]:
        """Trains one iteration, and gives its metrics. "done": True ends the trial."""
        raise NotImplementedError

    def save_checkpoint(self, checkpoint_dir: str) -> Any:
        """Writes into the folder. It may return a path inside it, or a dict to be stored."""
        raise NotImplementedError(f"{type(self).__name__} does not define save_checkpoint")

    def load_checkpoint(self, checkpoint: Any) -> None:
        """Takes the path or the dict that save_checkpoint returned, or else the folder."""
        raise NotImplementedError(f"{type(self).__name__} does not define load_checkpoint")

    def reset_config(self, new_config: dict[str, Any]) -> bool:
        """Takes up another config in place of a new `setup`, and says whether it could."""
        return False

    def cleanup(self) -> None:
        """Releases what `setup` took."""

    @property
    def iteration(self) -> int:
        """How many have been trained."""
        return int(self.__counts.get("training_iteration", 0))

    @property
    def training_iteration(self) -> int:
        return self.iteration

    @property
    def trial_id(self) -> str:
        return os.path.basename(self.__trial_dir) if self.__trial_dir else "default"

    @property
    def trial_name(self) -> str:
        return self.trial_id

    @property
    def logdir(self) -> str:
        """The trial's folder. Outside a trial, a new one under lope_results."""
        if self.__trial_dir:
            return self.__trial_dir
        if self.__logdir is None:
            os.makedirs("lope_results", exist_ok=True)
            start = f"{type(self).__name__}-{time.strftime('%Y%m%d-%H%M%S')}-"
            self.__logdir = os.path.abspath(tempfile.mkdtemp(prefix=start, dir="lope_results"))
        return self.__logdir

    def get_config(self) -> dict[str, Any]:
        return self.config

    def train(self) -> dict[str, Any]:
        """`step`, with the count of iterations and the times added."""
        started = time.perf_counter()
        metrics = self.step()
        if not isinstance(metrics, Mapping):
            raise ConfigError(
                f"{type(self).__name__}.step returned {metrics!r:.80}, but must return a dict of "
                'metrics, such as {"loss": 0.31}'
            )
        result = {"done": False, **metrics, "time_this_iter_s": time.perf_counter() - started}
        result["training_iteration"] = self.iteration + 1
        for total, part in _TOTALS.items():
            if result.get(part) is not None:
                result.setdefault(total, (self.__counts.get(total) or 0) + result[part])
        self._take_counts(self.__counts | result)
        return result

    def _take_counts(self, row: Mapping[str, Any]) -> None:
        keys = ("training_iteration", *_TOTALS)
        self.__counts = reports.as_json({key: row[key] for key in keys if key in row})

    def save(self, checkpoint_dir: str | os.PathLike[str] | None = None) -> _Saved:
        """Writes a checkpoint, by default under `logdir`."""
        if checkpoint_dir is None:
            checkpoint_dir = os.path.join(self.logdir, f"saved_{self.iteration:06d}")
        folder = os.path.abspath(checkpoint_dir)
        os.makedirs(folder, exist_ok=True)
        saved_state.write(folder, self.save_checkpoint(folder), self.__counts)
        return _Saved(folder)

    def restore(self, checkpoint_path: str | os.PathLike[str]) -> None:
        """Loads what `save` wrote. The config stays this instance's own."""
        saved, counts = saved_state.read(os.path.abspath(checkpoint_path))
        own = self.config, self.__trial_dir, self.__logdir
        self.load_checkpoint(saved)
        self.config, self.__trial_dir, self.__logdir = own  # it may have replaced all of __dict__
        self._take_counts(counts)

    def reset(self, new_config: dict[str, Any]) -> bool:
        """`reset_config`, and if that succeeds, a fresh count of iterations."""
        before = self.config, self.__trial_dir
        self.config, self.__trial_dir = new_config, session.trial_dir()
        if not self.reset_config(new_config):
            self.config, self.__trial_dir = before
            return False
        self._take_counts({})
        return True

    def stop(self) -> None:
        self.cleanup()
