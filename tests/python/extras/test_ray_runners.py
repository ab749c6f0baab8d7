"""Environment runners on real Ray. The drivers, in ray_runner_scripts.py, assert most of it."""

import os
import subprocess
from pathlib import Path

from extras.ray_cluster import wait_until

SCRIPTS = Path(__file__).with_name("ray_runner_scripts.py")


def nodes_of(folder):
    return [Path(file.read_text().split(" ", 1)[1]) for file in sorted(folder.glob("home-*"))]


def test_ppo_samples_on_another_node_what_local_runners_do(ray_cluster, tmp_path):
    said = ray_cluster.python(SCRIPTS, "ppo").stderr
    assert nodes_of(tmp_path / "remote") == [ray_cluster.second.folder] * 2
    assert nodes_of(tmp_path / "local") == [tmp_path] * 2
    assert said.count("sampling on Ray") == 1
    assert "sampling on Ray: 2 runners on 1 node, each asking for 1 core\n" in said
    assert (
        "DQN's runners do not go to Ray: with a replay buffer it learns after every few steps"
        in said
    )
    assert nodes_of(tmp_path / "replay") == [tmp_path]
    wait_until(lambda: not ray_cluster.actors())


def test_impala_and_appo_learn_from_another_node(ray_cluster, tmp_path):
    """With a model that stays in PyTorch, and with two policies on a GPU."""
    kernels = {"XDG_CACHE_HOME": os.getenv("XDG_CACHE_HOME", str(Path.home() / ".cache"))}
    said = ray_cluster.python(SCRIPTS, "asynchronous", env=kernels).stderr
    assert "runs in PyTorch" in said
    assert nodes_of(tmp_path / "impala") == [ray_cluster.second.folder]
    assert nodes_of(tmp_path / "appo") == [ray_cluster.second.folder] * 2


def test_training_goes_on_without_a_runner_or_a_node(ray_cluster):
    driver = ray_cluster.python.start(SCRIPTS, "losses", stdin=subprocess.PIPE)
    assert driver.stdout.readline() == "kill the node\n", driver.stderr.read()
    ray_cluster.second.kill()
    ray_cluster.wait_until_noticed()
    print(file=driver.stdin, flush=True)
    assert driver.stdout.readline() == "kill the driver\n", driver.stderr.read()
    assert len(ray_cluster.actors()) == 2
    driver.kill()
    wait_until(lambda: not ray_cluster.actors())
    said = driver.stderr.read()
    assert said.count("starting it again") == 3, said
    assert "on Ray, died; starting it again (1 of at most 10 times)" in said
    assert "on Ray, gave no answer in 2 s; starting it again (2 of" in said
    assert "on Ray, was lost with its node; starting it again" in said
    assert said.count("too few free cores") == 1


def test_mistakes_get_one_message(ray_cluster):
    said = ray_cluster.python(SCRIPTS, "mistakes").stderr
    assert said.count("starting it again") == 1, said


def test_trials_on_ray_leave_cores_to_their_runners(ray_cluster, tmp_path):
    said = ray_cluster.python(SCRIPTS, "trials").stderr
    assert set(nodes_of(tmp_path / "run")) <= {ray_cluster.head.folder, ray_cluster.second.folder}
    assert "1 at a time on a Ray cluster" in said and "free cores" not in said, said
    assert said.count("and 2 cores for its runners on any nodes") == 1, said
    wait_until(lambda: not ray_cluster.actors())
