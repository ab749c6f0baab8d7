"""Median stopping."""

from lope.tune._arguments import require
from lope.tune.schedulers.trial_scheduler import TrialScheduler


class MedianStoppingRule(TrialScheduler):
    """Stops a trial that has never been as good as the typical one."""

    _type = "median"

    def __init__(
        self,
        time_attr: str | None = None,
        metric: str | None = None,
        mode: str | None = None,
        grace_period: float | None = None,
        min_samples_required: int | None = None,
        min_time_slice: float = 0,
        hard_stop: bool = True,
    ) -> None:
        reason = "lope's median rule never pauses a trial"
        require("MedianStoppingRule", "min_time_slice", min_time_slice, 0, reason)
        require("MedianStoppingRule", "hard_stop", hard_stop, True, reason)
        super().__init__(
            metric,
            mode,
            time_attr=time_attr,
            grace_period=grace_period,
            min_samples_required=min_samples_required,
        )
