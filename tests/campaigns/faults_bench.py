"""Running one subject again and again in a folder of its own, and judging what is left."""

import argparse
import contextlib
import hashlib
import marshal
import os
import re
import select
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from tests.campaigns.faults_folders import Contents, contents, differences, secured_rows
from tests.campaigns.faults_subjects import SUBJECTS

PATIENCE_S = 60
MOST_UNSAVED_ROWS = 2  # every subject saves at least so often
KEPT = [
    "PATH",
    "HOME",
    "LD_LIBRARY_PATH",
    "ASAN_OPTIONS",
    "LSAN_OPTIONS",
    "UBSAN_OPTIONS",
    "FAULT_TRACE",
]


class Fault(AssertionError):
    """lope broke its promise."""


class Bench:
    def __init__(self, build: Path, subject: str, place: Path, stretch: int = 1) -> None:
        """`stretch` multiplies the subject's iterations."""
        self.build, self.subject, self.place = build, subject, place
        self.folder, self.messages = place / "out", place / "messages"
        self.has_children = subject not in ("run", "replay")
        self.command = [str(build / "lope")]
        self.environment = {name: os.environ[name] for name in KEPT if name in os.environ}
        if subject == "runners":
            self.command = [sys.executable, "-P", "-m", "lope"]
            self.environment["PYTHONPATH"] = f"{build}/python:{Path(__file__).parents[2]}"
        place.mkdir(parents=True)
        (place / "subject.yaml").write_text(
            re.sub(
                r"(?<=training_iteration: )\d+",
                lambda stop: str(int(stop[0]) * stretch),
                SUBJECTS[subject],
            )
        )
        self.judged: set[bytes] = set()
        self.resumes = 0
        started = time.monotonic()
        self.finish()
        self.seconds = time.monotonic() - started
        self.unbroken = contents(self.folder)

    def clear(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)

    def start(self, variables: dict[str, str] | None = None) -> "subprocess.Popen[bytes]":
        """Does what a user would: resumes, or trains if there is nothing to resume."""
        words = ["train", "subject.yaml", "--out", "out"]
        if (self.folder / "experiment.json").exists():
            words = ["resume", "out", "--trust"]
        self.secured = secured_rows(self.folder)
        with self.messages.open("wb") as messages:
            return subprocess.Popen(
                [*self.command, *words],
                cwd=self.place,
                env=self.environment | (variables or {}),
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=messages,
            )

    def wait(self, process: "subprocess.Popen[bytes]") -> tuple[int, str]:
        """The exit status and the messages, once no process of the experiment is left."""
        ending = os.pidfd_open(process.pid)
        has_hung = not select.select([ending], [], [], PATIENCE_S)[0]
        os.close(ending)
        process.kill()
        process.wait()
        deadline = time.monotonic() + PATIENCE_S
        while left := self.has_children and self.processes():
            if time.monotonic() > deadline:
                for number in left:
                    os.kill(number, signal.SIGKILL)
                raise Fault("a process was left behind")
            time.sleep(0.002)
        if has_hung:
            raise Fault("it hung")
        self.require_progress_kept()
        return process.returncode, self.messages.read_text(errors="replace")

    def require_progress_kept(self) -> None:
        """A run that started over would end the same, but for the times in its rows."""
        now = secured_rows(self.folder)
        for log, (rows, _) in self.secured.items():
            if now.get(log, ([], 0))[0][: len(rows)] != rows:
                raise Fault(f"{log.parent.name} lost progress, and its result.json differs")
        for log, (_, unsaved) in now.items():
            if unsaved > MOST_UNSAVED_ROWS:
                raise Fault(f"{log.parent.name} has no checkpoint of its last {unsaved} rows")

    def processes(self) -> list[int]:
        """Those that work in this bench's folder."""
        found, place = [], str(self.place)
        for name in filter(str.isdigit, os.listdir("/proc")):
            try:
                if os.readlink(f"/proc/{name}/cwd") == place:
                    found.append(int(name))
            except OSError:
                continue
        return found

    def finish(self) -> None:
        status, told = self.wait(self.start())
        if status != 0:
            raise Fault(f"carrying on ended with status {status}:\n{told}")

    def require_recovery(self, left: Contents) -> None:
        """Carries on from what was left, unless just that has been carried on from before."""
        digest = hashlib.sha1(marshal.dumps(sorted(left.items()), 2)).digest()
        if digest in self.judged:
            return
        self.resumes += 1
        self.finish()
        if wrong := differences(contents(self.folder), self.unbroken):
            raise Fault(f"after carrying on: {', '.join(wrong)}")
        self.judged.add(digest)


def common_flags(description: str | None, subjects: list[str]) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--build", type=lambda text: Path(text).resolve(), default="build")
    parser.add_argument("--subjects", nargs="+", choices=subjects, default=subjects)
    parser.add_argument("--seed", type=int, default=0)
    return parser


@contextlib.contextmanager
def scratch() -> Iterator[Path]:
    """In memory if possible, since waiting for a disk would take most of the time."""
    with tempfile.TemporaryDirectory(
        dir="/dev/shm" if os.access("/dev/shm", os.W_OK) else None
    ) as name:
        yield Path(name).resolve()
