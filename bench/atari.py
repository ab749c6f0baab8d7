"""The Atari network beside the machine's peak, and Pong beside Stable-Baselines3."""

import dataclasses
import time
from importlib.metadata import version
from statistics import median

from bench.footprint import resident_sizes
from bench.harness import CORES, ROOT, Harness, Watcher, execute
from bench.report import Row
from bench.speed import learned, rate, samples_of, speed_ups
from bench.workload import STEPS, file_of

TASK = "atari"


def share_row(harness: Harness) -> Row:
    target = 0.55
    command = [str(harness.build / "bench" / "atari_update"), "1", str(harness.shorten(32))]
    peaks, rates = [], []
    for _ in harness.seeds():
        peaks.append(harness.peak(1))
        rates.append(float(execute(command)[0]["flop_per_s"]))
    share = median(one / peak for one, peak in zip(rates, peaks, strict=True))
    return Row(
        "The Atari network's update, one thread",
        f"{target:.0%} of peak",
        f"{share:.1%}",
        share >= target,
        f"{median(rates) / 1e9:.0f} GFLOP/s; peak {median(peaks) / 1e9:.0f} GFLOP/s",
        {"flop_per_s": rates, "peak_flop_per_s": peaks},
    )


def note_highest(sizes: list[float]) -> Watcher:
    """Appends to `sizes` the highest resident memory of the next process, in MiB."""
    sizes.append(0)

    def sample(process_id: int) -> bool:
        sizes[-1] = resident_sizes(process_id).get("VmHWM", sizes[-1])
        time.sleep(0.1)
        return True

    return sample


def pong_rows(harness: Harness) -> list[Row]:
    least_gain, most_memory = 2.5, 1 / 3
    arguments = [str(file_of(TASK)), f"--set=stop.{STEPS}={harness.shorten(65_536, 16)}"]
    ours, theirs, our_sizes, their_sizes = [], [], list[float](), list[float]()
    for seed in harness.seeds(3):
        watcher = note_highest(our_sizes)
        ours.append(harness.train([*arguments, f"--threads={CORES}"], seed, watcher=watcher))
        watcher = note_highest(their_sizes)
        theirs.append(harness.train_peer(TASK, harness.shorten(12_288, 6), CORES, seed, watcher))
    gain, share = median(speed_ups(ours, theirs)), median(our_sizes) / median(their_sizes)
    peer = f"Stable-Baselines3 {version('stable-baselines3')}"
    return [
        Row(
            f"Pong on {CORES} cores, against the peer",
            f"{least_gain}x",
            f"{gain:.2f}x",
            gain >= least_gain,
            f"lope: {rate(ours)}, {learned(ours)}. {peer}: {rate(theirs)}, {learned(theirs)}",
            samples_of(ours) | samples_of(theirs, "peer_"),
        ),
        Row(
            "Pong, highest resident memory",
            f"at most {most_memory:.0%} of the peer's",
            f"{share:.0%}",
            share <= most_memory,
            f"lope: {median(our_sizes):.0f} MiB. {peer}: {median(their_sizes):.0f} MiB",
            {"highest_mib": our_sizes, "peer_highest_mib": their_sizes},
        ),
    ]


def measure(harness: Harness) -> list[Row]:
    return [share_row(harness), *pong_rows(dataclasses.replace(harness, in_python=True))]


def learn_pong(harness: Harness) -> list[Row]:
    goal, name = 18, "ppo-pong.yaml"
    brief = [f"--set=stop.{STEPS}=12000"] if harness.quick else []
    in_python = dataclasses.replace(harness, in_python=True)
    run = in_python.train([str(ROOT / "examples" / name), *brief], 1)
    beside = f"{run.steps:,} steps in {run.seconds / 60:.1f} min; one seed"
    score = run.return_at()
    target = f"a mean of {goal} over 100 games"
    return [Row(name, target, f"{score:.1f}", score >= goal, beside, samples_of([run]))]
