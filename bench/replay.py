"""The replay buffer: what a step costs, and a full one of Atari's in memory and on the disk."""

import shutil

from bench.harness import Harness, execute
from bench.report import LeftOut, Row

GB = 1e9
MOST_BYTES = 7.5 * GB  # for a million transitions


def _steps(program: str) -> list[Row]:
    timed = execute([program, "20000"])[0]
    return [
        Row(
            f"Pendulum: add a step and draw 100, {kind}",
            "",
            f"{1e6 * timed[f'{kind}_s']:.1f} us",
            None,
            "while the buffer grows from 20,000 steps to 70,000",
            {"seconds": [timed[f"{kind}_s"]]},
        )
        for kind in ("uniform", "prioritised")
    ]


def measure(harness: Harness) -> list[Row]:
    program, steps = str(harness.build / "bench" / "replay"), harness.shorten(1_000_000, 20)
    most, folder = MOST_BYTES * steps / 1e6, harness.new_folder()
    if shutil.disk_usage(folder.parent).free < 1.1 * most:
        raise LeftOut(f"it needs {1.1 * most / GB:.1f} GB of disk")
    found = execute([program, str(steps), str(folder)])[0]
    shutil.rmtree(folder)
    saves = {"first": "the first save", "second": f"a save {steps // 100:,} steps later"}
    return [
        *_steps(program),
        Row(
            f"Atari: highest resident memory with {steps:,} transitions",
            "" if harness.quick else f"at most {most / GB:g} GB",
            f"{found['resident_bytes'] / GB:.2f} GB",
            None
            if harness.quick
            else found["resident_bytes"] <= most and found["transitions"] >= steps,
            f"{found['transitions']:,} held, with priorities; includes the saves and a restore",
            {"bytes": [found["resident_bytes"]]},
        ),
        *(
            Row(
                f"Atari: {name}",
                "",
                f"{found[key]['seconds']:.2f} s",
                None,
                f"{found[key]['bytes'] / GB:.3f} GB written",
                {figure: [value] for figure, value in found[key].items()},
            )
            for key, name in saves.items()
        ),
        Row(
            "Atari: a restore",
            "",
            f"{found['restore_s']:.2f} s",
            None,
            "from files that the system may still have in memory",
            {"seconds": [found["restore_s"]]},
        ),
    ]
