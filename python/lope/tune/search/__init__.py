"""Searchers. Optuna's are in lope.tune.search.optuna."""

from lope.tune.search.basic_variant import BasicVariantGenerator
from lope.tune.search.concurrency_limiter import ConcurrencyLimiter
from lope.tune.search.tpe import TPESearch

__all__ = ["BasicVariantGenerator", "ConcurrencyLimiter", "TPESearch"]
