"""The default searcher."""

from typing import Any

from lope.tune._arguments import require


class BasicVariantGenerator:
    """Each point of the grid, with the other spaces drawn at random."""

    def __init__(
        self,
        points_to_evaluate: list[dict[str, Any]] | None = None,
        max_concurrent: int = 0,
        constant_grid_search: bool = False,
        random_state: int | None = None,
    ) -> None:
        owner = type(self).__name__
        require(
            owner,
            "points_to_evaluate",
            points_to_evaluate or None,
            None,
            "run those points as a grid_search of their own",
        )
        require(
            owner,
            "constant_grid_search",
            constant_grid_search,
            False,
            "every trial's values are drawn anew; put drawn values in a grid_search to share them",
        )
        self.max_concurrent = max_concurrent or None
        self.seed = random_state
