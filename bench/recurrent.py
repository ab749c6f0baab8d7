"""Models that remember: speed beside sb3-contrib, and CartPole without velocities."""

from importlib.metadata import version
from statistics import median

from bench.harness import ROOT, Harness
from bench.learning import describe
from bench.report import Row
from bench.speed import best_peer_threads, learned, rate, samples_of, speed_ups
from bench.workload import load

TASK, UNITS = "W1-LSTM", 64


def speed_row(harness: Harness) -> Row:
    """The actor and the critic each have W1's layers, and then an LSTM."""
    target, threads = 15, best_peer_threads(harness, TASK)
    model = {"use_lstm": "true", "lstm_cell_size": UNITS, "max_seq_len": 32}
    arguments = load("W1").arguments(harness.shorten(200_000), 1)
    arguments += [f"--set=config.model.{key}={value}" for key, value in model.items()]
    ours, theirs = [], []
    for seed in harness.seeds():
        ours.append(harness.train(arguments, seed))
        theirs.append(harness.train_peer(TASK, harness.shorten(16_384), threads, seed))
    gain = median(speed_ups(ours, theirs))
    return Row(
        f"W1 with a {UNITS}-unit LSTM, one thread, against the peer",
        f"{target}x",
        f"{gain:.1f}x",
        gain >= target,
        f"lope: {rate(ours)}, {learned(ours)}. sb3-contrib {version('sb3-contrib')} "
        f"(threads: {threads}): {rate(theirs)}, {learned(theirs)}",
        samples_of(ours) | samples_of(theirs, "peer_"),
    )


def learning_row(harness: Harness, kind: str) -> Row:
    goal, name = 350, f"ppo-stateless-cartpole-{kind}.yaml"
    runs = [harness.train([str(ROOT / "examples" / name)], seed) for seed in harness.seeds()]
    scores = [run.return_at() for run in runs]
    reached = sum(score >= goal for score in scores)
    return Row(
        name,
        f"stops at a mean of {goal} in every seed",
        f"{reached} of {len(runs)}",
        reached == len(runs),
        *describe(runs, scores),
    )


def measure(harness: Harness) -> list[Row]:
    return [speed_row(harness), learning_row(harness, "lstm"), learning_row(harness, "gru")]
