"""`executor: ray` from the command line, on two real Ray nodes."""

import json
import signal
import subprocess
from pathlib import Path

import numpy as np
import replays
from ray_cluster import wait_until
from runs import FOREVER, final_bits, stop_at
from tuning import RATES, experiment, history, program, statuses

from lope import __version__

ROOT = Path(__file__).resolve().parents[3]
ON_RAY, AT_HOME = ["--set", "executor=ray"], ["--set", "executor=local"]


def has_run(node, name):
    """Whether the node has a trial of the experiment of that name."""
    try:
        return any(node.scratch.glob(f"lope-*/trials/{name}/t*/result.json"))
    except FileNotFoundError:
        return False


def progress(folder):
    """The rows of each trial."""
    return [path.read_bytes().count(b"\n") for path in sorted(folder.glob("t*/result.json"))]


def while_running(driver, condition):
    def look():
        assert driver.poll() is None, driver.stderr.read()
        return condition()

    wait_until(look)


def files_of(folder):
    """With one name for every TensorBoard file."""
    names = (str(path.relative_to(folder)) for path in folder.rglob("*"))
    return sorted(name.partition(".tfevents.")[0] for name in names)


def test_pbt_moves_to_a_cluster_loses_a_node_and_comes_back_the_same(
    lope, ray_cluster, tmp_path, load_tensors
):
    def population(out, iterations):
        pbt = {"type": "pbt", "synch": True, "perturbation_interval": 3, "quantile_fraction": 0.5}
        document = {
            "run": "DQN",
            "env": "CartPole-v1",
            "config": replays.SMALL | RATES | {"replay_buffer_config": {"capacity": 2000}},
            "scheduler": pbt,
            "num_samples": 3,
            "checkpoint": {"num_to_keep": 2, "frequency": 3},
        }
        (tmp_path / "pbt.json").write_text(json.dumps(document))
        return lope.json("train", "pbt.json", "--out", out, *stop_at(iterations))

    def goes_on():
        reached = max(progress(tmp_path / "moved"))
        while_running(driver, lambda: min(progress(tmp_path / "moved")) > reached + 3)

    both = [ray_cluster.head, ray_cluster.second]
    population("moved", 2)
    settings = [*ON_RAY, *stop_at(FOREVER), "--set", "resources_per_trial.cpu=2"]
    driver = ray_cluster.lope.start("resume", "moved", *settings, "--threads", 1)
    while_running(driver, lambda: all(has_run(node, "moved") for node in both))
    goes_on()
    ray_cluster.second.kill()
    goes_on()
    ray_cluster.second = ray_cluster.add_node(cpus=2, gpus=1)
    while_running(driver, lambda: has_run(ray_cluster.second, "moved"))
    driver.send_signal(signal.SIGTERM)
    said = driver.communicate(timeout=120)[1]
    assert driver.returncode == 128 + signal.SIGTERM, said
    assert "2 at a time on a Ray cluster of 2 nodes" in said
    assert "failed" not in said
    for trial, count in zip(
        lope.json("status", "moved")["trials"], progress(tmp_path / "moved"), strict=True
    ):
        assert Path(trial["checkpoint"]).name.startswith(f"checkpoint_{count:06}")

    last = max(progress(tmp_path / "moved")) + 4
    moved = lope.json("resume", "moved", *AT_HOME, *stop_at(last))
    stayed = population("stayed", last)
    assert statuses(moved) == ["finished"] * 3
    assert moved["lineage"] == stayed["lineage"] != []
    assert history(moved) == history(stayed)
    for trial in ["t0000", "t0001", "t0002"]:
        here, there = (tmp_path / run / trial for run in ["moved", "stayed"])
        np.testing.assert_equal(load_tensors(here), load_tensors(there))
        final = f"checkpoint_{last:06}"
        np.testing.assert_equal(replays.slots(here / final), replays.slots(there / final))
        assert files_of(here) == files_of(there)


