"""The names that RLlib had in 2021, as thin aliases. New scripts use lope.algorithms."""

import os
from typing import Any

from lope.algorithms.algorithm import Algorithm, SavedCheckpoint

__all__ = ["Trainer"]


class Trainer(Algorithm):
    """What an algorithm did differently then."""

    def compute_action(self, *arguments: Any, **options: Any) -> Any:
        return self.compute_single_action(*arguments, **options)

    def save(self, checkpoint_dir: str | os.PathLike[str] | None = None) -> SavedCheckpoint:
        """Each iteration's checkpoint has a folder of its own within `checkpoint_dir`."""
        return super().save(self._checkpoint_folder(checkpoint_dir or self.logdir))

    def evaluate(self, episodes: int | None = None) -> dict[str, Any]:
        return {"evaluation": super().evaluate(episodes)}
