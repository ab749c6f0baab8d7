"""Starts lope, the peer and the peak measurement, each as a process of its own."""

import json
import math
import os
import platform
import re
import shlex
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bench.workload import STEPS

ROOT = Path(__file__).resolve().parents[1]
CORES = len(os.sched_getaffinity(0))

# Some machines set these for old BLAS builds, and they slow the peer down.
ENVIRONMENT = {key: value for key, value in os.environ.items() if not key.startswith("OPENBLAS_")}

# Called with a running process's id until it returns False or the process ends.
Watcher = Callable[[int], bool]


class CommandFailed(Exception):
    pass


@dataclass(frozen=True)
class Run:
    """One training run, of lope or of the peer."""

    folder: Path
    seconds: float  # the whole process
    steps: int
    steps_per_s: float
    returns: dict[int, float]  # the last-100 mean, by step

    def return_at(self, steps: float = math.inf) -> float:
        """The latest mean return reported by then; NaN if no episode had ended."""
        known = [value for step, value in self.returns.items() if step <= steps]
        return known[-1] if known else math.nan


def execute(command: list[str], watcher: Watcher | None = None) -> tuple[Any, float]:
    """The JSON that a command prints, and the seconds from its start to its end."""
    # Files, since nothing would empty a pipe while the watcher runs.
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as messages:
        start = time.perf_counter()
        with subprocess.Popen(
            command, stdout=output, stderr=messages, cwd=ROOT, env=ENVIRONMENT
        ) as process:
            while watcher and process.poll() is None and watcher(process.pid):
                pass
        seconds = time.perf_counter() - start
        if process.returncode != 0:
            messages.seek(0)
            raise CommandFailed(
                f"{shlex.join(command)} ended with status {process.returncode}:\n{messages.read()}"
            )
        output.seek(0)
        return json.load(output), seconds


@contextmanager
def only_output() -> Iterator[Callable[[Any], None]]:
    """For a process under `execute`: gives the one way to stdout. All else goes to stderr."""
    with os.fdopen(os.dup(1), "w") as output:
        os.dup2(2, 1)
        yield lambda value: json.dump(value, output)


@dataclass(frozen=True)
class Harness:
    build: Path
    scratch: Path
    quick: bool
    gpu: str | None = None  # as --device takes it; None for the first real GPU
    tiny: bool = False  # the gpu section only exercises itself
    deadline: float = math.inf  # by time.monotonic: it starts no round that would end later
    in_python: bool = False  # `train` and `evaluate` use the command that Python hosts

    def python(self) -> list[str]:
        """An interpreter that finds the build folder's package."""
        return ["env", f"PYTHONPATH={self.build / 'python'}", sys.executable]

    def lope(self) -> list[str]:
        return [*self.python(), "-m", "lope"] if self.in_python else [str(self.build / "lope")]

    def seeds(self, count: int = 5) -> range:
        """One for each round."""
        return range(1, 2 if self.quick else count + 1)

    def shorten(self, steps: int, factor: int = 8) -> int:
        return steps // factor if self.quick else steps

    def new_folder(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self.scratch)) / "run"

    def peak(self, threads: int) -> float:
        """FLOP a second."""
        return float(self._peak(threads)["flop_per_s"])

    def _peak(self, threads: int) -> Any:
        return execute([str(self.build / "bench" / "peak"), str(threads)])[0]

    def describe_machine(self) -> str:
        model = re.search(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
        peak = self._peak(1)
        return (
            f"{model[1] if model else platform.machine()}, {CORES} cores. "
            f"One peaks at {peak['flop_per_s'] / 1e9:.0f} GFLOP/s ({peak['instruction_set']})."
        )

    def train(
        self,
        arguments: list[str],
        seed: int,
        folder: Path | None = None,
        watcher: Watcher | None = None,
        device: str = "cpu",
        variables: dict[str, str] | None = None,
    ) -> Run:
        """`lope train`. Its speed is taken over the whole process."""
        folder = folder or self.new_folder()
        command = [*self.lope(), "train", *arguments, f"--device={device}"]
        if variables:
            command = ["env", *map("=".join, variables.items()), *command]
        _, seconds = execute([*command, f"--seed={seed}", f"--out={folder}", "--json"], watcher)
        steps, returns = 0, {}
        with result_file(folder).open() as lines:
            for row in map(json.loads, lines):
                steps, mean = row[STEPS], row["env_runners"]["episode_return_mean"]
                if mean is not None:
                    returns[steps] = mean
        return Run(folder, seconds, steps, steps / seconds, returns)

    def evaluate(self, run: Run, episodes: int) -> float:
        command = [*self.lope(), "evaluate", str(run.folder), "--trust", f"--episodes={episodes}"]
        return float(execute([*command, "--device=cpu", "--json"])[0]["episode_return_mean"])

    def train_peer(
        self, task: str, steps: int, threads: int, seed: int, watcher: Watcher | None = None
    ) -> Run:
        """Stable-Baselines3. Its speed leaves out start-up, which would swamp a short run."""
        folder = self.new_folder()
        arguments = map(str, (task, steps, threads, seed, folder))
        return self.timed_inside(["bench.peer", *arguments], folder, watcher)

    def timed_inside(
        self, module_and_arguments: list[str], folder: Path, watcher: Watcher | None = None
    ) -> Run:
        """Runs a module that prints {"steps", "seconds", "episode_return_mean"}."""
        result, seconds = execute([*self.python(), "-m", *module_and_arguments], watcher)
        steps, mean = result["steps"], result["episode_return_mean"]
        returns = {} if mean is None else {steps: mean}
        return Run(folder, seconds, steps, steps / result["seconds"], returns)


def result_file(folder: Path) -> Path:
    return folder / "t0000" / "result.json"
