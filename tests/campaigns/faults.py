"""Fails each change to the disk and each allocation of a short experiment, one at a time."""

import array
import collections
import dataclasses
import itertools
import os
import random
import re
import shutil
import signal
import time
from collections.abc import Iterator

from tests.campaigns.faults_bench import Bench, Fault, common_flags, scratch
from tests.campaigns.faults_folders import Contents, contents, differences

SUBJECTS = ["run", "replay", "pbt"]
KINDS = {"disk": ["error", "full", "short", "kill"], "memory": ["once", "lasting"]}
CAUSES = {
    "error": "Input/output error|cannot be opened for writing",
    "full": "No space left|disk is full|cannot be opened for writing",
    "kill": "killed by signal 9",
} | dict.fromkeys(KINDS["memory"], "out of memory|Cannot allocate memory|memory and cannot have it")
BOARD_BYTES = 16 + (8 << 20)  # see tests/plugins/moment.h
RESULTS = re.compile(r"/t\d+/(result\.json|progress\.csv|events\.out|checkpoint_.*) (differs|lost)")


@dataclasses.dataclass(frozen=True)
class Case:
    stage: str  # "train", or "resume" of an experiment that was killed part of the way
    role: str  # "command" or "worker"
    library: str
    kind: str = ""
    call: int | None = None

    def __str__(self) -> str:
        return ":".join(map(str, dataclasses.astuple(self)))


