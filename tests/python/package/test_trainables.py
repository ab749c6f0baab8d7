"""Python functions and classes as trials."""

import json
import linecache
import math
import multiprocessing
import os
import random
import signal
import subprocess
import sys
import tempfile
import textwrap
import threading
import time
from pathlib import Path

import cloudpickle
import gymnasium
import numpy as np
import pytest

import lope
from lope import tune
from lope.errors import ConfigError, DeviceError
from lope.tune.schedulers import ASHAScheduler, PopulationBasedTraining

cloudpickle.register_pickle_by_value(sys.modules[__name__])  # a worker then needs no pytest


@pytest.fixture(autouse=True)
def _in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    yield
    lope.shutdown()


def fit(trainable, space=None, *, running=None, **tuning):
    tuning.setdefault("max_concurrent_trials", 1)
    return tune.Tuner(
        trainable,
        param_space=space,
        tune_config=tune.TuneConfig(**tuning),
        run_config=tune.RunConfig(storage_path="out", name="run", verbose=0, **running or {}),
    ).fit()


def rows(folder):
    return [json.loads(line) for line in Path(folder, "result.json").read_text().splitlines()]


def column(result, key):
    return [row[key] for row in rows(result.path)]


def append(path, text):
    with open(path, "a") as file:
        file.write(text)


def report_state(metrics, state):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "state.json").write_text(json.dumps(state))
        tune.report(metrics, checkpoint=tune.Checkpoint.from_directory(folder))


def state_or(default):
    checkpoint = tune.get_checkpoint()
    return json.loads(Path(checkpoint, "state.json").read_text()) if checkpoint else default


def test_each_way_of_reporting_in_one_worker():
    def yielding():
        yield {"x": 5}
        yield {"x": 6}

    def train(config):
        append("pids", f"{os.getpid()}\n")  # beside the script
        os.chdir("/")
        match config["way"]:
            case "dict":
                tune.report({"x": np.float32(0.5), "more": {1: np.arange(2), "one": np.ones(1)}})
                tune.report({"x": math.nan})
            case "keywords":
                tune.report(x=2)
                return {"x": 3}
            case "number":
                return 4
            case "yield":
                return yielding()
        return None

    ways = ["dict", "keywords", "number", "yield"]
    results = fit(train, {"way": tune.grid_search(ways)}, metric="x", mode="max")
    assert [column(result, "x") for result in results] == [[0.5, None], [2, 3], [4], [5, 6]]
    assert rows(results[0].path)[0]["more"] == {"1": [0, 1], "one": 1}
    assert all(column(result, "done")[-1] for result in results)
    assert len(set(Path("pids").read_text().split())) == 1


def test_a_trial_knows_its_place_and_has_its_own_objects(monkeypatch):
    monkeypatch.delenv("PYTHONPATH", raising=False)  # the worker finds the same lope anyway

    def train(config):
        context = tune.get_context()
        config["array"] += 1
        print("said in", context.get_trial_id())
        return {
            "sum": config["array"].sum(),
            "dir": context.get_trial_dir(),
            "cores": context.get_trial_resources()["CPU"],
            "threads": os.environ["OMP_NUM_THREADS"],
            "gpus": lope.get_gpu_ids(),
            "seed": context.get_trial_seed(),
        }

    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0,1")
    lope.init(num_cpus=3)
    results = fit(tune.with_resources(train, {"cpu": 3}), {"array": np.zeros(2)}, num_samples=2)
    for number, result in enumerate(results):
        (row,) = rows(result.path)
        assert (row["sum"], row["cores"], row["threads"], row["gpus"]) == (2, 3, "3", [])
        assert (row["dir"], row["seed"]) == (result.path, number)
        assert Path(result.path, "output.log").read_text() == f"said in t000{number}\n"


@pytest.mark.parametrize(
    ("limits", "asked", "words"),
    [({"num_cpus": 1}, {"cpu": 2}, "num_cpus"), ({"num_gpus": 0}, {"gpu": 1}, "num_gpus")],
)
def test_resources_that_cannot_come_are_refused(limits, asked, words):
    lope.init(**limits)
    with pytest.raises(DeviceError, match=words):
        fit(tune.with_resources(lambda config: None, asked))


def test_an_exception_fails_one_trial_with_its_traceback(capfd):
    def train(config):
        tune.report({"x": 1})
        return {"x": {1: 10}[config["key"]]}

    results = fit(train, {"key": tune.grid_search([2, 1])})
    error = results[0].error
    assert isinstance(error, KeyError)
    line = '{1: 10}[config["key"]]'
    for text in str(error), Path(results[0].path, "error.txt").read_text(), capfd.readouterr().err:
        assert line in text
        assert "KeyError: 2" in text
        assert "_tuning" not in text
    assert (results[1].error, results[1].metrics["x"]) == (None, 10)