def test_a_killed_driver_leaves_nothing_behind_and_resumes(
    lope, ray_cluster, tmp_path, load_tensors
):
    plugin = tmp_path / "boat.so"
    source = next(ROOT.glob("examples/**/boat.c"))
    subprocess.run(
        ["cc", "-shared", "-fPIC", f"-I{ROOT / 'include'}", source, "-o", plugin, "-lm"], check=True
    )
    keeping = {"frequency": 5, "num_to_keep": 2, "score_attribute": "entropy"}
    settings = {"env": str(plugin), "checkpoint": keeping}
    driver = ray_cluster.lope.start(
        *experiment(lope, {}, FOREVER, "killed", executor="ray", **settings)
    )
    while_running(driver, lambda: len(list(tmp_path.glob("killed/t0000/checkpoint_*"))) > 1)
    (node,) = (each for each in [ray_cluster.head, ray_cluster.second] if has_run(each, "killed"))
    (worker,) = (number for number, line in node.processes().items() if "lope._worker" in line)
    loaded = Path(f"/proc/{worker}/maps").read_text()
    assert str(plugin) not in loaded and f"{node.scratch}/" in loaded
    driver.kill()
    wait_until(lambda: not ray_cluster.actors() and worker not in node.processes())
    wait_until(lambda: not list(node.scratch.glob("lope-*")))

    last = progress(tmp_path / "killed")[0] + 22
    resumed = ray_cluster.lope.json("resume", "killed", "--trust", *stop_at(last))
    local = lope.json(*experiment(lope, {}, last, out="local", max_failures=1, **settings))
    assert history(resumed) == history(local)
    np.testing.assert_equal(load_tensors(tmp_path / "killed"), load_tensors(tmp_path / "local"))
    assert files_of(tmp_path / "killed") == files_of(tmp_path / "local")
    plugins = (
        json.loads((tmp_path / run / "t0000/params.json").read_text())["env"]
        for run in ["killed", "local"]
    )
    assert set(plugins) == {str(plugin)}
    # A single trial, too, comes back to one machine.
    assert statuses(lope.json("resume", "killed", "--trust", *AT_HOME, *stop_at(last + 1))) == [
        "finished"
    ]


def test_programs_under_asha_leave_the_folder_that_they_leave_here(lope, ray_cluster, tmp_path):
    script = """
        mkdir "$LOPE_TRIAL_DIR/plots"; echo "$LOPE_SEED" > "$LOPE_TRIAL_DIR/plots/seed"; echo hello
        [ "$LOPE_SEED" = 8 ] && { echo "out of luck" >&2; exit 3; }
        for step in 1 2 3; do echo "lope: {\\"score\\": $((step - LOPE_SEED))}"; done
    """
    asha = {"type": "asha", "reduction_factor": 2}
    settings = {"num_samples": 4, "scheduler": asha, "max_concurrent_trials": 1}
    here = lope.json(*program(lope, script, {}, "here", **settings), status=1)
    there = ray_cluster.lope.json(
        *program(lope, script, {}, "there", **settings), *ON_RAY, status=1
    )
    assert statuses(there) == ["finished", "stopped", "stopped", "failed"]
    assert "out of luck" in there["trials"].pop()["error"] == here["trials"].pop()["error"]
    assert history(there) == history(here)
    assert files_of(tmp_path / "there") == files_of(tmp_path / "here")
    for name in ["t0000/plots/seed", "t0001/output.log", "t0003/stderr.log", "t0003/error.txt"]:
        assert (tmp_path / "there" / name).read_text() == (tmp_path / "here" / name).read_text()


def test_a_request_that_no_node_meets_is_refused_or_waited_for(lope, ray_cluster, tmp_path):
    arguments = experiment(lope, {}, executor="ray", resources_per_trial={"cpu": 3})
    message = ray_cluster.lope.refuses(*arguments)
    assert "each trial asks for 3 cores and no GPU" in message
    assert "1 node with 2 cores and 1 GPU, 1 node with 2 cores and no GPU" in message
    assert not (tmp_path / "run").exists()

    driver = ray_cluster.lope.start(*arguments, "--set", "wait_for_nodes=true")
    while_running(driver, (tmp_path / "run").exists)
    (tmp_path / "old/lope").mkdir(parents=True)
    (tmp_path / "old/lope/__init__.py").write_text('__version__ = "0.0.1"')
    ray_cluster.add_node(cpus=3, variables={"PYTHONPATH": str(tmp_path / "old")})
    said = driver.communicate(timeout=120)[1]
    assert "waiting for one" in said
    assert driver.returncode != 0 and said.count("error: ") == 1 and "Traceback" not in said
    assert f"has lope 0.0.1, and this is lope {__version__}" in said


def test_a_trial_has_learners_of_its_own_on_nodes_that_srun_started(lope, ray_cluster, tmp_path):
    """Only Slurm's variables are there. The driver has no MPI."""
    step = {"SLURM_STEP_NUM_TASKS": "3"}
    ray_cluster.add_node(cpus=3, variables=step | {"SLURM_PROCID": "1"})
    config = {"num_learners": 2, "minibatch_size": 16, "threads": 1}
    there = experiment(lope, config, out="there", executor="ray", resources_per_trial={"cpu": 3})
    ray_cluster.lope(*there, env=step | {"SLURM_PROCID": "0", "LOPE_MPI_LIBRARY": "nowhere"})
    lope(*experiment(lope, config, out="here"))
    assert final_bits(tmp_path / "there") == final_bits(tmp_path / "here")
