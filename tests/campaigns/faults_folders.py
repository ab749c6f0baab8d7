"""Reading all that an experiment's folder holds, but for what depends on the clock."""

import contextlib
import csv
import functools
import io
import os
import re
import sqlite3
from pathlib import Path

Contents = dict[str, object]

TIMED = r"time_total_s|time_this_iter_s|env_steps_per_s|evaluation_iteration"
TIMED += "|env_runner_sampling_timer|learner_update_timer|checkpoint_timer|setup_timer"
TIMED_MEMBER = re.compile(rf'("(?:{TIMED})\\?": ?)[-+.\deE]+'.encode())
TIMED_COLUMN = re.compile(rf"(timers/)?({TIMED})")
HEADER_CHECKSUM = re.compile(rb'"header_checksum":"\\"\w+\\""')
NUMBER = re.compile(rb"(?<=:)-?\d+(\.\d+)?(e-?\d+)?(?=[,}])")
TABLES = {
    "trials": "number, status",
    "tuning": "trial, parameters, point, notes, iterations, steps, score, stops_at, donates_at",
    "lineage": "*",
    "changes": "*",
}


def timeless(text: bytes) -> bytes:
    return TIMED_MEMBER.sub(rb"\1", text)


def read_table(data: bytes) -> object:
    rows = list(csv.reader(io.StringIO(data.decode(errors="replace"))))
    timed = {i for i, name in enumerate(rows[0] if rows else ()) if TIMED_COLUMN.fullmatch(name)}
    return [[cell for i, cell in enumerate(row) if i not in timed] for row in rows]


def read_checkpoint(data: bytes) -> object:
    end = 8 + int.from_bytes(data[:8], "little")
    header = timeless(HEADER_CHECKSUM.sub(b"", data[8:end])).rstrip()
    # The times also decide with how many digits the numbers beside them are spelt.
    return NUMBER.sub(lambda number: b"%r" % float(number[0]), header), data[end:]


@functools.lru_cache
def read_database(data: bytes) -> object:
    """One that is not whole without its journal is given as it is."""
    with contextlib.closing(sqlite3.connect(":memory:")) as database:
        try:
            database.deserialize(data[:18] + b"\1\1" + data[20:])  # memory has no write-ahead log
            return database.execute("PRAGMA integrity_check").fetchall(), [
                database.execute(f"SELECT {columns} FROM {table}").fetchall()
                for table, columns in TABLES.items()
            ]
        except sqlite3.DatabaseError:
            return data


READERS = {
    "result.json": timeless,
    "progress.csv": read_table,
    "events.out": len,  # every record has the time of day
    "state.safetensors": read_checkpoint,
    "experiment.db": read_database,
    "output.log": lambda data: None,
}


def contents(folder: Path) -> Contents:
    found: Contents = {}
    for parent, _, names in os.walk(folder):
        inside = parent[len(str(folder)) :]
        found[f"{inside}/"] = None
        for name in set(names) - {"error.txt"}:  # the record of a failure stays
            with open(f"{parent}/{name}", "rb", buffering=0) as file:
                data = file.readall()
            kind = name.partition(".tfevents.")[0] + ".tmp" * (".lope.tmp" in name)
            key = f"{inside}/{kind}"
            found[key + "+" * (key in found)] = READERS.get(kind, bytes)(data)
    return found


def secured_rows(folder: Path) -> dict[Path, tuple[list[bytes], int]]:
    """For each log, its rows as of the latest checkpoint, with their times, and how many follow."""
    found = {}
    for log in folder.glob("t*/result.json"):
        names = (re.fullmatch(r"checkpoint_(\d+)(_\d+)?", name) for name in os.listdir(log.parent))
        saved = max((int(name[1]) for name in names if name), default=0)
        rows = log.read_bytes().split(b"\n")[:-1]
        found[log] = rows[:saved], len(rows) - saved
    return found


def differences(found: Contents, wanted: Contents) -> list[str]:
    return [
        f"{name} {'is left over' if name not in wanted else 'differs' if name in found else 'lost'}"
        for name in sorted(found.keys() | wanted.keys())
        if found.get(name, ...) != wanted.get(name, ...)
    ]
