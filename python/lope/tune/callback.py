"""Watching an experiment from the script."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from lope.tune.experiment import Trial


class Callback:
    """Its methods are called in the script's own thread. `iteration` counts the events so far."""

    def setup(self, **info: Any) -> None:
        """Before any trial."""

    def on_trial_start(
        self, iteration: int, trials: list[Trial], trial: Trial, **info: Any
    ) -> None:
        """Also after each pause and each retry."""

    def on_trial_result(
        self, iteration: int, trials: list[Trial], trial: Trial, result: dict[str, Any], **info: Any
    ) -> None:
        """After each report."""

    def on_trial_complete(
        self, iteration: int, trials: list[Trial], trial: Trial, **info: Any
    ) -> None:
        """The trial has finished, or a scheduler has stopped it."""

    def on_trial_error(
        self, iteration: int, trials: list[Trial], trial: Trial, **info: Any
    ) -> None:
        """The trial has failed."""

    def on_experiment_end(self, trials: list[Trial], **info: Any) -> None:
        """After the last trial."""

    def _after_interruption(self, trials: list[Trial]) -> None:
        """For lope's own: Ctrl-C or an exception is ending the experiment."""
