"""Throughput on a GPU: in each precision, beside JAX, and beside lope's own CPU threads."""

import argparse
import json
import re
import struct
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from importlib.util import find_spec
from pathlib import Path
from statistics import median
from typing import Any

from bench.harness import ENVIRONMENT, ROOT, CommandFailed, Harness, Run, result_file
from bench.report import NOT_RUN, LeftOut, Row
from bench.speed import learned, rate, samples_of, speed_ups
from bench.workload import STEPS, file_of

PRECISIONS = ("fp32", "tf32", "bf16")
PEER_PRECISIONS = ("fp32", "tf32")
TINY = [
    "--set=config.num_envs_per_env_runner=8",
    "--set=config.rollout_fragment_length=16",
    "--set=config.train_batch_size=128",
    "--set=config.minibatch_size=128",
    "--set=config.min_sample_timesteps_per_iteration=1",
    "--set=config.model.fcnet_hiddens=[16]",
    f"--set=stop.{STEPS}=512",
]


@dataclass(frozen=True)
class Card:
    id: str
    model: str
    is_gpu: bool
    precisions: tuple[str, ...]


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--device", help="the GPU, such as cuda:1 or opencl; default the first")
    parser.add_argument(
        "--tiny", action="store_true", help="one tiny round on the GPU, to test these scripts"
    )


def choose_card(doctor: Any, wanted: str | None) -> Card:
    """From what `lope doctor --json` printed."""
    causes = []
    for back_end in ("cuda", "opencl"):
        obstacles = [doctor[back_end]["obstacle"]]
        for found in doctor[back_end]["devices"]:
            obstacles.append(found["obstacle"])
            fits = wanted in (back_end, found["id"]) if wanted else found["is_gpu"]
            if fits and not found["obstacle"]:
                major = re.search(r"compute capability (\d+)", found["details"] or "")
                precisions = PRECISIONS if major and int(major[1]) >= 8 else PRECISIONS[:1]
                return Card(found["id"], found["model"], found["is_gpu"], precisions)
        causes += [f"{back_end}: {obstacle['cause']}" for obstacle in obstacles if obstacle]
    lack = f"no usable device {wanted}" if wanted else "no usable GPU"
    raise LeftOut("; ".join([f"this machine has {lack}", *causes]))


def ask_doctor(build: Path) -> Any:
    command = [str(build / "lope"), "doctor", "--json"]
    done = subprocess.run(command, stdout=subprocess.PIPE)
    if done.returncode not in (0, 1):  # 1 is a failed self-test, perhaps of another device
        raise CommandFailed(f"lope doctor ended with status {done.returncode}")
    return json.loads(done.stdout)


def row_times(folder: Path) -> list[float]:
    """When each result row was logged: every record of the event file begins with its time."""
    (file,) = result_file(folder).parent.glob("events.out.tfevents.*")
    records, times, offset = file.read_bytes(), [], 0
    while offset < len(records):
        size, logged = struct.unpack_from("<Q4xxd", records, offset)
        times.append(logged)
        offset += 16 + size
    return times[1:]  # the first record gives the file's version


def train_steadily(harness: Harness, workload: str, seed: int, device: str, *flags: str) -> Run:
    """Timed from its first result row to its last, so without start-up but with logging."""
    arguments = [str(file_of(workload)), "--set=checkpoint.at_end=false", *flags]
    run = harness.train(arguments + (TINY if harness.tiny else []), seed, device=device)
    with result_file(run.folder).open() as lines:
        first_steps = json.loads(next(lines))[STEPS]
    times = row_times(run.folder)
    return replace(run, steps_per_s=(run.steps - first_steps) / (times[-1] - times[0]))


class Peer:
    """bench.jax_peer. It lives through every round, so that it compiles only once."""

    def __init__(self, process: subprocess.Popen[str], log: Path) -> None:
        assert process.stdin and process.stdout
        self.requests, self.answers, self.log = process.stdin, process.stdout, log
        greeting = self.answers.readline()
        if not greeting:
            raise LeftOut(f"JAX cannot use the device: {self.last_words()}")
        self.name: str = json.loads(greeting)["name"]

    def last_words(self) -> str:
        return " ".join(self.log.read_text().splitlines()[-1:])

    def repeat(self, run: Run, precision: str, seed: int) -> Run:
        """Trains with the settings of one of lope's runs, for as many steps."""
        config = json.loads(result_file(run.folder).with_name("params.json").read_text())
        request = {"config": config, "precision": precision, "steps": run.steps, "seed": seed}
        print(json.dumps(request), file=self.requests, flush=True)
        line = self.answers.readline()
        if not line:
            raise CommandFailed(f"the JAX peer ended:\n{self.log.read_text()}")
        result = json.loads(line)
        steps, seconds, mean = result["steps"], result["seconds"], result["episode_return_mean"]
        return Run(run.folder, seconds, steps, steps / seconds, {steps: mean} if mean else {})


