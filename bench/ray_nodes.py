"""A real Ray cluster of several nodes on this machine's loopback, for tests and benchmarks.

Each node has a working folder and a temporary folder of its own. Where namespaces are allowed, the
cluster has a network of its own too, so a driver must be started through `Cluster.entry`.
"""

import contextlib
import ctypes
import json
import os
import signal
import socket
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Self

PR_SET_CHILD_SUBREAPER = 36

Settings = dict[str, int | str]

# `ray start` joins no cluster with the settings that keep Ray on loopback, so nodes are started as
# ray.cluster_utils starts them.
START = """
import json, sys
from ray._private.node import Node
from ray._private.parameter import RayParams

settings = json.loads(sys.argv[1])
parameters = RayParams(
    node_ip_address="127.0.0.1",
    include_dashboard=False,
    include_log_monitor=False,
    no_monitor=True,
    resources={"TPU": 0},
    object_store_memory=256 << 20,
    node_manager_port=0,
    min_worker_port=0,
    max_worker_port=0,
    dashboard_agent_listen_port=0,
    **settings,
)
Node(parameters, head="gcs_address" not in settings, shutdown_at_exit=False, spawn_reaper=False)
"""
# A node that refuses connections is dead within a second. One that is merely slow is not.
SETTINGS = {
    "RAY_health_check_initial_delay_ms": "0",
    "RAY_health_check_period_ms": "250",
    "RAY_health_check_timeout_ms": "30000",
    "RAY_health_check_failure_threshold": "3",
    "RAY_enable_worker_prestart": "0",
    "RAY_prestart_worker_first_driver": "0",
    "RAY_enable_metrics_collection": "0",
    "RAY_memory_monitor_refresh_ms": "0",
    "RAY_worker_niceness": "0",  # or whatever else runs on the machine starves the actors
}


def descendants(ancestor: int) -> list[int]:
    """The ids of those that are alive, parents first."""
    children: dict[int, list[int]] = {}
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError):
            state, parent = stat.read_bytes().rpartition(b")")[2].split()[:2]
            if state != b"Z":
                children.setdefault(int(parent), []).append(int(stat.parent.name))
    found = list(children.get(ancestor, []))
    for process in found:
        found += children.get(process, [])
    return found


def keep(command: list[str]) -> None:
    """Adopts all that `command` starts, and kills it all when stdin closes, as at a power cut."""
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    try:
        print(subprocess.run(command, stdin=subprocess.DEVNULL, stdout=2).returncode, flush=True)
        sys.stdin.read()
    finally:
        while processes := descendants(os.getpid()):
            for number in (signal.SIGSTOP, signal.SIGKILL):  # so that none reports another's end
                for process in processes:
                    with contextlib.suppress(ProcessLookupError):
                        os.kill(process, number)
        with contextlib.suppress(ChildProcessError):
            while True:
                os.wait()


class Node:
    def __init__(
        self, folder: Path, entry: list[str], settings: Settings, variables: Mapping[str, str]
    ) -> None:
        self.folder = folder  # its processes' working folder, which holds their TMPDIR
        self.scratch = folder / "tmp"
        self.scratch.mkdir(parents=True)
        with (folder / "start.log").open("w") as log:
            self._keeper = subprocess.Popen(
                [*entry, sys.executable, "-P", __file__, json.dumps(settings)],
                cwd=folder,
                env={**os.environ, "TMPDIR": str(self.scratch), **variables},
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                start_new_session=True,
            )
        assert self._keeper.stdout
        if self._keeper.stdout.readline() != b"0\n":
            self.kill()
            raise RuntimeError(f"a Ray node did not start:\n{(folder / 'start.log').read_text()}")

    @property
    def pid(self) -> int:
        return self._keeper.pid

    @property
    def is_alive(self) -> bool:
        return self._keeper.poll() is None

    def processes(self) -> dict[int, str]:
        """The command line of each, by id. An actor's starts with "ray::" and its class."""
        lines = {}
        for process in descendants(self.pid):
            with contextlib.suppress(OSError):
                words = Path(f"/proc/{process}/cmdline").read_text(errors="replace")
                lines[process] = words.replace("\0", " ").strip()
        return lines

    def kill(self) -> None:
        """Every process of the node, with no warning to the others."""
        if self.is_alive:
            self._keeper.communicate()


class Cluster:
    """Starts with its head, which is the node that drivers attach to."""

    def __init__(self, cpus: int, gpus: int = 0) -> None:
        from bench.ray_peer import isolation, quiet_variables

        self._home = tempfile.TemporaryDirectory(prefix="ray")  # short, since it holds sockets
        home = self._home.name
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        self.address = f"127.0.0.1:{port}"
        self._variables = quiet_variables(home) | SETTINGS | {"RAY_TMPDIR": home}
        self.nodes: list[Node] = []
        self._entry = isolation()
        self.head = self._start({"num_cpus": cpus, "num_gpus": gpus, "gcs_server_port": port}, {})
        if self._entry:
            target = f"--target={self.head.pid}"
            self._entry = ["nsenter", target, "--user", "--net", "--preserve-credentials"]

    @property
    def entry(self) -> list[str]:
        """Runs the command that follows as a driver, in the same process, with RAY_ADDRESS set."""
        variables = self._variables | {"RAY_ADDRESS": self.address}
        return [*self._entry, "env", *(f"{name}={value}" for name, value in variables.items())]

    def _start(self, settings: Settings, variables: Mapping[str, str]) -> Node:
        folder = Path(self._home.name, f"node{len(self.nodes)}")
        self.nodes.append(Node(folder, self._entry, settings, {**self._variables, **variables}))
        return self.nodes[-1]

    def add_node(self, cpus: int, gpus: int = 0, variables: Mapping[str, str] = {}) -> Node:
        """Its GPUs are only declared."""
        return self._start(
            {"num_cpus": cpus, "num_gpus": gpus, "gcs_address": self.address}, variables
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *failure: object) -> None:
        for node in reversed(self.nodes):
            node.kill()
        self._home.cleanup()


if __name__ == "__main__":
    keep([sys.executable, "-c", START, sys.argv[1]])
