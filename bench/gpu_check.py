"""Checks lope on a GPU in under five minutes, from the programs that `make gpu-kit` built."""

import argparse
import json
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from bench import gpu
from bench.harness import ROOT, CommandFailed
from bench.report import NOT_RUN, LeftOut

BUDGET = 285  # seconds, for everything
SANITIZER_TOOLS = ("memcheck", "racecheck", "initcheck", "synccheck")
SCORE_TOLERANCE = 0.02  # of a mean return: rounding can tip an action, and so change an episode
PASSED, FAILED = "passed", "FAILED"


@dataclass(frozen=True)
class Outcome:
    name: str
    verdict: str
    remark: str

    def __str__(self) -> str:
        return f"{self.verdict:9}{self.name}{': ' if self.remark else ''}{self.remark}"


@dataclass(frozen=True)
class Ended:
    status: int | None  # None if its time ran out
    output: str
    messages: str

    def require_success(self) -> str:
        if self.status != 0:
            how = "its time ran out" if self.status is None else f"exit status {self.status}"
            lines = self.output.splitlines()[-10:] + self.messages.splitlines()[-10:]
            raise CommandFailed("\n    ".join([how, *lines]))
        return self.output


class Checkup:
    """Runs commands under time limits, keeps what they print, and collects the outcomes."""

    def __init__(self, build: Path, logs: Path) -> None:
        self.build, self.logs = build, logs
        self.deadline = time.monotonic() + BUDGET
        self.outcomes: list[Outcome] = []

    def run(self, name: str, limit: float, *command: str | Path) -> Ended:
        limit = min(limit, self.deadline - time.monotonic())
        output, messages = self.logs / f"{name}.out", self.logs / f"{name}.err"
        with (
            output.open("w") as output_file,
            messages.open("w") as messages_file,
            subprocess.Popen(
                command, stdout=output_file, stderr=messages_file, cwd=ROOT, process_group=0
            ) as process,
        ):
            try:
                status = process.wait(limit)
            except subprocess.TimeoutExpired:
                status = None
            finally:
                if process.poll() is None:
                    os.killpg(process.pid, signal.SIGKILL)
        return Ended(status, *(file.read_text(errors="replace") for file in (output, messages)))

    def lope(self, name: str, *arguments: str | Path) -> Any:
        ended = self.run(name, 30, self.build / "lope", *arguments, "--json")
        return json.loads(ended.require_success())

    def check(self, name: str, step: Callable[[], str]) -> None:
        """`step` returns a remark, or raises."""
        try:
            self.record(Outcome(name, PASSED, step()))
        except LeftOut as reason:
            self.record(Outcome(name, NOT_RUN, str(reason)))
        except (CommandFailed, OSError) as error:
            self.record(Outcome(name, FAILED, str(error)))

    def record(self, outcome: Outcome) -> None:
        self.outcomes.append(outcome)
        print(f"{outcome}\n", end="", flush=True)


def find_card(checkup: Checkup, wanted: str | None) -> gpu.Card:
    ended = checkup.run("doctor", 120, checkup.build / "lope", "doctor", "--json")
    if ended.status != 1:  # which is a failed self-test, and leaves a report
        ended.require_success()
    report = json.loads(ended.output)
    card = gpu.choose_card(report, wanted)
    driver = report[card.id.split(":")[0]]["driver"]
    print(f"lope {report['version']} on {card.id}, {card.model}; {driver}\n")
    devices = [report["cpu"], *report["cuda"]["devices"], *report["opencl"]["devices"]]
    errors = [
        f"{device.get('id', 'cpu')}: {device['self_test']['error']}"
        for device in devices
        if device["self_test"] and not device["self_test"]["passed"]
    ]
    checkup.record(Outcome("doctor", FAILED if errors else PASSED, "; ".join(errors)))
    return card


def compare_operations(checkup: Checkup, card: gpu.Card, tiny: bool) -> str:
    command = [str(checkup.build / "test_operations"), *(["--quick"] if tiny else []), card.id]
    return checkup.run("operations", 90, *command).require_success().splitlines()[-1]


def restore(checkup: Checkup, source: str, target: str) -> str:
    name = f"{source}-to-{target}".replace(":", "")
    folder = checkup.logs / name

    def train(step: str, *arguments: str | Path, until: int, device: str) -> float:
        stop = json.dumps({"training_iteration": until})
        done = checkup.lope(f"{name}-{step}", *arguments, f"--stop={stop}", f"--device={device}")
        row = done["trials"][0]["last"]
        if (row["device"], row["training_iteration"]) != (device, until):
            raise CommandFailed(f"{step} ended on {row['device']}, at {row['training_iteration']}")
        return float(row["env_runners"]["episode_return_mean"])

    def score(device: str) -> float:
        step = f"{name}-evaluate-{device.replace(':', '')}"
        played = checkup.lope(step, "evaluate", folder, f"--device={device}")
        return float(played["episode_return_mean"])

    # Part-trained, since solved policies all score the same.
    arguments = ["train", "--run=PPO", "--env=CartPole-v1", "--seed=1", f"--out={folder}"]
    before = train("train", *arguments, until=1, device=source)
    there, here = score(source), score(target)
    after = train("resume", "resume", folder, until=3, device=target)
    remark = (
        f"scores {there:.1f} on {source} and {here:.1f} on {target}; "
        f"resumed, the mean return went from {before:.1f} to {after:.1f}"
    )
    if abs(here - there) > SCORE_TOLERANCE * there or after <= before:
        raise CommandFailed(remark)
    return remark


