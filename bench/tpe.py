"""TPE beside Optuna's: the time of a suggestion, and the regret of a search."""

import sys
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from statistics import median
from typing import Any

from bench.harness import CORES, Harness, execute
from bench.objectives import OBJECTIVES
from bench.report import Row
from bench.searchers import OPTUNA_SAMPLERS

SEARCHERS = ("lope", *OPTUNA_SAMPLERS)
TRIALS = 100
STARTUP_TRIALS = 10  # the default of both
TIMED_SUGGESTIONS = 9


def search(
    harness: Harness, searcher: str, objective: str, trials: int, startup: int, seeds: Iterable[int]
) -> Any:
    program = str(harness.build / "bench" / "search") if searcher == "lope" else searcher
    arguments = map(str, (program, objective, trials, startup, *seeds))
    return execute([sys.executable, "-m", "bench.searchers", *arguments])[0]


def milliseconds(harness: Harness, searcher: str, history: int, seed: int) -> float:
    """Of a suggestion that follows `history` random trials."""
    result = search(harness, searcher, "Hartmann-6", history + TIMED_SUGGESTIONS, history, [seed])
    seconds: list[float] = result["seconds"]
    return 1000 * median(seconds)


def speed_row(harness: Harness) -> Row:
    times: dict[str, list[float]] = {name: [] for name in (*SEARCHERS, "lope_at_10000")}
    for seed in harness.seeds():
        for searcher in SEARCHERS:
            times[searcher].append(milliseconds(harness, searcher, 1000, seed))
        times["lope_at_10000"].append(milliseconds(harness, "lope", 10_000, seed))
    rounds = zip(*(times[searcher] for searcher in SEARCHERS), strict=True)
    ratio = median(min(theirs) / ours for ours, *theirs in rounds)
    optuna = ", ".join(f"{median(times[name]):.1f} ms {name}" for name in OPTUNA_SAMPLERS)
    return Row(
        "A suggestion at 1,000 trials, six parameters",
        "10x as fast as the faster of Optuna's",
        f"{ratio:.0f}x",
        ratio >= 10,
        f"lope {median(times['lope']):.2f} ms, and {median(times['lope_at_10000']):.2f} ms at "
        f"10,000 trials; Optuna {optuna}",
        times,
    )


def regret_row(harness: Harness, objective: str) -> Row:
    def regrets_of(searcher: str) -> list[float]:
        result = search(harness, searcher, objective, TRIALS, STARTUP_TRIALS, harness.seeds(20))
        return list(result["regrets"])

    with ThreadPoolExecutor(CORES) as pool:
        regrets = dict(zip(SEARCHERS, pool.map(regrets_of, SEARCHERS), strict=True))
    ours, theirs = median(regrets["lope"]), {key: median(regrets[key]) for key in OPTUNA_SAMPLERS}
    return Row(
        f"{objective}, median regret after {TRIALS} trials",
        f"at most {min(theirs.values()):.3g}, the better of Optuna's",
        f"{ours:.3g}",
        ours <= min(theirs.values()),
        "Optuna " + ", ".join(f"{regret:.3g} {name}" for name, regret in theirs.items()),
        regrets,
    )


def against_optuna(harness: Harness) -> list[Row]:
    return [speed_row(harness), *(regret_row(harness, objective) for objective in OBJECTIVES)]
