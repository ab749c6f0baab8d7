"""The `ray_cluster` fixture: real Ray on loopback, started once for each process of pytest.

`head` has two cores, and `second` two cores and a declared GPU. A test may kill any node but the
head, and add others; the next test finds these two again. The cluster may have a network of its
own, so pytest's process never connects. Drivers are run by these, which are like the `lope`
fixture, work in tmp_path, and have RAY_ADDRESS set:

    ray_cluster.lope("train", ...)       the C command, which hands over to Python
    ray_cluster.python("script.py")      Python, where lope.init(address="auto") connects
"""

import contextlib
import os
import sys
import time
from pathlib import Path

from bench.ray_nodes import Cluster

COUNT_DOWN = """
import sys, time, ray
ray.init(address="auto")
while sum(node["Alive"] for node in ray.nodes()) > int(sys.argv[1]):
    time.sleep(0.05)
"""


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return found


class SharedCluster(Cluster):
    def __init__(self):
        super().__init__(cpus=2)
        self.second = None

    def actors(self, node=None):
        """The process ids of lope's actors."""
        return [
            process
            for one in ([node] if node else self.nodes)
            for process, line in one.processes().items()
            if line.startswith("ray::LopeActor")
        ]

    def wait_until_noticed(self):
        """Until Ray counts only the nodes that are alive."""
        self.python("-c", COUNT_DOWN, sum(node.is_alive for node in self.nodes), timeout=120)

    @contextlib.contextmanager
    def lent(self, runner_for):
        if not (self.second and self.second.is_alive):
            self.second = self.add_node(cpus=2, gpus=1)
        command = Path(os.environ["PYTHONPATH"].split(os.pathsep)[0]).parent / "lope"
        self.lope = runner_for(*self.entry, f"LOPE_PYTHON={sys.executable}", str(command))
        self.python = runner_for(*self.entry, sys.executable)
        try:
            yield
        finally:
            self.lope.close()
            self.python.close()
            for node in self.nodes:
                if node.is_alive and node not in (self.head, self.second):
                    node.kill()
                    self.wait_until_noticed()
