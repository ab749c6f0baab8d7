"""`precision: bf16` on the CPU: its speed on W2, and whether it learns as fp32 does."""

import math
from itertools import product
from pathlib import Path
from statistics import fmean, median

from bench.harness import Harness, Run
from bench.report import NOT_RUN, LeftOut, Row
from bench.speed import learned, rate, samples_of, speed_ups
from bench.workload import load

LEAST_GAIN = 1.5
SEEDS, POINTS = 10, 10
LEVEL = 0.05


def has_flags(*flags: str) -> bool:
    return set(flags) <= set(Path("/proc/cpuinfo").read_text().split())


def train(harness: Harness, seed: int, precision: str, emulates: bool = False) -> Run:
    workload = load("W2")
    arguments = [
        *workload.arguments(harness.shorten(workload.steps), 1),
        f"--set=config.precision={precision}",
    ]
    instruction_set = "avx512-emulated-bf16" if emulates else ""
    return harness.train(arguments, seed, variables={"LOPE_INSTRUCTION_SET": instruction_set})


def speed_row(harness: Harness, has_instructions: bool) -> Row:
    name, target = "W2 in bf16, one thread", f"{LEAST_GAIN}x fp32"
    if not has_instructions:
        return Row(name, target, NOT_RUN, None, "this processor lacks AVX512-BF16", {})
    single, half = [], []
    for seed in harness.seeds():
        single.append(train(harness, seed, "fp32"))
        half.append(train(harness, seed, "bf16"))
    gain = median(speed_ups(half, single))
    beside = f"bf16: {rate(half)}, {learned(half)}. fp32: {rate(single)}, {learned(single)}"
    samples = samples_of(half) | samples_of(single, "fp32_")
    return Row(name, target, f"{gain:.2f}x", gain >= LEAST_GAIN, beside, samples)


def curve_of(run: Run) -> list[float]:
    """The mean return at evenly spaced points, from the first that has one."""
    returns = (run.return_at(run.steps * point / POINTS) for point in range(1, POINTS + 1))
    return [value for value in returns if not math.isnan(value)]


def chance_of_gap(differences: list[list[float]]) -> float:
    """The p-value of an exact paired permutation test on whole curves, a row for each seed.

    If the precision does not matter, each seed's difference is as likely to have the other sign.
    The statistic is the largest standardised sum at any point, so no point needs a correction.
    """
    columns = [(column, math.hypot(*column)) for column in zip(*differences, strict=True)]

    def gap(signs: tuple[int, ...]) -> float:
        return max(
            abs(sum(sign * value for sign, value in zip(signs, column, strict=True))) / (size or 1)
            for column, size in columns
        )

    gaps = [gap(signs) for signs in product((1, -1), repeat=len(differences))]
    return sum(other >= gaps[0] for other in gaps) / len(gaps)


def learning_row(harness: Harness, emulates: bool, seeds_before: int) -> Row:
    seeds = [seeds_before + seed for seed in harness.seeds(SEEDS)]
    single = [curve_of(train(harness, seed, "fp32")) for seed in seeds]
    half = [curve_of(train(harness, seed, "bf16", emulates)) for seed in seeds]
    differences = [
        [ours - theirs for ours, theirs in zip(*pair, strict=True)]
        for pair in zip(half, single, strict=True)
    ]
    chance = chance_of_gap(differences)
    widest = max(abs(fmean(column)) for column in zip(*differences, strict=True))

    def ending(curves: list[list[float]]) -> str:
        last = [curve[-1] for curve in curves]
        return f"{fmean(last):.0f} (from {min(last):.0f} to {max(last):.0f})"

    return Row(
        f"W2's curves in {'emulated ' if emulates else ''}bf16 and fp32, "
        f"seeds {seeds[0]} to {seeds[-1]}",
        f"p above {LEVEL}",
        f"p = {chance:.3f}",
        chance > LEVEL and half != single,  # equal curves would mean that nothing was rounded
        f"paired permutation test; the mean curves are at most {widest:.0f} apart; "
        f"bf16 ends at {ending(half)}, and fp32 at {ending(single)}",
        {
            f"{name}_seed_{seed}": curve
            for name, curves in (("bf16", half), ("fp32", single))
            for seed, curve in zip(seeds, curves, strict=True)
        },
    )


def measure(harness: Harness) -> list[Row]:
    if not has_flags("avx512f", "avx512dq", "avx512vl"):
        raise LeftOut("bf16 needs AVX512-BF16, and its emulation AVX-512")
    has_instructions = has_flags("avx512bw", "avx512_bf16")
    return [
        speed_row(harness, has_instructions),
        # A real bias would show in both sets of seeds, and chance in only one.
        *(learning_row(harness, not has_instructions, before) for before in (0, SEEDS)),
    ]
