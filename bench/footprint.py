"""What W1 costs besides arithmetic: the wait for its first step, and resident memory."""

import re
import time
from pathlib import Path
from statistics import median

from bench.harness import Harness, result_file
from bench.report import Row
from bench.workload import load


def milliseconds_to_first_row(harness: Harness, seed: int) -> float:
    """An upper bound on the wait for the first step: the row follows a whole update."""
    folder = harness.new_folder()
    results = result_file(folder)
    seen: list[float] = []

    def wait_for_row(_: int) -> bool:
        time.sleep(0.0001)
        if results.exists() and results.stat().st_size > 0:
            seen.append(time.perf_counter())
        return not seen

    # Several iterations of one update, so that the first row does not wait for a last checkpoint.
    workload = load("W1")
    arguments = workload.arguments(8 * workload.config["train_batch_size"], 1)
    arguments.append("--set=config.min_sample_timesteps_per_iteration=1")
    start = time.perf_counter()
    run = harness.train(arguments, seed, folder, wait_for_row)
    return 1000 * (seen[0] - start if seen else run.seconds)


def startup(harness: Harness) -> list[Row]:
    target = 20
    waits = [milliseconds_to_first_row(harness, seed) for seed in harness.seeds(21)]
    return [
        Row(
            "W1, start of the process to its first result row",
            f"first step within {target} ms",
            f"{median(waits):.1f} ms",
            median(waits) <= target,
            f"from {min(waits):.1f} to {max(waits):.1f} ms; includes one whole update",
            {"milliseconds": waits},
        )
    ]


def resident_sizes(process_id: int) -> dict[str, float]:
    """VmRSS and VmHWM in MiB. A process that has just ended has neither."""
    # Not getrusage: a child's high-water mark there starts at its parent's, which is Python's.
    status = Path(f"/proc/{process_id}/status").read_text()
    sizes = re.findall(r"^(VmRSS|VmHWM):\s*(\d+) kB", status, re.MULTILINE)
    return {name: int(size) / 1024 for name, size in sizes}


def memory(harness: Harness) -> list[Row]:
    most, most_growth = 20, 0.5  # MiB
    resident: list[float] = []
    highest: list[float] = []

    def sample(process_id: int) -> bool:
        if sizes := resident_sizes(process_id):
            resident.append(sizes["VmRSS"])
            highest.append(sizes["VmHWM"])
        time.sleep(0.02 if harness.quick else 0.25)
        return True

    arguments = load("W1").arguments(harness.shorten(100_000_000, 50), 2)
    run = harness.train(arguments, 1, watcher=sample)
    tenth = max(1, len(resident) // 10)
    early, late = median(resident[tenth : 2 * tenth]), median(resident[-tenth:])
    return [
        Row(
            "W1, two threads, highest resident memory",
            f"at most {most} MiB",
            f"{max(highest):.1f} MiB",
            max(highest) <= most,
            f"{run.steps_per_s:,.0f} steps/s; return {run.return_at():.0f} at the end",
            {"highest_mib": [max(highest)]},
        ),
        Row(
            f"W1, growth over {run.steps:,} steps",
            f"flat: at most {most_growth} MiB",
            f"{late - early:+.2f} MiB",
            late - early <= most_growth,
            f"{early:.1f} MiB in the second tenth of the run, {late:.1f} MiB in the last",
            {"resident_mib": resident},
        ),
    ]
