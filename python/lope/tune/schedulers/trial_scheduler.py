"""A scheduler here is only its settings. The library does the scheduling."""

from typing import Any, ClassVar


class TrialScheduler:
    """A parameter that is left as None has lope's default."""

    _type: ClassVar[str]

    def __init__(self, metric: str | None, mode: str | None, **settings: Any) -> None:
        self.metric = metric
        self.mode = mode
        given = {key: value for key, value in settings.items() if value is not None}
        self._settings = {"type": self._type, **given}

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self._settings}>"


class FIFOScheduler(TrialScheduler):
    """Runs each trial to its end."""

    _type = "fifo"

    def __init__(self) -> None:
        super().__init__(None, None)