@contextmanager
def start_peer(harness: Harness, card: Card) -> Iterator[Peer]:
    if not find_spec("jax"):
        raise LeftOut(f"JAX is not installed for {sys.executable}")
    back_end, index = card.id.split(":")
    device = ["gpu" if card.is_gpu else "cpu", index if back_end == "cuda" else "0"]
    log = harness.scratch / "jax.log"
    with (
        log.open("w") as messages,
        subprocess.Popen(
            [sys.executable, "-m", "bench.jax_peer", *device],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=messages,
            text=True,
            cwd=ROOT,
            # It shares the card with lope, and makes its first weights on the CPU.
            env=ENVIRONMENT | {"XLA_PYTHON_CLIENT_PREALLOCATE": "false", "JAX_PLATFORMS": ""},
        ) as process,
    ):
        yield Peer(process, log)


def take_turns(harness: Harness, card: Card, peer: Peer | None) -> dict[str, list[Run]]:
    runs: dict[str, list[Run]] = defaultdict(list)

    def note(name: str, run: Run) -> Run:
        runs[name].append(run)
        print(f"{name}: {rate([run])}, {learned([run])}", file=sys.stderr, flush=True)
        return run

    for seed in harness.seeds(1 if harness.tiny else 5):
        began = time.monotonic()
        for precision in card.precisions:
            flag = f"--set=config.precision={precision}"
            ours = note(f"W3 {precision}", train_steadily(harness, "W3", seed, card.id, flag))
            if peer and precision in PEER_PRECISIONS:
                note(f"JAX {precision}", peer.repeat(ours, precision, seed))
        note("W2", train_steadily(harness, "W2", seed, card.id))
        note("W2 cpu", train_steadily(harness, "W2", seed, "cpu", "--threads=2"))
        if 2 * time.monotonic() - began > harness.deadline:
            break
    return runs


def rate_row(name: str, runs: list[Run], card: Card) -> Row:
    target = 20_000_000
    if not runs:
        return Row(name, "", NOT_RUN, None, f"{card.id} lacks this precision", {})
    met = median(run.steps_per_s for run in runs) >= target
    beside = f"{card.id}, {card.model}; {learned(runs)}; rounds: {len(runs)}"
    return Row(name, f"{target:,} steps/s on an H100", rate(runs), met, beside, samples_of(runs))


def ratio_row(name: str, ours: list[Run], theirs: list[Run], other: str, target: int) -> Row:
    """`other` names what made `theirs`, or says why there are none."""
    if not theirs:
        return Row(name, "", NOT_RUN, None, other, {})
    gain = median(speed_ups(ours, theirs))
    return Row(
        name,
        f"{target}x on an H100",
        f"{gain:.2f}x",
        gain >= target,
        f"lope: {rate(ours)}, {learned(ours)}. {other}: {rate(theirs)}, {learned(theirs)}",
        samples_of(ours) | samples_of(theirs, "peer_"),
    )


def measure(harness: Harness) -> list[Row]:
    card = choose_card(ask_doctor(harness.build), harness.gpu)
    with ExitStack() as stack:
        try:
            peer = stack.enter_context(start_peer(harness, card))
            about_peer = peer.name
        except LeftOut as reason:
            peer, about_peer = None, str(reason)
        runs = take_turns(harness, card, peer)
    rows = [rate_row(f"W3 in {kind}", runs[f"W3 {kind}"], card) for kind in PRECISIONS]
    rows += [
        ratio_row(
            f"W3 in {kind}, against JAX", runs[f"W3 {kind}"], runs[f"JAX {kind}"], about_peer, 2
        )
        for kind in PEER_PRECISIONS
        if kind in card.precisions
    ]
    rows.append(ratio_row("W2, against the CPU", runs["W2"], runs["W2 cpu"], "Two threads", 10))
    if harness.tiny:
        return [replace(row, name=f"Tiny {row.name}", target="", met=None) for row in rows]
    return rows
