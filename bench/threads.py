"""How a run's work would be shared among many cores, from each thread's processor time."""

import json
from dataclasses import replace
from statistics import median

from bench.harness import Harness, execute
from bench.report import Row
from bench.workload import Workload, load

THREADS = (1, 2, 8, 64)


def updates_of(
    harness: Harness, workload: Workload, threads: int, updates: int
) -> dict[str, float]:
    """What bench/span.c reports of a run."""
    folder = harness.new_folder()
    report = folder.with_name("span.json")
    arguments = workload.arguments(updates * workload.config["train_batch_size"], threads)
    command = [str(harness.build / "bench" / "span"), str(report), "train", *arguments]
    execute([*command, "--device=cpu", "--seed=1", f"--out={folder}", "--json"])
    return dict(json.loads(report.read_text()))


def one_update(
    harness: Harness, workload: Workload, threads: int, updates: int
) -> dict[str, float]:
    """The difference from a run of one update, which leaves out the start and the end."""
    short, long = (updates_of(harness, workload, threads, count) for count in (1, 1 + updates))
    return {key: (long[key] - short[key]) / updates for key in long}


def as_share(share: float) -> str:
    return f"{share:.1%}" if share >= 0.001 else "under 0.1%"  # which noise hides


def rows_of(harness: Harness, workload: Workload, updates: int) -> list[Row]:
    rounds = [
        {threads: one_update(harness, workload, threads, updates) for threads in THREADS}
        for _ in harness.seeds(3)
    ]

    def middle(threads: int, key: str) -> float:
        return median(each[threads][key] for each in rounds)

    alone = middle(1, "work_seconds")
    return [
        Row(
            f"{workload.name}, {threads} threads, with a core for each",
            "",
            f"about {alone / middle(threads, 'span_seconds'):.1f}x",
            None,
            f"an update takes one thread {alone * 1e3:.1f} ms; "
            f"{as_share(middle(threads, 'serial_seconds') / alone)} of that is serial; "
            f"{middle(threads, 'barriers'):.0f} barriers; "
            f"the work grows {middle(threads, 'work_seconds') / alone:.2f}x",
            {key: [each[threads][key] for each in rounds] for key in rounds[0][threads]},
        )
        for threads in THREADS[1:]
    ]


def measure(harness: Harness) -> list[Row]:
    large = replace(load("W3"), name="W3 on the CPU")
    plans = ((load("W1"), 100), (load("W2"), 8), (large, 2))
    return [row for workload, updates in plans for row in rows_of(harness, workload, updates)]
