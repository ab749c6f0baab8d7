"""Trials on Ray: what an empty one costs beside Tune's, and what limits a large cluster."""

from typing import Any

from bench.harness import CORES, Harness, execute
from bench.overhead import ITERATIONS, python_milliseconds, trial_row
from bench.ray_peer import isolation
from bench.report import Row

NODES = 1000


def empty_trial(harness: Harness) -> list[Row]:
    rounds = [
        (
            python_milliseconds(harness, "lope-on-ray", "class", ITERATIONS),
            python_milliseconds(harness, "ray", "class", ITERATIONS),
        )
        for _ in harness.seeds(3)
    ]
    return [trial_row("empty trial on Ray", 1 / 3, rounds)]


def scaling(harness: Harness) -> list[Row]:
    arguments = map(str, (harness.shorten(400, 4), CORES, harness.new_folder()))
    command = [*isolation(), *harness.python(), "-m", "bench.trial_traffic", *arguments]
    found: dict[str, Any] = execute(command)[0]

    def row(name: str, measured: str, note: str, key: str) -> Row:
        return Row(name, "", measured, None, note, {key: [found[key]]})

    def rate(name: str, key: str, unit: str) -> Row:
        note = f"{1000 / found[key]:,.0f} {unit} a second: {1000 / found[key] / NODES:.2g} a node"
        return row(name, f"{found[key]:.2f} ms", f"{note} on {NODES:,} nodes", key)

    def size(name: str, key: str, note: str) -> Row:
        return row(name, f"{found[key]:,.0f} bytes", note, key)

    return [
        size("A new trial's job", "job_bytes", "PPO, pickled, before Ray's own framing"),
        size("A report", "report_bytes", "the row, and what it adds to three logs"),
        size("A checkpoint", "checkpoint_bytes", "PPO with two networks of 64, 64, and Adam"),
        rate("The driver's time for a report that awaits a verdict", "report_ms", "reports"),
        rate("Of that, in the tuner's own thread", "tuner_ms", "reports"),
        rate("The driver's time for a checkpoint", "checkpoint_ms", "checkpoints"),
    ]
