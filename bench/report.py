"""Results, and the tables that show them."""

from dataclasses import dataclass

NOT_RUN = "not run"  # a row's figure, with the reason beside it


class LeftOut(Exception):
    """Why something cannot be run on this machine."""


@dataclass(frozen=True)
class Row:
    name: str
    target: str
    figure: str
    met: bool | None  # None where there is no target
    beside: str  # the learning result, and whatever else the figure rests on
    samples: dict[str, list[float]]


def markdown(rows: list[Row]) -> str:
    verdicts = {True: "met", False: "**missed**", None: ""}
    lines = [["Measure", "Target", "Figure", "Verdict", "Beside it"], ["---"] * 5]
    lines += [[row.name, row.target, row.figure, verdicts[row.met], row.beside] for row in rows]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)
