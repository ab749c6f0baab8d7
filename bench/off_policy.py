"""SAC and DQN beside the machine's peak, Stable-Baselines3 and SBX, and SAC on HalfCheetah."""

import json
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field, replace
from importlib.metadata import version
from statistics import median
from typing import IO

from bench.harness import CORES, ENVIRONMENT, ROOT, CommandFailed, Harness, result_file
from bench.report import Row
from bench.speed import Series, rate
from bench.workload import STEPS, Workload, load

EPISODES = 20  # of each evaluation
LEARNING_STARTS = "num_steps_sampled_before_learning_starts"

# By module: its name, and its package's.
PEERS = {"stable_baselines3": ("Stable-Baselines3", "stable-baselines3"), "sbx": ("SBX", "sbx-rl")}


@dataclass
class Peer:
    """One training run, timed a stretch at a time: five runs that learn would take too long."""

    library: str
    process: subprocess.Popen[str]
    messages: IO[str]
    threads: int = CORES
    steps: int = 0
    rates: list[float] = field(default_factory=list)
    score: float = 0

    def read(self) -> float:
        assert self.process.stdout
        if line := self.process.stdout.readline():
            return float(line)
        status = self.process.wait()
        self.messages.seek(0)
        raise CommandFailed(f"{self.library} ended with status {status}:\n{self.messages.read()}")

    def advance(self, steps: int, threads: int) -> float:
        """Steps a second."""
        with suppress(BrokenPipeError):  # `read` says why
            print(steps, threads, file=self.process.stdin, flush=True)
        self.steps += steps
        return steps / self.read()

    def warm_up(self, workload: Workload) -> None:
        """Goes past the first gradient steps, where SBX compiles, and chooses PyTorch's threads."""
        trial = max(32, 2 * workload.config["rollout_fragment_length"])
        self.advance(workload.config[LEARNING_STARTS] + trial, self.threads)
        if self.library != "sbx":  # JAX takes every core
            counts = [count for count in (1, 2, 4, 8) if count <= CORES]
            self.threads = max(counts, key=lambda count: self.advance(trial, count))

    def evaluate(self) -> None:
        assert self.process.stdin
        self.process.stdin.close()
        self.score = self.read()


@contextmanager
def started(harness: Harness, library: str, workload: Workload) -> Iterator[Peer]:
    command = [*harness.python(), "-m", "bench.off_policy_peer", library, workload.name]
    with (
        tempfile.TemporaryFile("w+") as messages,
        subprocess.Popen(
            [*command, str(harness.new_folder())],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=messages,
            text=True,
            cwd=ROOT,
            env=ENVIRONMENT,
        ) as process,
    ):
        peer = Peer(library, process, messages)
        peer.warm_up(workload)
        yield peer
        peer.evaluate()


@dataclass
class Contest(Series):
    scores: list[float] = field(default_factory=list)
    peers: list[Peer] = field(default_factory=list)

    def learned(self) -> str:
        return f"evaluates at {median(self.scores):.0f} after {self.runs[0].steps:,} steps"


def hold(harness: Harness, name: str, threads: int, libraries: list[str]) -> Contest:
    """In each round, lope makes a whole run, and each peer takes a share of one."""
    workload, seeds = load(name), harness.seeds()
    contest, steps = Contest(workload, threads), harness.shorten(workload.steps)
    rollout = workload.config["rollout_fragment_length"]
    with ExitStack() as stack:
        contest.peers = [stack.enter_context(started(harness, one, workload)) for one in libraries]
        for done, seed in enumerate(seeds):
            contest.peaks.append(harness.peak(threads))
            run = harness.train(workload.arguments(steps, threads), seed)
            learning = run.steps - workload.config[LEARNING_STARTS]
            contest.runs.append(replace(run, steps_per_s=learning / run.seconds))
            contest.scores.append(harness.evaluate(run, EPISODES))
            for peer in contest.peers:
                rollouts = (run.steps - peer.steps) // (len(seeds) - done) // rollout
                peer.rates.append(peer.advance(max(1, rollouts) * rollout, peer.threads))
    return contest


def share_row(contest: Contest, title: str, target: float) -> Row:
    share = median(contest.shares())
    return Row(
        title,
        f"{target:.0%} of peak",
        f"{share:.1%}",
        share >= target,
        f"{rate(contest.runs)}; peak {median(contest.peaks) / 1e9:.0f} GFLOP/s; "
        f"{contest.learned()}",
        contest.samples() | {"evaluation": contest.scores},
    )


def peer_row(contest: Contest, peer: Peer, title: str, target: float) -> Row:
    ours = [run.steps_per_s for run in contest.runs]
    gain = median(one / other for one, other in zip(ours, peer.rates, strict=True))
    name, package = PEERS[peer.library]
    return Row(
        f"{title}, against {name}",
        f"{target}x",
        f"{gain:.2f}x",
        gain >= target,
        f"lope: {rate(contest.runs)}, {contest.learned()}. {name} {version(package)} "
        f"(threads: {peer.threads}): {median(peer.rates):,.0f} steps/s, "
        f"evaluates at {peer.score:.0f} after {peer.steps:,} steps",
        {
            "steps_per_s": ours,
            "evaluation": contest.scores,
            "peer_steps_per_s": peer.rates,
            "peer_evaluation": [peer.score],
        },
    )


def sac(harness: Harness) -> list[Row]:
    title = "SAC at 256x256, two threads"
    wide = hold(harness, "sac-wide", 2, ["stable_baselines3", "sbx"])
    return [
        share_row(wide, title, 0.60),
        peer_row(wide, wide.peers[0], title, 4.5),
        peer_row(wide, wide.peers[1], title, 1),
        share_row(hold(harness, "sac-narrow", 1, []), "SAC at 64x64, one thread", 0.45),
    ]


def dqn(harness: Harness) -> list[Row]:
    contest = hold(harness, "dqn", 2, ["stable_baselines3"])
    return [peer_row(contest, contest.peers[0], "DQN on CartPole-v1, two threads", 6)]


def halfcheetah(harness: Harness) -> list[Row]:
    name, published = "sac-halfcheetah.yaml", 9535
    brief = [f"--set=stop.{STEPS}=10000", "--set=config.evaluation_interval=1"]
    arguments = [str(ROOT / "examples" / name), "--threads=1", *(brief if harness.quick else [])]
    run = replace(harness, in_python=True).train(arguments, 1)
    with result_file(run.folder).open() as lines:
        rows = [row for row in map(json.loads, lines) if "evaluation" in row]
    curve = [row["evaluation"]["env_runners"]["episode_return_mean"] for row in rows]
    return [
        Row(
            name,
            "",
            f"{curve[-1]:,.0f}",
            None,
            f"RL Zoo: {published:,}. {run.steps:,} steps in {run.seconds / 60:.1f} min; one seed; "
            f"every {rows[0][STEPS]:,} steps: {'; '.join(f'{score:,.0f}' for score in curve)}",
            {"steps": [row[STEPS] for row in rows], "return": curve, "seconds": [run.seconds]},
        )
    ]
