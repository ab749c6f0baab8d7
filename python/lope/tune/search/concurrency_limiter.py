"""Another spelling of max_concurrent_trials."""

from typing import Any

from lope.tune._arguments import require


class ConcurrencyLimiter:
    """Lets at most `max_concurrent` of a searcher's trials run at once."""

    def __init__(self, searcher: Any, max_concurrent: int, batch: bool = False) -> None:
        require("ConcurrencyLimiter", "batch", batch, False, "a trial starts when there is room")
        self.searcher = searcher
        self.max_concurrent = max_concurrent
