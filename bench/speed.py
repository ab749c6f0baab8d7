"""Throughput beside the machine's peak and beside Stable-Baselines3."""

import json
from dataclasses import dataclass, field
from importlib.metadata import version
from statistics import median

from bench.harness import CORES, Harness, Run
from bench.report import Row
from bench.workload import STEPS, Workload, load

SOLVED_RETURN = 475


@dataclass
class Series:
    """One workload on a number of threads: a run and a peak from every round."""

    workload: Workload
    threads: int
    runs: list[Run] = field(default_factory=list)
    peaks: list[float] = field(default_factory=list)

    def shares(self) -> list[float]:
        flop = self.workload.flop_per_step()
        pairs = zip(self.runs, self.peaks, strict=True)
        return [run.steps_per_s * flop / peak for run, peak in pairs]

    def samples(self) -> dict[str, list[float]]:
        return samples_of(self.runs) | {"peak_flop_per_s": self.peaks, "share": self.shares()}


def samples_of(runs: list[Run], prefix: str = "") -> dict[str, list[float]]:
    return {
        f"{prefix}seconds": [run.seconds for run in runs],
        f"{prefix}steps": [run.steps for run in runs],
        f"{prefix}steps_per_s": [run.steps_per_s for run in runs],
        f"{prefix}return": [run.return_at() for run in runs if run.returns],
    }


def rate(runs: list[Run]) -> str:
    return f"{median(run.steps_per_s for run in runs):,.0f} steps/s"


def learned(runs: list[Run]) -> str:
    final, steps = median(run.return_at() for run in runs), median(run.steps for run in runs)
    return f"return {final:.0f} after {steps:,.0f} steps"


def speed_ups(fast: list[Run], slow: list[Run]) -> list[float]:
    """Round by round, so that the machine's drift cancels."""
    return [one.steps_per_s / other.steps_per_s for one, other in zip(fast, slow, strict=True)]


def interleave(harness: Harness, all_series: list[Series]) -> None:
    for seed in harness.seeds():
        for series in all_series:
            arguments = series.workload.arguments(
                harness.shorten(series.workload.steps), series.threads
            )
            series.peaks.append(harness.peak(series.threads))
            series.runs.append(harness.train(arguments, seed))


def share_row(series: Series, target: float) -> Row:
    share = median(series.shares())
    return Row(
        f"{series.workload.name}, one thread",
        f"{target:.0%} of peak",
        f"{share:.1%}",
        share >= target,
        f"{rate(series.runs)}; peak {median(series.peaks) / 1e9:.0f} GFLOP/s; "
        f"{learned(series.runs)}",
        series.samples(),
    )


def scaling_row(one: Series, two: Series, target: float) -> Row:
    gain = median(speed_ups(two.runs, one.runs))
    return Row(
        f"{two.workload.name}, two threads",
        f"{target}x one thread",
        f"{gain:.2f}x",
        gain >= target,
        f"{rate(two.runs)}; the peak itself rose {median(two.peaks) / median(one.peaks):.2f}x; "
        f"{learned(two.runs)}",
        two.samples(),
    )


def share_of_peak(harness: Harness) -> list[Row]:
    w1, w2 = load("W1"), load("W2")
    w1_one, w1_two, w2_one, w2_two = Series(w1, 1), Series(w1, 2), Series(w2, 1), Series(w2, 2)
    interleave(harness, [w1_one, w1_two, w2_one, w2_two])
    return [
        share_row(w1_one, 0.65),
        share_row(w2_one, 0.78),
        scaling_row(w1_one, w1_two, 1.75),
        scaling_row(w2_one, w2_two, 1.75),
    ]


def odd_widths(harness: Harness) -> list[Row]:
    w1, w2 = load("W1"), load("W2")
    all_series = [
        Series(w1.with_widths(100, 50, steps=600_000), 1),
        Series(w1.with_widths(400, 300, steps=50_000), 1),
        Series(w2.with_widths(100, 50, steps=600_000), 1),
        Series(w2.with_widths(400, 300, steps=160_000), 1),
    ]
    interleave(harness, all_series)
    return [share_row(series, 0.45) for series in all_series]


def best_peer_threads(harness: Harness, task: str) -> int:
    if harness.quick:
        return 1
    counts = [count for count in (1, 2, 4, 8) if count <= CORES]
    return max(counts, key=lambda count: harness.train_peer(task, 8192, count, 0).steps_per_s)


def peer_name(threads: int) -> str:
    return f"Stable-Baselines3 {version('stable-baselines3')} (threads: {threads})"


def peer_row(harness: Harness, workload: Workload, steps: int, target: int | None) -> Row:
    threads = best_peer_threads(harness, workload.name)
    peer_steps = harness.shorten(32_768)
    ours, theirs = [], []
    for seed in harness.seeds():
        ours.append(harness.train(workload.arguments(harness.shorten(steps), 1), seed))
        theirs.append(harness.train_peer(workload.name, peer_steps, threads, seed))
    gain = median(speed_ups(ours, theirs))
    return Row(
        f"{workload.name}, one thread, against the peer",
        f"{target}x" if target else "",
        f"{gain:.1f}x",
        gain >= target if target else None,
        f"lope: {rate(ours)}, {learned(ours)} "
        f"({median(run.return_at(peer_steps) for run in ours):.0f} after {peer_steps:,}). "
        f"{peer_name(threads)}: {rate(theirs)}, {learned(theirs)}",
        samples_of(ours) | samples_of(theirs, "peer_"),
    )


def against_the_peer(harness: Harness) -> list[Row]:
    w1, w2 = load("W1"), load("W2")
    return [peer_row(harness, w1, w1.steps, 40), peer_row(harness, w2, 100_000, None)]


def time_to_solve(harness: Harness) -> list[Row]:
    target = 50
    stop = json.dumps({"episode_return_mean": SOLVED_RETURN, STEPS: 1_000_000})
    arguments = ["--run=PPO", "--env=CartPole-v1", f"--stop={stop}"]
    threads = best_peer_threads(harness, "solve")
    ours, theirs = [], []
    for seed in harness.seeds():
        ours.append(harness.train(arguments, seed))
        theirs.append(harness.train_peer("solve", 150_000, threads, seed))

    def seconds(runs: list[Run]) -> float:
        return median(run.seconds for run in runs)

    def solved(runs: list[Run]) -> int:
        return sum(run.return_at() >= SOLVED_RETURN for run in runs)

    def summary(runs: list[Run]) -> str:
        return f"{seconds(runs):.2f} s, {learned(runs)}, {solved(runs)} of {len(runs)} solved"

    gain = seconds(theirs) / seconds(ours)
    return [
        Row(
            f"CartPole-v1 to a last-100 mean of {SOLVED_RETURN}, whole process",
            f"{target}x sooner",
            f"{gain:.1f}x",
            gain >= target and solved(ours) == len(ours),
            f"lope: {summary(ours)}. {peer_name(threads)}: {summary(theirs)}",
            samples_of(ours) | samples_of(theirs, "peer_"),
        )
    ]
