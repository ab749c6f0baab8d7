"""lope.init(address=...) with Tuner and tune.run, on two real Ray nodes."""

import json
import signal
import textwrap
from pathlib import Path

from ray_cluster import wait_until

PRELUDE = """
import json, os, pathlib, signal, tempfile, time
import lope
from lope import tune

HERE = pathlib.Path.cwd()

def wait_for(condition):
    while not condition():
        time.sleep(0.02)
"""


def script(folder, text):
    (folder / "script.py").write_text(PRELUDE + textwrap.dedent(text))
    return "script.py"


def test_functions_share_a_gpu_and_their_files_and_failures_come_home(ray_cluster, tmp_path):
    text = """
        def train(config):
            (HERE / f"began{config['number']}").touch()
            wait_for(lambda: len(list(HERE.glob("began*"))) > 1)
            if config["number"] == 2:
                raise KeyError("no luck")
            if config["number"] == 3:
                os.kill(os.getppid(), signal.SIGKILL)  # its actor
                time.sleep(100)
            with tempfile.TemporaryDirectory() as folder:
                pathlib.Path(folder, "deep").mkdir()
                pathlib.Path(folder, "deep/big").write_bytes(bytes(range(251)) * 40_000)
                facts = {"gpus": lope.get_gpu_ids(), "temporary": tempfile.gettempdir()}
                facts |= {"visible": os.environ["CUDA_VISIBLE_DEVICES"], "actor": os.getppid()}
                tune.report(facts, checkpoint=tune.Checkpoint.from_directory(folder))

        try:
            lope.init(address="127.0.0.1:9")
        except lope.errors.DeviceError as error:
            print(json.dumps(str(error)))
        lope.init(address="auto")
        results = tune.Tuner(
            tune.with_resources(train, {"cpu": 0.25, "gpu": 0.5}),
            param_space={"number": tune.grid_search([0, 1, 2, 3])},
            run_config=tune.RunConfig(storage_path=".", name="run"),
        ).fit()
        ends = [[r.metrics, r.checkpoint and r.checkpoint.path, str(r.error)] for r in results]
        print(json.dumps(ends))
    """
    done = ray_cluster.python(script(tmp_path, text))
    refusal, results = map(json.loads, done.stdout.splitlines())
    assert "no Ray cluster answers at 127.0.0.1:9" in refusal
    assert (
        "2 at a time on a Ray cluster of 2 nodes, each with 0.25 cores and 0.5 GPU" in done.stderr
    )
    assert len({metrics["actor"] for metrics, _, _ in results[:2]}) == 2
    for metrics, checkpoint, _ in results[:2]:
        assert (metrics["gpus"], metrics["visible"]) == ([0], "0")
        assert metrics["temporary"] == str(ray_cluster.second.scratch)
        assert Path(checkpoint).is_relative_to(tmp_path / "run")
        assert Path(checkpoint, "deep/big").read_bytes() == bytes(range(251)) * 40_000
    assert 'raise KeyError("no luck")' in results[2][2]
    assert "its actor on" in results[3][2] and "died: its worker process" in results[3][2]


COUNTING = """
    class Counter(tune.Trainable):
        def setup(self, config):
            self.count = 0

        def step(self):
            self.count += 1
            node = os.path.basename(os.path.dirname(tempfile.gettempdir()))
            if self.count > 13 and not (HERE / "hurry").exists():
                time.sleep(0.05)
            return {"count": self.count, "node": node}

        def save_checkpoint(self, folder):
            pathlib.Path(folder, "count").write_text(str(self.count))

        def load_checkpoint(self, folder):
            self.count = int(pathlib.Path(folder, "count").read_text())
"""


