"""One action of W1's 64x64 policy through the C API, beside ONNX Runtime on its export."""

import random
import subprocess
from array import array
from importlib.metadata import version
from importlib.util import find_spec
from operator import eq
from pathlib import Path
from statistics import median
from typing import Any

from bench.harness import CORES, CommandFailed, Harness, execute
from bench.report import LeftOut, Row
from bench.workload import load

ROWS = 1024  # as in acting.c
TARGET = 5

Rounds = list[dict[str, Any]]


def _peer_library() -> Path:
    """Found without importing the package, whose telemetry starts when it is loaded."""
    package = find_spec("onnxruntime")
    if not package or not package.origin:
        raise LeftOut("it needs onnxruntime")
    return next(Path(package.origin).parent.glob("capi/libonnxruntime.so.*"))


def _seconds(rounds: Rounds, side: str, threads: int = 1) -> list[float]:
    return [each[side]["seconds"][threads - 1] for each in rounds]


def _gain(ours: list[float], theirs: list[float]) -> float:
    return median(other / own for own, other in zip(ours, theirs, strict=True))


def _against(rounds: Rounds, side: str, name: str, learned: str, *, is_judged: bool) -> Row:
    ours, theirs = _seconds(rounds, "greedy"), _seconds(rounds, side)
    same = min(sum(map(eq, each["greedy"]["actions"], each[side]["actions"])) for each in rounds)
    gain = _gain(ours, theirs)
    return Row(
        f"One action, against ONNX Runtime's {name}",
        f"{TARGET}x" if is_judged else "",
        f"{gain:.1f}x",
        gain >= TARGET and same == ROWS if is_judged else None,
        f"lope: {1e9 * median(ours):.0f} ns. ONNX Runtime {version('onnxruntime')}: "
        f"{1e9 * median(theirs):,.0f} ns. The same action for {same:,} of {ROWS:,} observations; "
        f"{learned}",
        {"seconds": ours, "peer_seconds": theirs},
    )


def _sampling(rounds: Rounds) -> Row:
    seconds = _seconds(rounds, "sampling")
    return Row(
        "One sampled action", "", f"{1e9 * median(seconds):.0f} ns", None, "", {"seconds": seconds}
    )


def _two_threads(rounds: Rounds) -> Row:
    ours, theirs = _seconds(rounds, "greedy", 2), _seconds(rounds, "peer", 2)
    return Row(
        "Single actions from two threads, with one predictor",
        "",
        f"{1e-6 / median(ours):.1f} million a second",
        None,
        f"{_gain(ours, _seconds(rounds, 'greedy')):.2f} times one thread's, on {CORES} cores. "
        f"ONNX Runtime, with one session: {1e-6 / median(theirs):.2f} million",
        {"seconds": ours, "peer_seconds": theirs},
    )


def measure(harness: Harness) -> list[Row]:
    library, turns = _peer_library(), str(harness.shorten(20, 4))
    run = harness.train(load("W1").arguments(100_000, 1), 1)
    model, observations = run.folder.parent / "policy.onnx", run.folder.parent / "observations"
    export = [*harness.lope(), "export", str(run.folder), f"--onnx={model}"]
    done = subprocess.run(export, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        raise CommandFailed(f"lope export failed:\n{done.stderr}")
    spread = [1, 1, 0.1, 1]  # about that of CartPole's own
    draws = random.Random(0)
    observations.write_bytes(array("f", (draws.gauss(0, each) for each in spread * ROWS)))

    program = ["env", "ORT_DISABLE_TELEMETRY=1", str(harness.build / "bench" / "acting")]
    in_c = [*program, str(run.folder), str(observations), turns, str(library)]
    in_python = [*harness.python(), "-m", "bench.acting_peer", str(observations), turns]
    rounds = [
        execute([*in_c, str(model)])[0] | {"python": execute([*in_python, str(model)])[0]}
        for _ in harness.seeds()
    ]
    peers = {"peer": "C API", "python": "Python package"}
    faster = min(peers, key=lambda side: median(_seconds(rounds, side)))
    learned = f"the policy's return is {run.return_at():.0f}"
    return [
        *(
            _against(rounds, side, name, learned, is_judged=side == faster)
            for side, name in peers.items()
        ),
        _sampling(rounds),
        _two_threads(rounds),
    ]
