"""Self-play at Connect Four, judged against a random player."""

from bench.harness import ROOT, Harness, execute
from bench.report import Row
from bench.workload import STEPS


def against_a_random_player(harness: Harness) -> list[Row]:
    flags = ["--threads=1", *([f"--set=stop.{STEPS}=20000"] if harness.quick else [])]
    file = str(ROOT / "examples" / "ppo-connect-four.yaml")
    runs = [harness.train([file, *flags], seed) for seed in harness.seeds(3)]
    judge = [*harness.python(), "-m", "bench.connect_four_judge"]
    shares = [execute([*judge, str(run.folder)])[0] for run in runs]
    rows = []
    for side, name in enumerate(["first", "second"]):
        won = [100 * each["won"][side] for each in shares]
        figure, beside = (
            f"{min(won):.1f}%",
            f"the worst of {len(runs)} seeds, in {shares[0]['games']:,} games",
        )
        samples = {"won": won, "seconds": [run.seconds for run in runs]}
        rows.append(Row(f"Moving {name}", "wins 95%", figure, min(won) >= 95, beside, samples))
    return rows
