"""What a trial's worker says, as src/tune/executor.h declares it."""

from typing import Any, NamedTuple

SAVED, FINISHED, FAILED, LOST = 2, 4, 8, 9  # by lope_event_kind
STORAGE, ENVIRONMENT = 2, 6  # by lope_status


class Event(NamedTuple):
    kind: int
    trial: int
    row: dict[str, Any] | None = None
    awaits_verdict: bool = False
    cannot_save: bool = False
    is_repeated: bool = False
    text: bytes = b""
    status: int = 0

    @property
    def ends_job(self) -> bool:
        return self.kind >= FINISHED
