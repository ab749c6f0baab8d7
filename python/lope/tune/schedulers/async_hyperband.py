"""Asynchronous successive halving."""

from lope.tune._arguments import require
from lope.tune.schedulers.trial_scheduler import TrialScheduler


class AsyncHyperBandScheduler(TrialScheduler):
    """Stops all but the best trials, at rungs that are ever further apart."""

    _type = "asha"

    def __init__(
        self,
        time_attr: str | None = None,
        metric: str | None = None,
        mode: str | None = None,
        max_t: float | None = None,
        grace_period: float | None = None,
        reduction_factor: float | None = None,
        brackets: int | None = None,
        stop_last_trials: bool = True,
    ) -> None:
        reason = "every trial ends at max_t, so raise that"
        require("ASHAScheduler", "stop_last_trials", stop_last_trials, True, reason)
        super().__init__(
            metric,
            mode,
            time_attr=time_attr,
            max_t=max_t,
            grace_period=grace_period,
            reduction_factor=reduction_factor,
            brackets=brackets,
        )


ASHAScheduler = AsyncHyperBandScheduler
