"""Runs the chosen sections, prints a table for each and saves every measurement."""

import argparse
import dataclasses
import json
import math
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from bench import (
    acting,
    asynchronous,
    atari,
    connect_four,
    footprint,
    gpu,
    learners,
    learning,
    off_policy,
    overhead,
    package,
    precision,
    ray_runner,
    ray_trials,
    recurrent,
    replay,
    report_page,
    schedulers,
    sharing,
    soak,
    speed,
    spread,
    threads,
    tpe,
)
from bench.harness import CommandFailed, Harness
from bench.report import LeftOut, Row, markdown

SECTIONS: dict[str, Callable[[Harness], list[Row]]] = {
    "speed": speed.share_of_peak,
    "widths": speed.odd_widths,
    "bf16": precision.measure,
    "sharing": sharing.measure,
    "threads": threads.measure,
    "peer": speed.against_the_peer,
    "solve": speed.time_to_solve,
    "sac": off_policy.sac,
    "dqn": off_policy.dqn,
    "appo": asynchronous.appo,
    "ray-runner": ray_runner.measure,
    "learners": learners.measure,
    "recurrent": recurrent.measure,
    "startup": footprint.startup,
    "memory": footprint.memory,
    "replay": replay.measure,
    "trial": overhead.empty_trial,
    "trials": overhead.many_trials,
    "busy": overhead.busy_cores,
    "ray-trial": ray_trials.empty_trial,
    "scaling": ray_trials.scaling,
    "tpe": tpe.against_optuna,
    "pbt": schedulers.pbt,
    "asha": schedulers.asha,
    "defaults": learning.defaults,
    "off-policy-defaults": learning.off_policy_defaults,
    **{name: partial(learning.against_the_zoo, name) for name in learning.ZOO},
    "python": package.against_the_command,
    "gymnasium": package.gymnasium_cartpole,
    "function": overhead.empty_function,
    "job": package.custom_model_job,
    "acting": acting.measure,
    "report": report_page.measure,
    "connect-four": connect_four.against_a_random_player,
    "spread": spread.critic_against_independents,
    "atari": atari.measure,
    "pong": atari.learn_pong,
    "halfcheetah": off_policy.halfcheetah,
    "billion": soak.billion_steps,
    "soak": soak.python_runners,
    "gpu": gpu.measure,
}
ONLY_WHEN_NAMED = ["halfcheetah", "billion", "soak"]
DEFAULT_SECTIONS = [name for name in SECTIONS if name not in ONLY_WHEN_NAMED]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    parser.add_argument(
        "sections",
        nargs="*",
        help=f"any of {', '.join(SECTIONS)}; default all but {', '.join(ONLY_WHEN_NAMED)}",
    )
    parser.add_argument("--build", type=Path, default=Path("build"), help="the build folder")
    parser.add_argument("--quick", action="store_true", help="one short round: a rough look only")
    gpu.add_options(parser)
    parser.add_argument(
        "--seconds",
        type=float,
        default=math.inf,
        help="the gpu section takes fewer rounds to end by then",
    )
    arguments = parser.parse_intermixed_args()
    for name in arguments.sections:
        if name not in SECTIONS:
            parser.error(f"no section '{name}'; choose from {', '.join(SECTIONS)}")
    return arguments


def run_sections(harness: Harness, names: list[str], saved: Path) -> None:
    machine = harness.describe_machine()
    print(machine)
    if harness.quick:
        print("A quick run: too short and too few rounds for its figures to be quoted.")
    sections: dict[str, object] = {}
    missed = []
    for name in names:
        start = time.perf_counter()
        try:
            rows = SECTIONS[name](harness)
        except LeftOut as reason:
            print(f"\n## {name}\n\nLeft out: {reason}.", flush=True)
            rows = []
        else:
            seconds = time.perf_counter() - start
            print(f"\n## {name} ({seconds:.0f} s)\n\n{markdown(rows)}", flush=True)
        missed += [row.name for row in rows if row.met is False]
        sections[name] = [dataclasses.asdict(row) for row in rows]
        record = {"machine": machine, "quick": harness.quick, "sections": sections}
        saved.write_text(json.dumps(record, indent=2) + "\n")
    print(f"\nTargets missed: {'; '.join(missed) or 'none'}. Every measurement is in {saved}.")


def main() -> None:
    arguments = parse_arguments()
    build, deadline = arguments.build.resolve(), time.monotonic() + arguments.seconds
    saved = build / time.strftime("bench-%Y%m%d-%H%M%S.json")
    try:
        # Not the system's temporary folder: that may be memory, where logs cost nothing.
        with tempfile.TemporaryDirectory(prefix="bench-", dir=build) as scratch:
            harness = Harness(
                build, Path(scratch), arguments.quick, arguments.device, arguments.tiny, deadline
            )
            run_sections(harness, arguments.sections or DEFAULT_SECTIONS, saved)
    except (CommandFailed, OSError) as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
