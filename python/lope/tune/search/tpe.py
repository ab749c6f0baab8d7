"""lope's own model-based searcher."""

import dataclasses


@dataclasses.dataclass
class TPESearch:
    """The tree-structured Parzen estimator, over all parameters jointly."""

    metric: str | None = None
    mode: str | None = None
    n_startup_trials: int | None = None
    n_ei_candidates: int | None = None
    seed: int | None = None
