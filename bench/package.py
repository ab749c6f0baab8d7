"""The Python package, beside the command line, bare environments and the peers."""

import sys
from importlib.metadata import version
from statistics import median

from bench.harness import CORES, Harness, Run, execute
from bench.ray_peer import isolation
from bench.report import Row
from bench.speed import best_peer_threads, learned, peer_name, rate, samples_of, speed_ups
from bench.workload import load

TIME_IMPORT = """
import json, sys, time
import gymnasium, numpy
start = time.perf_counter()
import {modules}
milliseconds = 1000 * (time.perf_counter() - start)
print(json.dumps([milliseconds, [name for name in ("torch", "ray") if name in sys.modules]]))
"""

JOB_RUNNERS = 8


def in_python(harness: Harness, task: str, steps: int, seed: int) -> Run:
    return harness.timed_inside(["bench.in_python", task, str(steps), str(seed)], harness.scratch)


def built_in_row(harness: Harness) -> Row:
    w1 = load("W1")
    steps = harness.shorten(w1.steps)
    python, command = [], []
    for seed in harness.seeds():
        python.append(in_python(harness, "built-in", steps, seed))
        command.append(harness.train(w1.arguments(steps, 1), seed))
    share = median(speed_ups(python, command))
    return Row(
        "W1 from Python, one thread",
        "95% of the command line's speed",
        f"{share:.1%}",
        share >= 0.95,
        f"Python: {rate(python)}, {learned(python)}. Command: {rate(command)}, {learned(command)}",
        samples_of(python) | samples_of(command, "command_"),
    )


def import_row(harness: Harness, modules: str, most_milliseconds: int | None) -> Row:
    command = [*harness.python(), "-c", TIME_IMPORT.format(modules=modules)]
    execute(command)  # compiles the modules
    results = [execute(command)[0] for _ in harness.seeds(11)]
    times, heavy = [result[0] for result in results], results[0][1]
    return Row(
        f"`import {modules}`, beyond NumPy and Gymnasium",
        f"{most_milliseconds} ms, without torch or ray" if most_milliseconds else "",
        f"{median(times):.1f} ms",
        median(times) <= most_milliseconds and not heavy if most_milliseconds else None,
        f"it imports {' and '.join(heavy) or 'neither torch nor ray'}",
        {"milliseconds": times},
    )


def against_the_command(harness: Harness) -> list[Row]:
    return [
        built_in_row(harness),
        import_row(harness, "lope", 50),
        import_row(harness, "lope.algorithms.ppo, lope.tune", None),
    ]


def gymnasium_cartpole(harness: Harness) -> list[Row]:
    steps, peer_steps = harness.shorten(300_000), harness.shorten(32_768)
    threads = best_peer_threads(harness, "W1")
    ours, bare, alike, theirs = [], [], [], []
    for seed in harness.seeds():
        bare.append(in_python(harness, "bare", steps, seed))
        ours.append(in_python(harness, "gymnasium", steps, seed))
        alike.append(in_python(harness, "bare-numpy", steps, seed))
        theirs.append(harness.train_peer("W1", peer_steps, threads, seed))
    share, gain = median(speed_ups(ours, bare)), median(speed_ups(ours, theirs))
    return [
        Row(
            "W1 on Gymnasium's CartPole, in process, one thread",
            "60% of its rate with no learning",
            f"{share:.1%}",
            share >= 0.6,
            f"lope: {rate(ours)}, {learned(ours)}. Stepping alone: {rate(bare)}",
            samples_of(ours) | samples_of(bare, "bare_"),
        ),
        Row(
            "The same, if stepping alone has NumPy's integers for actions, as lope gives",
            "",
            f"{median(speed_ups(ours, alike)):.1%}",
            None,
            f"Stepping alone: {rate(alike)}",
            samples_of(alike),
        ),
        Row(
            "The same, against the peer",
            "7x",
            f"{gain:.1f}x",
            gain >= 7,
            f"{peer_name(threads)}: {rate(theirs)}, {learned(theirs)}",
            samples_of(theirs, "peer_"),
        ),
    ]


def run_job(harness: Harness, library: str, runners: int) -> dict[str, float]:
    start = [*isolation(), sys.executable] if library == "ray" else harness.python()
    folder = harness.new_folder()
    result, seconds = execute([*start, "-m", "bench.job", library, str(runners), str(folder)])
    return {**result, "seconds": seconds - result["torch_seconds"]}


def custom_model_job(harness: Harness) -> list[Row]:
    placed = min(JOB_RUNNERS, CORES - 1)  # Ray gives each runner a core, and the learner one
    ours, theirs = [], []
    for _ in harness.seeds():
        ours.append(run_job(harness, "lope", JOB_RUNNERS))
        theirs.append(run_job(harness, "ray", placed))

    def summary(jobs: list[dict[str, float]]) -> str:
        middle = {key: median(job[key] for job in jobs) for key in jobs[0]}
        return "{seconds:.2f} s, return {return:.0f} after {iterations:.0f} iterations".format_map(
            middle
        )

    gain = median(b["seconds"] / a["seconds"] for a, b in zip(ours, theirs, strict=True))
    return [
        Row(
            "examples/python/custom_model.py, less its import of torch",
            "10x sooner than in RLlib",
            f"{gain:.1f}x",
            gain >= 10,
            f"lope, {JOB_RUNNERS} runners: {summary(ours)}. "
            f"RLlib {version('ray')}, {placed}: {summary(theirs)}",
            {key: [job[key] for job in ours] for key in ours[0]}
            | {f"peer_{key}": [job[key] for job in theirs] for key in theirs[0]},
        )
    ]