def test_a_notebooks_lines_appear_in_the_traceback(monkeypatch):
    cell = "def train(config):\n    return 1 / 0  # in a cell\n"
    monkeypatch.setitem(linecache.cache, "<cell 1>", (0, None, cell.splitlines(True), "<cell 1>"))
    names = {"__name__": "__main__"}
    exec(compile(cell, "<cell 1>", "exec"), names)
    assert "1 / 0  # in a cell" in str(fit(names["train"])[0].error)


@pytest.mark.parametrize(("runners", "samples"), [(0, 1), (0, 2), (1, 2)])
def test_an_environments_exception_reaches_the_result(runners, samples, capfd):
    class Broken(gymnasium.Wrapper):
        def step(self, action):
            raise ZeroDivisionError("in step")

    space = {"env": lambda config: Broken(gymnasium.make("CartPole-v1"))}
    space |= {"num_env_runners": runners, "num_envs_per_env_runner": 1}
    results = fit("PPO", space, num_samples=samples, max_concurrent_trials=samples - 1)
    line = 'raise ZeroDivisionError("in step")'
    assert [line in str(result.error) for result in results] == [True] * samples
    assert capfd.readouterr().err.count(line) == 1


def test_a_failed_cleanup_is_a_warning_and_a_forked_pool_can_be_ended(capfd):
    class Untidy(tune.Trainable):
        def step(self):
            for pause in (0.1, *[0] * 10):  # at once too, before the child has run a line
                child = multiprocessing.get_context("fork").Process(target=time.sleep, args=(20,))
                child.start()
                if pause:
                    time.sleep(pause)
                child.terminate()
                child.join()
                if child.exitcode != -signal.SIGTERM:
                    break
            return {"status": child.exitcode, "done": True}

        def cleanup(self):
            raise OSError("still open")

    (result,) = fit(Untidy)
    assert (result.error, result.metrics["status"]) == (None, -signal.SIGTERM)
    assert "OSError: still open" in capfd.readouterr().err


def test_a_crash_is_retried_from_the_last_checkpoint():
    def train(config):
        start = state_or(0)
        for step in range(start + 1, 5):
            if step == 4 and start == 0:
                os._exit(3)
            metrics = {"step": step, "start": start}
            report_state(metrics, step) if step == 2 else tune.report(metrics)

    (result,) = fit(train, running={"failure_config": tune.FailureConfig(max_failures=1)})
    assert column(result, "step") == column(result, "training_iteration") == [1, 2, 3, 4]
    assert column(result, "start") == [0, 0, 2, 2]
    assert Path(result.checkpoint, "state.json").read_text() == "2"


def test_what_cannot_run_is_refused_before_anything_is_written():
    lock = threading.Lock()
    with pytest.raises(ConfigError, match=r"cannot be sent .*_thread\.lock"):
        fit(lambda config: lock.locked())
    with pytest.raises(ConfigError, match="with its config alone"):
        fit(lambda config, data: None)
    with pytest.raises(ConfigError, match="must define step"):
        fit(type("Idle", (tune.Trainable,), {}))
    assert not Path("out/run").exists()


def test_registered_objects_are_unpacked_only_when_used(monkeypatch):
    class Bomb:
        def __call__(self, config):
            pass

        def __reduce__(self):
            return os._exit, (1,)

    lock = threading.Lock()
    monkeypatch.setitem(lope._objects.registered_envs, "bomb", Bomb())
    monkeypatch.setitem(lope._objects.registered_envs, "locked", lambda config: lock)
    (result,) = fit(lambda config: {"known": sorted(lope._objects.Objects().envs)})
    assert {"bomb", "locked"} <= set(result.metrics["known"])


def test_asha_unwinds_a_function_even_one_that_catches_everything():
    def train(config):
        try:
            while True:
                try:
                    tune.report({"x": config["x"]})
                except BaseException:
                    if config["x"] != 2:
                        raise
        finally:
            Path(f"ended {config['x']}").touch()

    scheduler = ASHAScheduler(max_t=4, reduction_factor=2)
    space = {"x": tune.grid_search([3, 2, 1])}
    results = fit(train, space, metric="x", mode="max", scheduler=scheduler)
    assert [len(rows(result.path)) for result in results] == [4, 1, 1]
    assert sorted(path.name for path in Path().glob("ended*")) == ["ended 1", "ended 3"]


def test_sample_from_sees_the_other_values():
    space = {
        "a": tune.sample_from(lambda spec: spec.config.b * 10),
        "b": tune.sample_from(lambda config: config["c"] + config["fixed"]["d"]),
        "c": tune.grid_search([1, 2]),
        "fixed": {"d": 5},
    }
    results = fit(lambda config: {"a": config["a"]}, space)
    assert [result.metrics["a"] for result in results] == [60, 70]
    assert [result.config["b"] for result in results] == [6, 7]


