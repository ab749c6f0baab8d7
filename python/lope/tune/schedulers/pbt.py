"""Population-based training."""

from collections.abc import Callable, Mapping
from typing import Any

from lope.errors import ConfigError
from lope.tune.schedulers.trial_scheduler import TrialScheduler


class PopulationBasedTraining(TrialScheduler):
    """Replaces the worst trials with mutated copies of the best.

    A mutation is a list of values, a search space, a function that draws a value, or a dict of
    mutations. `custom_explore_fn` takes each mutated config, and gives it back amended.
    `log_config` and `require_attrs` have no effect: the lineage is always stored.
    """

    _type = "pbt"

    def __init__(
        self,
        time_attr: str | None = None,
        metric: str | None = None,
        mode: str | None = None,
        perturbation_interval: float | None = None,
        burn_in_period: float | None = None,
        hyperparam_mutations: Mapping[str, Any] | None = None,
        quantile_fraction: float | None = None,
        resample_probability: float | None = None,
        perturbation_factors: tuple[float, float] | None = None,
        custom_explore_fn: Callable[..., Any] | None = None,
        log_config: bool = True,
        require_attrs: bool = True,
        synch: bool | None = None,
    ) -> None:
        if custom_explore_fn is not None and not (
            callable(custom_explore_fn) and hyperparam_mutations
        ):
            raise ConfigError(
                "custom_explore_fn must be a function, and needs hyperparam_mutations to list "
                "the keys that change"
            )
        super().__init__(
            metric,
            mode,
            time_attr=time_attr,
            perturbation_interval=perturbation_interval,
            burn_in_period=burn_in_period,
            hyperparam_mutations=hyperparam_mutations,
            quantile_fraction=quantile_fraction,
            resample_probability=resample_probability,
            perturbation_factors=perturbation_factors,
            synch=synch,
            custom_explore_fn=custom_explore_fn,
        )
