"""A centralised critic beside independent learners, on PettingZoo's simple_spread."""

from dataclasses import replace
from statistics import mean

from bench.harness import ROOT, Harness
from bench.learning import describe
from bench.report import Row
from bench.workload import STEPS


def critic_against_independents(harness: Harness) -> list[Row]:
    hosted, episodes = replace(harness, in_python=True), harness.shorten(200, 20)
    flags = ["--threads=1", *([f"--set=stop.{STEPS}=4000"] if harness.quick else [])]
    rows, to_match = list[Row](), None
    for example in ("ppo-spread.yaml", "ppo-spread-central.yaml"):
        file = str(ROOT / "examples" / example)
        runs = [hosted.train([file, *flags], seed) for seed in harness.seeds()]
        scores = [hosted.evaluate(run, episodes) for run in runs]
        target = "" if to_match is None else f"{to_match:.1f}, as independent learners"
        met = None if to_match is None else mean(scores) >= to_match
        rows.append(Row(example, target, f"{mean(scores):.1f}", met, *describe(runs, scores)))
        to_match = mean(scores)
    return rows
