"""Schedulers, with Tune's parameters. docs/schedulers.md says what each does."""

from lope.tune.schedulers.async_hyperband import ASHAScheduler, AsyncHyperBandScheduler
from lope.tune.schedulers.median_stopping_rule import MedianStoppingRule
from lope.tune.schedulers.pbt import PopulationBasedTraining
from lope.tune.schedulers.trial_scheduler import FIFOScheduler

__all__ = [
    "ASHAScheduler",
    "AsyncHyperBandScheduler",
    "FIFOScheduler",
    "MedianStoppingRule",
    "PopulationBasedTraining",
]