def test_a_lost_nodes_trial_is_no_failure_and_ctrl_c_saves(ray_cluster, tmp_path):
    text = """
    tune.run(Counter, name="first", storage_path=".", stop={"count": 10}, checkpoint_at_end=True)
    lope.init(address="auto")
    try:
        tune.run(
            Counter, name="run", storage_path=".", num_samples=2, resources_per_trial={"cpu": 2},
            restore="first/t0000/checkpoint_000010", checkpoint_freq=2, keep_checkpoints_num=1,
            max_concurrent_trials=2, stop=lambda trial, row: (HERE / "hurry").exists(),
        )
    except KeyboardInterrupt:
        print("saved", flush=True)
    input()
    lope.shutdown()
    (HERE / "hurry").touch()
    running = tune.RunConfig(stop=lambda trial, row: True)
    tune.Tuner.restore("run", Counter, run_config=running).fit()
    """
    driver = ray_cluster.python.start(script(tmp_path, COUNTING + text), stdin=-1)

    def rows(trial):
        lines = (tmp_path / "run" / trial / "result.json").read_text().split("\n")[:-1]
        return [json.loads(line) for line in lines]

    def both_have_saved():
        assert driver.poll() is None, driver.stderr.read()
        return len({path.parent for path in tmp_path.glob("run/t*/checkpoint_*")}) == 2

    wait_until(both_have_saved)
    doomed = ray_cluster.second.folder.name
    (lost,) = (trial for trial in ["t0000", "t0001"] if rows(trial)[0]["node"] == doomed)
    ray_cluster.second.kill()
    said = ""
    while "was lost" not in said:
        said += driver.stderr.readline()
        assert driver.poll() is None, said
    assert f"{lost} goes on elsewhere from its last checkpoint" in said
    driver.send_signal(signal.SIGINT)
    assert driver.stdout.readline() == "saved\n"
    (kept,) = {"t0000", "t0001"} - {lost}
    reached = rows(kept)[-1]["count"]
    assert max(tmp_path.glob(f"run/{kept}/checkpoint_*/count")).read_text() == str(reached)
    wait_until(lambda: not ray_cluster.actors())

    said += driver.communicate("\n", timeout=120)[1]
    assert driver.returncode == 0 and "failed" not in said, said
    for trial in [lost, kept]:
        counts = [row["count"] for row in rows(trial)]
        assert counts == list(range(11, 11 + len(counts))) and len(counts) > 2
        assert rows(trial)[-1]["done"] and not rows(trial)[-1]["node"].startswith("node")
    assert rows(kept)[-1]["count"] == reached + 1


def test_an_actor_that_dies_between_trials_fails_none(ray_cluster, tmp_path):
    """The trial that waits for the other at PBT's interval has left its actor idle."""
    text = """
    import sqlite3

    class Rival(Counter):
        def step(self):
            if self.config["kills"] and self.count == 0:
                (HERE / "began").touch()
                ask = sqlite3.connect(HERE / "run/experiment.db").execute
                wait_for(lambda: ("paused",) in ask("SELECT status FROM trials").fetchall())
                os.kill(int((HERE / "actor").read_text()), signal.SIGKILL)
                time.sleep(0.2)
            elif self.count == 0:
                (HERE / "actor").write_text(str(os.getppid()))
                wait_for((HERE / "began").exists)
            return super().step()

    lope.init(address="auto")
    pbt = tune.schedulers.PopulationBasedTraining(
        perturbation_interval=1, synch=True, hyperparam_mutations={"rate": [1, 2]}
    )
    tune.run(
        Rival, config={"kills": tune.grid_search([False, True]), "rate": 1}, scheduler=pbt,
        metric="count", mode="max", stop={"count": 2}, name="run", storage_path=".",
    )
    """
    said = ray_cluster.python(script(tmp_path, COUNTING + text)).stderr
    assert "failed" not in said and not list(tmp_path.glob("run/t*/error.txt")), said


def test_a_working_dir_prevails_over_what_a_node_has_at_the_same_path(ray_cluster, tmp_path):
    text = """
    import game
    from lope.algorithms import PPO

    lope.init(address="auto", runtime_env={"working_dir": "."})
    (HERE / "game.py").write_text("raise ImportError('an old copy')")
    config = {"num_env_runners": 1, "num_envs_per_env_runner": 1, "train_batch_size": 8}
    config |= {"env": game.Pole, "min_sample_timesteps_per_iteration": 0, "device": "cpu"}

    def train(_):
        with PPO(config) as algorithm:
            tune.report({"steps": algorithm.train()["num_env_steps_sampled_lifetime"]})

    print(tune.run(train, storage_path=".").trials[0].last_result["steps"])

    lope.init(address="auto", runtime_env={"working_dir": f"file://{HERE}/missing.zip"})
    try:
        PPO(config)
    except lope.errors.DeviceError as error:
        print(error)
    """
    (tmp_path / "game.py").write_text(
        "from gymnasium.envs.classic_control import CartPoleEnv\nclass Pole(CartPoleEnv):\n"
        "    def __init__(self, config): super().__init__()\n"
    )
    steps, refusal = ray_cluster.python(script(tmp_path, text)).stdout.splitlines()
    assert steps == "8"
    assert refusal.startswith("Ray cannot run runner 1: ")