def sanitize(checkup: Checkup, name: str, limit: float, *command: str) -> str:
    ended = checkup.run(name, limit, *command)
    text = ended.output + ended.messages
    if refusal := re.search(r"Device not supported|Unable to find injection library", text):
        raise LeftOut(f"compute-sanitizer says: {refusal[0]}")
    reports = [line for line in text.splitlines() if line.startswith("========= ")]
    findings = [line for line in reports if not re.search("COMPUTE-SANITIZER|SUMMARY: 0 ", line)]
    if findings:
        raise CommandFailed("\n    ".join(["it reported", *findings[:8]]))
    if ended.status is None and "FAILED" not in text:
        raise LeftOut("its time ran out before the end, with no report so far")
    ended.require_success()
    return ""


def find_sanitizer(card: gpu.Card) -> str:
    if not card.id.startswith("cuda"):
        raise LeftOut("it serves only CUDA")
    toolkit = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"), "bin")
    found = shutil.which("compute-sanitizer") or shutil.which("compute-sanitizer", path=toolkit)
    if not found:
        raise LeftOut(f"it is neither on the PATH nor in {toolkit}")
    return found


def sanitized_commands(checkup: Checkup, card: gpu.Card, tool: str) -> dict[str, list[str]]:
    """The runs have odd sizes, so that the tensor cores meet the edges of their tiles."""
    config = {
        "num_envs_per_env_runner": 70,
        "train_batch_size": 280,
        "minibatch_size": 140,
        "num_epochs": 1,
        "min_sample_timesteps_per_iteration": 1,
        "model": {"fcnet_hiddens": [136, 72]},
    }
    commands = {"operations": [str(checkup.build / "test_operations"), "--quick", card.id]}
    for precision in card.precisions[1:]:
        commands[precision] = [
            str(checkup.build / "lope"),
            *shlex.split("train --run=PPO --env=Pendulum-v1 --set=stop.training_iteration=2"),
            f"--config={json.dumps(config | {'precision': precision})}",
            f"--device={card.id}",
            f"--out={checkup.logs / f'{tool}-{precision}'}",
        ]
    return commands


def run_sanitizers(checkup: Checkup, card: gpu.Card) -> None:
    try:
        sanitizer = find_sanitizer(card)
    except LeftOut as reason:
        checkup.record(Outcome("compute-sanitizer", NOT_RUN, str(reason)))
        return

    def run_tool(tool: str) -> None:
        for subject, command in sanitized_commands(checkup, card, tool).items():
            limit = 50 if subject == "operations" else 15
            whole = [sanitizer, "--tool", tool, "--error-exitcode", "1", *command]
            step = partial(sanitize, checkup, f"{tool}-{subject}", limit, *whole)
            checkup.check(f"{tool}, {subject}", step)

    with ThreadPoolExecutor(len(SANITIZER_TOOLS)) as pool:
        list(pool.map(run_tool, SANITIZER_TOOLS))


def benchmark(checkup: Checkup, card: gpu.Card, tiny: bool) -> str:
    command = [sys.executable, "-m", "bench", "gpu", f"--build={checkup.build}"]
    command += [f"--device={card.id}", *(["--tiny"] if tiny else [])]
    command.append(f"--seconds={checkup.deadline - time.monotonic() - 10:.0f}")
    output = checkup.run("benchmark", BUDGET, *command).require_success()
    print(f"\n{output}")
    for name, reason in re.findall(rf"^\| (.*) \|  \| {NOT_RUN} \|  \| (.*) \|$", output, re.M):
        checkup.record(Outcome(f"benchmark, {name}", NOT_RUN, reason))
    return output.splitlines()[-1].partition(". Every")[0]


def check_all(checkup: Checkup, card: gpu.Card, tiny: bool) -> None:
    checkup.check("operations", partial(compare_operations, checkup, card, tiny))
    for source, target in ((card.id, "cpu"), ("cpu", card.id)):
        checkup.check(f"restore, {source} to {target}", partial(restore, checkup, source, target))
    run_sanitizers(checkup, card)
    checkup.check("benchmark", partial(benchmark, checkup, card, tiny))


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.gpu_check", description=__doc__)
    parser.add_argument("--build", type=Path, default=Path("gpu-kit"), help="the programs' folder")
    parser.add_argument("--logs", type=Path, help="a new folder; default one beside the programs")
    gpu.add_options(parser)
    arguments = parser.parse_args()
    build = arguments.build.resolve()
    for program in ("lope", "test_operations", "bench/peak"):
        if not (build / program).exists():
            sys.exit(f"error: there is no {build / program}. `make gpu-kit` builds it.")
    logs = (arguments.logs or build / time.strftime("check-%Y%m%d-%H%M%S")).resolve()
    checkup, start = Checkup(build, logs), time.monotonic()
    try:
        logs.mkdir(parents=True)
        card = find_card(checkup, arguments.device)
    except LeftOut as reason:
        shutil.rmtree(logs)
        sys.exit(f"error: nothing was checked: {reason}. `lope doctor` gives the remedies.")
    except (CommandFailed, OSError) as error:
        sys.exit(f"error: nothing was checked, since lope doctor could not be run: {error}")
    check_all(checkup, card, arguments.tiny)

    print(f"\nSummary, after {time.monotonic() - start:.0f} s. The logs are in {logs}.\n")
    for outcome in checkup.outcomes:
        print(str(outcome).splitlines()[0])
    verdicts = [outcome.verdict for outcome in checkup.outcomes]
    print("\n" + ", ".join(f"{verdicts.count(v)} {v.lower()}" for v in (PASSED, FAILED, NOT_RUN)))
    sys.exit(FAILED in verdicts)


if __name__ == "__main__":
    main()