class Campaign:
    def __init__(self, bench: Bench) -> None:
        self.bench = bench
        self.roles = ["command", "worker"] if bench.subject == "pbt" else ["command"]
        self.board, self.killed = bench.place / "board", bench.place / "killed"
        calls = self.survey(Case("train", "command", "disk"))
        self.run(Case("train", "command", "disk", "kill", len(calls) * 3 // 4))
        bench.folder.rename(self.killed)

    def run(self, case: Case) -> tuple[int, str]:
        self.bench.clear()
        if case.stage == "resume":
            shutil.copytree(self.killed, self.bench.folder)
        with self.board.open("wb") as board:
            board.truncate(BOARD_BYTES)
        # Leaks are not sought, since libraries have some of their own on these paths.
        sanitizer = os.getenv("ASAN_OPTIONS", "") + ":verify_asan_link_order=0:detect_leaks=0"
        variables = {
            "LD_PRELOAD": str(self.bench.build / "plugins" / f"{case.library}_faults.so"),
            "ASAN_OPTIONS": sanitizer,
            "FAULT": case.kind,
            "FAULT_IN": case.role,
            "FAULT_AT": str(-1 if case.call is None else case.call),
            "FAULT_BOARD": str(self.board),
        }
        return self.bench.wait(self.bench.start(variables))

    def read_board(self, words: int) -> "array.array[int]":
        with self.board.open("rb") as board:
            return array.array("Q", board.read(8 * words))

    def survey(self, case: Case) -> list[int]:
        """For each call of an unbroken run, its name, or for an allocation its stack's hash."""
        status, told = self.run(case)
        assert status == 0, told
        return list(self.read_board(2 + self.read_board(1)[0])[2:])

    def cases(self, stage: str, role: str, library: str, *, every: bool) -> Iterator[list[Case]]:
        """For each kind of fault. Unless `every`, only the first allocation of each stack."""
        labels = self.survey(Case(stage, role, library))
        firsts = sorted({label: call for call, label in reversed([*enumerate(labels)])}.values())
        for kind in KINDS[library]:
            calls = list(range(len(labels)))
            if kind == "short":
                calls = [call for call in calls if b"write" in labels[call].to_bytes(8, "little")]
            elif kind == "lasting" or (kind == "once" and not every):
                calls = firsts
            yield [Case(stage, role, library, kind, call) for call in calls]

    def plan(
        self, stages: list[str], roles: list[str], kinds: list[str], *, every: bool
    ) -> Iterator[list[Case]]:
        for stage, role, library in itertools.product(stages, roles, KINDS):
            if role in self.roles and set(kinds) & set(KINDS[library]):
                for cases in self.cases(stage, role, library, every=every):
                    if cases and cases[0].kind in kinds:
                        yield cases

    def judge(self, case: Case) -> str:
        """Gives how the broken run ended, or raises Fault."""
        status, told = self.run(case)
        if not self.read_board(2)[1]:
            return "not reached"
        left = contents(self.bench.folder)
        if (case.kind, case.role, status) == ("kill", "command", -signal.SIGKILL):
            ending = "killed"
        elif status == 0:
            retry = re.search("is tried again.*", told)
            ending = "retried" if retry else "success"
            if retry:
                require_cause(case, retry[0])
            if wrong := [*filter(RESULTS.match, differences(left, self.bench.unbroken))]:
                raise Fault(f"a success with other results: {', '.join(wrong)}\n{told}")
        else:
            ending = "error"
            require_clear_error(case, status, told, left)
        self.bench.require_recovery(left)
        return ending


def require_cause(case: Case, message: str) -> None:
    if case.kind not in CAUSES or not re.search(CAUSES[case.kind], message):
        raise Fault(f"the message hides the cause: {message}")


def require_clear_error(case: Case, status: int, told: str, left: Contents) -> None:
    errors = re.findall(r"^error: .*", told, re.MULTILINE)
    if status not in (1, 2) or len(errors) != 1:
        raise Fault(f"status {status}, with {len(errors)} errors:\n{told}")
    require_cause(case, errors[0])
    # A resume may stop before it clears what the kill left, and removing a folder takes memory.
    partial = [name for name in left if ".tmp" in name and "removing.tmp" not in name]
    if partial and case.stage == "train" and case.kind != "lasting":
        raise Fault(f"{partial[0]} is left after: {errors[0]}")


def run_cases(campaign: Campaign, cases: list[Case]) -> int:
    """Prints each fault and a line of figures, and gives the number of faults."""
    endings: collections.Counter[str] = collections.Counter()
    started, resumes = time.monotonic(), campaign.bench.resumes
    for case in cases:
        try:
            endings[campaign.judge(case)] += 1
        except Fault as fault:
            endings["FAULT"] += 1
            print(f"FAULT --subjects {campaign.bench.subject} --case {case}: {fault}", flush=True)
    kind = str(cases[0]).rpartition(":")[0]
    counts = ", ".join(f"{count} {ending}" for ending, count in sorted(endings.items()))
    print(
        f"{campaign.bench.subject} {kind}: {len(cases)} cases: {counts};"
        f" {campaign.bench.resumes - resumes} resumes, {time.monotonic() - started:.0f} s",
        flush=True,
    )
    return endings["FAULT"]


def main() -> int:
    parser = common_flags(__doc__, SUBJECTS)
    parser.add_argument("--stages", nargs="+", default=["train", "resume"])
    parser.add_argument("--roles", nargs="+", default=["command", "worker"])
    parser.add_argument("--kinds", nargs="+", default=[*KINDS["disk"], *KINDS["memory"]])
    parser.add_argument("--stacks", action="store_true", help="one allocation for each call stack")
    parser.add_argument("--sample", type=int, help="at most so many cases of each kind")
    parser.add_argument(
        "--case", help="only this one, as printed; set FAULT_TRACE=FILE for its stack"
    )
    flags = parser.parse_args()
    draws, faults = random.Random(flags.seed), 0
    for subject in flags.subjects:
        with scratch() as place:
            campaign = Campaign(Bench(flags.build, subject, place / subject))
            if flags.case:
                stage, role, library, kind, call = flags.case.split(":")
                return run_cases(campaign, [Case(stage, role, library, kind, int(call))])
            for cases in campaign.plan(
                flags.stages, flags.roles, flags.kinds, every=not flags.stacks
            ):
                chosen = draws.sample(cases, min(len(cases), flags.sample or len(cases)))
                faults += run_cases(campaign, sorted(chosen, key=lambda case: case.call or 0))
    print(f"{faults} faults")
    return int(faults > 0)
