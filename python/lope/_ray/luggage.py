"""The files that a job needs on its node."""

import contextlib
import os
import zlib
from collections.abc import Iterator
from typing import Any

from lope import _native
from lope._host import Host
from lope._ray import mirror, transfer
from lope._ray.transfer import STATE, Extent, Step
from lope.errors import LopeError

Job = dict[str, Any]  # the keywords of _native.Worker.start


def _whole(path: str, name: str = "") -> Step:
    facts = os.stat(path)
    return "file", name, transfer.is_executable(facts), Extent(path, facts.st_size)


def _file(path: str, name: str) -> list[Step]:
    return [_whole(path), ("publish", name)]


def _folder(path: str, name: str) -> Iterator[Step]:
    yield "folder", ""
    for inner, facts in transfer.walk(path):
        yield _whole(os.path.join(path, inner), inner) if facts else ("folder", inner)
    yield "publish", name


def _label(checkpoint: str, name: str) -> list[Step]:
    """Its state file without the tensors, which is enough to decide whether it is to be kept."""
    path = os.path.join(checkpoint, STATE)
    size = os.path.getsize(path)
    with open(path, "rb") as file:
        header = min(8 + int.from_bytes(file.read(8), "little"), size)
    return [
        ("folder", ""),
        ("file", STATE, False, Extent(path, header)),
        ("hollow", size),
        ("publish", name),
    ]


def _add_restore(job: Job, path: str, steps: list[Step]) -> bytes | None:
    """If there is nothing fit to send, the worker says what is wrong with the path."""
    steps.append(("remove", "restore"))
    if "run" not in job["document"]:
        if not os.path.isdir(path):
            return None
        steps += _folder(path, "restore")
        return b"restore"
    with contextlib.suppress(LopeError):
        file = os.fsdecode(_native.read_checkpoint(Host(), path)[0])
        folder = os.path.dirname(file) or "."
        steps += _file(file, f"restore/{STATE}")
        for name in os.listdir(folder):
            if name.startswith("replay_") and name.endswith(".safetensors"):
                steps += _file(os.path.join(folder, name), f"restore/{name}")
        return f"restore/{STATE}".encode() if file == path else b"restore"
    return None


def _add_plugin(path: str, held: set[str], steps: list[Step]) -> bytes | None:
    if not os.path.isfile(path):
        return None
    name = f"plugins/{zlib.crc32(os.fsencode(path)):08x}/{os.path.basename(path)}"
    if name not in held:
        held.add(name)
        steps += _file(path, name)
    return os.fsencode(name)


def pack(job: Job, plugins: set[str]) -> tuple[Job, list[Step]]:
    """Gives the job with its paths below a node's scratch folder, and the steps that fill that.

    `plugins` are those that the node has, and is added to.
    """
    folder = os.path.abspath(os.fsdecode(job["folder"]))
    there = "/".join(["trials", os.path.basename(os.path.dirname(folder)) or "root"])
    there += f"/{os.path.basename(folder)}"
    checkpoints, files = mirror.survey(folder)
    steps: list[Step] = [("remove", there), ("folder", ""), ("publish", there)]
    for name in files:
        steps += _file(os.path.join(folder, name), f"{there}/{name}")
    may_all_go = job["document"]["checkpoint"].get("num_to_keep")
    for name in checkpoints[:-1] if may_all_go else checkpoints[-2:-1]:
        steps += _label(os.path.join(folder, name), f"{there}/{name}")
    for name in checkpoints[-1:]:
        steps += _folder(os.path.join(folder, name), f"{there}/{name}")

    moved = job | {"folder": os.fsencode(there), "inheritance": None, "restore": None}
    is_due = checkpoints and mirror.position(checkpoints[-1]) == (job["inherits_at"], 0)
    if job["inheritance"] and is_due:
        inheritance = os.fsdecode(job["inheritance"])
        name = f"{there}/{os.path.basename(inheritance)}"
        steps += _folder(inheritance, name)
        moved["inheritance"] = os.fsencode(name)
    if job["restore"] and not checkpoints:
        moved["restore"] = _add_restore(job, os.fsdecode(job["restore"]), steps)
    if job["plugin"]:
        moved["plugin"] = _add_plugin(os.fsdecode(job["plugin"]), plugins, steps)
    return moved, steps