def test_sample_from_sets_an_algorithms_option():
    space = {"env": "CartPole-v1", "train_batch_size": 64, "minibatch_size": 64, "num_epochs": 1}
    space |= {"min_sample_timesteps_per_iteration": 64, "lr": tune.sample_from(lambda: 0.125)}
    (result,) = fit("PPO", space, running={"stop": {"training_iteration": 1}})
    assert json.loads(Path(result.path, "params.json").read_text())["lr"] == 0.125


def climb(config):
    """Saves at every second step."""
    height = state_or(0)
    while True:
        height += config["rate"]
        tune.report({"height": height, "rate": config["rate"]})
        height += config["rate"]
        report_state({"height": height, "rate": config["rate"]}, height)


class Climber(tune.Trainable):
    def setup(self, config):
        self.height = 0
        append("setups", "x")

    def step(self):
        self.height += self.config["rate"]
        return {"height": self.height, "rate": self.config["rate"], "own": self.iteration + 1}

    def save_checkpoint(self, folder):
        return dict(self.__dict__)

    def load_checkpoint(self, state):
        self.__dict__.update(state)  # the donor's config among it

    def reset_config(self, config):
        return True

    def cleanup(self):
        append("cleanups", "x")


@pytest.mark.parametrize(
    ("trainable", "reuse"), [(climb, False), (Climber, False), (Climber, True)]
)
def test_pbt_clones_state_and_keeps_the_mutation(trainable, reuse):
    scheduler = PopulationBasedTraining(
        perturbation_interval=2,
        synch=True,
        resample_probability=1,
        hyperparam_mutations={"rate": lambda: 1000},
    )
    slow, fast = fit(
        trainable,
        {"rate": tune.grid_search([1, 10])},
        metric="height",
        mode="max",
        scheduler=scheduler,
        reuse_actors=reuse,
        running={"stop": {"training_iteration": 4}},
    )
    assert column(fast, "height") == [10, 20, 30, 40]
    assert column(slow, "height") == [1, 2, 1020, 2020]
    if trainable is Climber:
        assert column(slow, "own") == [1, 2, 3, 4]
        assert Path("setups").read_text() == Path("cleanups").read_text()
        assert (len(Path("setups").read_text()) == 2) == reuse


def test_pbt_scales_what_a_function_drew():
    scheduler = PopulationBasedTraining(
        perturbation_interval=1,  # it is due only at its checkpoints
        synch=True,
        resample_probability=0,
        hyperparam_mutations={"rate": random.random},
    )
    space, stop = {"rate": tune.grid_search([1, 10])}, {"stop": {"training_iteration": 3}}
    slow, _ = fit(climb, space, metric="height", mode="max", scheduler=scheduler, running=stop)
    assert column(slow, "height") in ([1, 2, 28], [1, 2, 32])


def test_pbt_says_that_a_trainable_must_save(capfd):
    def train(config):
        for _ in range(3):
            tune.report({"x": 1})

    scheduler = PopulationBasedTraining(perturbation_interval=1, hyperparam_mutations={"a": [1, 2]})
    fit(train, metric="x", mode="max", scheduler=scheduler, num_samples=2)
    assert capfd.readouterr().err.count("only when it reports a checkpoint") == 1


class Writer(tune.Trainable):
    def step(self):
        return {"timesteps_this_iter": 5}

    def save_checkpoint(self, folder):
        return self.config["save"](folder)

    def load_checkpoint(self, saved):
        self.saved = saved


def round_trip(save):
    first, second = Writer({"save": save}), Writer()
    first.train()
    first.save("first")
    os.rename("first", "moved")
    second.restore("moved")
    result = second.train()
    assert (result["training_iteration"], result["timesteps_total"]) == (2, 10)
    return second.saved


@pytest.mark.parametrize(
    ("save", "expected"),
    [
        (lambda folder: None, "moved"),
        (lambda folder: folder, "moved"),
        (lambda folder: Path(folder, "deep", "model.h5"), "moved/deep/model.h5"),
        (lambda folder: "model.h5", "moved/model.h5"),
    ],
)
def test_load_checkpoint_gets_the_path_that_was_returned(save, expected):
    assert round_trip(save) == os.path.abspath(expected)


def test_a_returned_dict_comes_back_without_a_pickle():
    state = {1: (2**70, -math.inf, b"\0"), "dict": {"array": [None, {"a"}]}, "n": np.int8(3)}
    saved = round_trip(lambda folder: state | {"weights": np.eye(2, dtype=np.float16)})
    np.testing.assert_array_equal(saved.pop("weights"), np.eye(2, dtype=np.float16), strict=True)
    assert repr(saved) == repr(state)
    assert sorted(os.listdir("moved")) == ["trainable.json", "trainable.npz"]


