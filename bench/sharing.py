"""Two runs at once on the same cores, against the same two in turn."""

from concurrent.futures import ThreadPoolExecutor
from statistics import median

from bench.harness import Harness
from bench.report import Row
from bench.speed import learned
from bench.workload import Workload, load

LEAST_SHARE = 0.85


def sharing_row(harness: Harness, workload: Workload, steps: int, threads: int | None) -> Row:
    arguments = workload.arguments(harness.shorten(steps), threads)
    in_turn, together, runs = [], [], []
    for seed in harness.seeds():
        seeds = [seed, seed + 100]
        in_turn.append(sum(harness.train(arguments, each).seconds for each in seeds))
        with ThreadPoolExecutor(2) as pool:
            pair = list(pool.map(harness.train, [arguments] * 2, seeds))
        together.append(max(run.seconds for run in pair))
        runs += pair
    share = median(apart / shared for apart, shared in zip(in_turn, together, strict=True))
    return Row(
        f"Two of {workload.name} at once, with {threads or 'the default'} threads each",
        f"{LEAST_SHARE:.0%} of their throughput in turn",
        f"{share:.0%}",
        share >= LEAST_SHARE,
        f"{median(together):.2f} s against {median(in_turn):.2f} s; {learned(runs)}",
        {"in_turn_seconds": in_turn, "together_seconds": together},
    )


def measure(harness: Harness) -> list[Row]:
    return [
        sharing_row(harness, load(name), steps, threads)
        for name, steps in (("W1", 1_000_000), ("W2", 100_000))
        for threads in (None, 2)
    ]
