"""A trial's files between a node and the experiment's folder. None of it needs Ray."""

import os
import sys

import pytest
from tuning import experiment

import lope as package
from lope._ray import luggage, mirror, transfer
from lope.errors import ConfigError, StorageError

STATE = "state.safetensors"


def tree(folder):
    return {
        str(path.relative_to(folder)): path.read_bytes()
        for path in folder.rglob("*")
        if path.is_file()
    }


def write(folder, files):
    for name, data in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)


class Pair:
    def __init__(self, root):
        self.node, self.home = root / "node", root / "home"
        self.node.mkdir()
        self.mirror = mirror.Mirror(str(self.node), str(root / "outbox"))
        self.receiver = transfer.Receiver(str(self.home), is_durable=True)

    def batches(self, is_over=False):
        return [steps for steps, _ in transfer.batches(self.mirror.changes(is_over=is_over))]

    def send(self, is_over=False):
        """Gives the bytes of files in each message."""
        sizes = []
        for steps in self.batches(is_over):
            self.receiver.apply(steps)
            sizes.append(sum(len(step[-1]) for step in steps if isinstance(step[-1], bytes)))
        return sizes


@pytest.fixture
def pair(tmp_path):
    return Pair(tmp_path)


def test_only_what_has_changed_travels_and_large_files_in_pieces(pair):
    chunk = os.urandom(2 * transfer.PIECE + 5)
    first = {f"checkpoint_000001/{STATE}": b"one", "checkpoint_000001/replay_a.safetensors": chunk}
    write(pair.node, first | {"result.json": b"1\n", "notes/empty": b""})
    sizes = pair.send()
    assert max(sizes) <= transfer.PIECE and sum(sizes) == len(chunk) + 5
    assert pair.send() == [0]

    with (pair.node / "result.json").open("ab") as rows:
        rows.write(b"2\n")
    write(pair.node, {f"checkpoint_000002/{STATE}": b"two"})
    old, new = (f"checkpoint_00000{number}/replay_a.safetensors" for number in [1, 2])
    os.link(pair.node / old, pair.node / new)
    assert pair.send() == [5]
    assert (pair.home / old).samefile(pair.home / new)

    transfer.clear(str(pair.node / "checkpoint_000001"))
    (pair.node / "notes/empty").unlink()
    write(pair.node, {"checkpoint_000002/next": b"again"})
    (pair.node / "checkpoint_000002/next").rename(pair.node / "checkpoint_000002" / STATE)
    assert pair.send() == [5]
    assert tree(pair.home) == tree(pair.node)


@pytest.mark.parametrize(
    ("name", "before", "after"),
    [
        ("result.json", b"1\n2\n3\n", b"1\n"),
        ("result.json", b"1\n2\n", b"1\n7\n8\n"),
        ("table.db", b"a" + bytes(9000), b"b" + bytes(9500)),
        ("best.txt", b"0.5", b"0.7"),
    ],
    ids=["cut", "cut and longer", "changed at its start and longer", "of the same size"],
)
def test_a_file_that_changes_in_place_is_not_taken_for_one_that_grew(pair, name, before, after):
    for data in [before, after]:
        write(pair.node, {name: data})
        pair.send()
        assert tree(pair.home) == {name: data}


def test_wherever_the_steps_break_off_there_is_a_whole_checkpoint_with_its_rows(pair):
    write(pair.node, {"result.json": b"1\n", f"checkpoint_000001/{STATE}": b"1"})
    pair.send()
    transfer.clear(str(pair.node / "checkpoint_000001"))
    assert pair.send() == [0] and (pair.home / "checkpoint_000001").exists()

    second = {STATE: b"2", "own/weights": b"2"}
    write(pair.node / "checkpoint_000002", second)
    write(pair.node, {"result.json": b"1\n2\n", "exited.json": b"2"})
    assert pair.batches() == [[]]  # the library is about to log the last row again
    (steps,) = pair.batches(is_over=True)
    transfer.clear(str(pair.node / "checkpoint_000002"))  # it may go before it has been read
    for step in steps:
        pair.receiver.apply([step])
        latest = max(pair.home.glob("checkpoint_*"))
        if latest.name.endswith("1"):
            assert tree(latest) == {STATE: b"1"} and not (pair.home / "exited.json").exists()
        else:
            assert tree(latest) == second and (pair.home / "result.json").read_text() == "1\n2\n"
    assert sorted(os.listdir(pair.home)) == ["checkpoint_000002", "exited.json", "result.json"]


@pytest.mark.parametrize("name", ["../kept", "a/../../kept", "{}/kept", "link/kept", "", "a\0"])
def test_no_name_that_arrives_leads_out_of_the_trials_folder(pair, tmp_path, name):
    (tmp_path / "kept").write_text("kept")
    (pair.home / "link").symlink_to(tmp_path)
    name = name.format(tmp_path)
    for steps in [
        [("file", "", False, b"x"), ("publish", name)],
        [("append", name, 4, b"x")],
        [("remove", name)],
        [("link", "", name)],
    ]:
        with pytest.raises(StorageError, match="not within"):
            pair.receiver.apply(steps)
    assert (tmp_path / "kept").read_text() == "kept"


def test_a_job_takes_only_its_latest_checkpoint_whole(tmp_path):
    def state(tensors):
        return (2).to_bytes(8, "little") + b"{}" + tensors

    folder = tmp_path / "run/t0000"
    write(folder, {f"checkpoint_00000{n}/{STATE}": state(b"tensors") for n in [1, 2]})
    write(folder, {"result.json": b"1\n2\n", f"inherited_000002/{STATE}": b"donor"})
    job = {"folder": bytes(folder), "document": {"checkpoint": {"num_to_keep": 2}}}
    job |= {"inheritance": bytes(folder / "inherited_000002"), "inherits_at": 2}
    moved, steps = luggage.pack(job | {"restore": None, "plugin": None}, set())
    receiver = transfer.Receiver(str(tmp_path / "node"), is_durable=False)
    for batch, _ in transfer.batches(steps):
        receiver.apply(batch)
    hollow = {f"checkpoint_000001/{STATE}": state(bytes(7))}
    assert tree(tmp_path / "node" / moved["folder"].decode()) == tree(folder) | hollow
    assert tree(tmp_path / "node" / moved["inheritance"].decode()) == {STATE: b"donor"}


def test_without_ray_the_message_says_what_to_install(lope, python_lope, tmp_path, monkeypatch):
    (tmp_path / "absent").mkdir()
    (tmp_path / "absent/ray.py").write_text("raise ModuleNotFoundError(\"No module named 'ray'\")")
    absent = {"PYTHONPATH": os.pathsep.join([os.environ["PYTHONPATH"], str(tmp_path / "absent")])}
    arguments = experiment(lope, {}, executor="ray")
    assert "pip install 'lope[ray]'" in python_lope.refuses(*arguments, env=absent)
    assert "needs Python" in lope.refuses(*arguments)
    assert not (tmp_path / "run").exists()

    monkeypatch.setitem(sys.modules, "ray", None)
    with pytest.raises(ConfigError, match=r"lope\[ray\]"):
        package.init(address="auto")
    with pytest.raises(ConfigError, match="max_concurrent_trials"):
        package.init(address="auto", num_cpus=2)
    assert not package.is_initialized()
