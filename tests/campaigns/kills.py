"""Kills experiments at random moments, up to three times each, and then lets them finish."""

import contextlib
import os
import random
import re
import signal
import time
from pathlib import Path

from tests.campaigns.faults_bench import Bench, Fault, common_flags, scratch
from tests.campaigns.faults_folders import contents

SHARES = {"run": 0.35, "replay": 0.2, "pbt": 0.25, "rounds": 0.18, "runners": 0.02}
STRETCHES = {"run": 10, "replay": 3, "pbt": 3}  # or most kills would come before training
MOST_IN_A_ROW = 3


def named_memory(bench: Bench) -> set[Path]:
    """The shared memory that the experiment has mapped, and that would outlive its processes."""
    names = set()
    for number in bench.processes():
        with contextlib.suppress(OSError):
            maps = Path(f"/proc/{number}/maps").read_text()
            if "/SYSV" in maps:
                raise Fault("it uses System V shared memory")
            names |= set(re.findall(r"/dev/shm/[^/\s]+$", maps, re.MULTILINE))
    return set(map(Path, names))


def kill_once(bench: Bench, seconds: float) -> bool:
    """False if the experiment was over by then."""
    process = bench.start()
    time.sleep(seconds)
    try:
        memory = named_memory(bench) if bench.subject == "runners" else set()
    finally:
        os.kill(process.pid, signal.SIGKILL)  # unlike process.kill, this leaves it to be waited for
        status, told = bench.wait(process)
    if status not in (0, -signal.SIGKILL):
        raise Fault(f"status {status}:\n{told}")
    if left := [*filter(Path.exists, memory)]:
        raise Fault(f"{left[0]} was left behind")
    return status != 0


def kill_often(bench: Bench, wanted: int, draws: random.Random) -> tuple[int, int]:
    """Gives the number of faults, and of kills that came once there was a checkpoint."""
    kills = faults = begun = 0
    span = bench.seconds
    while kills < wanted:
        bench.clear()
        try:
            for turn in range(min(draws.randint(1, MOST_IN_A_ROW), wanted - kills)):
                has_landed = kill_once(bench, draws.uniform(0, span))
                if turn == 0:  # follows the machine's load, so that one in six comes too late
                    span *= 1.02 if has_landed else 0.9
                if not has_landed:
                    break
                kills += 1
                begun += any(bench.folder.glob("t*/checkpoint_*"))
            bench.require_recovery(contents(bench.folder))
        except Fault as fault:
            kills, faults = kills + 1, faults + 1
            print(f"FAULT in {bench.subject}, after {kills} kills: {fault}", flush=True)
    return faults, begun


def main() -> int:
    parser = common_flags(__doc__, list(SHARES))
    parser.add_argument("--kills", type=int, default=1000, help="in all")
    flags = parser.parse_args()
    draws, total = random.Random(flags.seed), 0
    for subject in flags.subjects:
        wanted = round(flags.kills * SHARES[subject] / sum(map(SHARES.get, flags.subjects)))
        with scratch() as place:
            bench = Bench(flags.build, subject, place / subject, STRETCHES.get(subject, 1))
            faults, begun = kill_often(bench, wanted, draws)
        total += faults
        print(
            f"{subject}: {wanted} kills, {begun} after a checkpoint, {bench.resumes} resumes, "
            f"{faults} faults",
            flush=True,
        )
    return int(total > 0)