@pytest.mark.parametrize(
    ("returned", "words"),
    [("/elsewhere/model", "outside the folder"), ({"a": [print]}, r"\['a'\]\[0\]"), (3, "a int")],
)
def test_what_cannot_be_stored_is_refused(returned, words):
    with pytest.raises(ConfigError, match=words):
        Writer({"save": lambda folder: returned}).save("saved")


def test_a_function_may_report_an_algorithms_checkpoint():
    def train(config):
        from lope.algorithms.ppo import PPOConfig

        algorithm = PPOConfig().environment("CartPole-v1").build()
        result = algorithm.train()
        with tune.checkpoint_dir(step=1) as folder:
            algorithm.save_to_path(folder)
        action = algorithm.compute_single_action(np.ones(4, np.float32), explore=False)
        tune.report(result | {"action": action})

    (result,) = fit(train)
    assert lope.Policy.load(result.checkpoint).act(np.ones(4)) == result.metrics["action"]
    assert not list(Path(result.path).glob("*.tmp"))


SCRIPT = """
import os, sys, time
from pathlib import Path
from lope import tune

class Counter(tune.Trainable):
    def setup(self, config):
        self.total = 0
    def step(self):
        if self.iteration == 3 and sys.argv[1] == "start":
            Path(f"waiting {os.getpid()}").touch()
            while not Path("go").exists():
                time.sleep(0.01)
        self.total += self.config["by"]
        return {"total": self.total, "phase": sys.argv[1]}
    def save_checkpoint(self, folder):
        return {"total": self.total}
    def load_checkpoint(self, state):
        self.total = state["total"]

if sys.argv[1] == "start":
    tune.Tuner(
        Counter,
        param_space={"by": tune.grid_search([1, 10])},
        tune_config=tune.TuneConfig(max_concurrent_trials=1),
        run_config=tune.RunConfig(
            storage_path="out", name="run", stop={"training_iteration": 6},
            checkpoint_config=tune.CheckpointConfig(checkpoint_frequency=2)),
    ).fit()
else:
    tune.Tuner.restore("out/run", Counter).fit()
"""


def wait_until(condition):
    deadline = time.monotonic() + 100
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.01)
    return found


def is_gone(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] == "Z"
    except (FileNotFoundError, ProcessLookupError):
        return True


@pytest.mark.parametrize(("how", "kept"), [("kill", 2), ("interrupt", 4), ("insist", 2)])
def test_an_unguarded_script_is_stopped_and_resumed(how, kept):
    Path("script.py").write_text(textwrap.dedent(SCRIPT))
    command = [sys.executable, "script.py"]
    with subprocess.Popen([*command, "start"], stderr=subprocess.PIPE, text=True) as process:
        try:
            worker = wait_until(lambda: list(Path().glob("waiting *")))[0].name.split()[1]
            process.send_signal(signal.SIGKILL if how == "kill" else signal.SIGINT)
            if how == "interrupt":
                time.sleep(1.5)
                Path("go").touch()
            while how == "insist" and not is_gone(worker):
                time.sleep(0.5)
                process.send_signal(signal.SIGINT)
            said = process.communicate(timeout=100)[1]
        finally:
            process.kill()
    wait_until(lambda: is_gone(worker))
    if how == "interrupt":
        assert "Tuner.restore(" in said
        assert said.endswith("KeyboardInterrupt\n")
    subprocess.run([*command, "again"], check=True, timeout=100)
    first, second = rows("out/run/t0000"), rows("out/run/t0001")
    assert [row["total"] for row in first + second] == [*range(1, 7), *range(10, 70, 10)]
    assert [row["phase"] for row in first] == ["start"] * kept + ["again"] * (6 - kept)


def test_signal_handlers_are_left_as_found():
    before = Path("/proc/self/status").read_text().split("SigIgn")[1].split()[:4]
    fit(lambda config: None)
    assert Path("/proc/self/status").read_text().split("SigIgn")[1].split()[:4] == before
    with pytest.raises(KeyboardInterrupt):
        signal.raise_signal(signal.SIGINT)


def test_a_file_names_a_trainable_and_resuming_needs_trust(python_lope):
    Path("mine.py").write_text("def train(config):\n    return {'x': config['a'] * 2}\n")
    Path("a.json").write_text(json.dumps({"trainable": "mine:train", "config": {"a": 4}}))
    assert python_lope.json("train", "a.json", "--out", "a")["trials"][0]["last"]["x"] == 8
    Path("mine.py").write_text("open('imported', 'w')")
    assert "--trust" in python_lope.refuses("resume", "a")
    assert not Path("imported").exists()
