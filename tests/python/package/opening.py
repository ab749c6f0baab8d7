"""Opens each folder that it is given by every route, and notes those on which stored code ran.

Usage: python opening.py FOLDER...   It writes routes.json: {FOLDER: {ROUTE: what it gave}}.
One process serves them all, since starting Python takes longer than any of them.
"""

import ctypes
import json
import os
import sys
from pathlib import Path

from lope import Policy, _native, tune
from lope._host import Host
from lope.algorithms import Algorithm
from lope.algorithms.ppo import PPO

MARK = Path("ran")
MORE = {"training_iteration": 2}
LIBRARY = ctypes.CDLL(str(Path(_native.__file__).parents[2] / "liblope.so"))


def command(*words):
    return _native.run_command(Host(), (b"lope", *map(os.fsencode, words), b"--quiet"))


def in_c(name, folder, *more):
    opened = ctypes.c_void_p()
    status = getattr(LIBRARY, f"lope_{name}_open")(
        os.fsencode(folder), None, *more, ctypes.byref(opened), None
    )
    getattr(LIBRARY, f"lope_{name}_destroy")(opened)
    return status


def results(folder):
    grid = tune.Tuner.restore(folder, "PPO").get_results()
    read = [(each.config, each.metrics, each.checkpoint, each.error) for each in grid]
    return read, [trial.config for trial in tune.ExperimentAnalysis(folder).trials]


def own_algorithm(folder):
    with PPO({"model": {"fcnet_hiddens": [8]}}, env="CartPole-v1") as algorithm:
        algorithm.restore(folder)


def resume(folder, *flags):
    return command("resume", folder, "--stop", json.dumps(MORE), *flags)


def evaluate(folder, *flags):
    return command("evaluate", folder, "--episodes=1", *flags)


ROUTES = {
    "status": lambda folder: command("status", folder),
    "inspect": lambda folder: command("inspect", folder),
    "report": lambda folder: command("report", folder),
    "export": lambda folder: command("export", folder, "--onnx=policy.onnx"),
    "export as C": lambda folder: command("export", folder, "--c=policy.c"),
    "evaluate": evaluate,
    "film": lambda folder: evaluate(folder, "--render=film.gif"),
    "a longer name": lambda folder: evaluate(folder, "--set=config.framework=my_planted:Things"),
    "train --restore": lambda folder: command("train", "clean.json", "--restore", folder),
    "lope_trainer_open": lambda folder: in_c("trainer", folder, False),
    "lope_predictor_open": lambda folder: in_c("predictor", folder),
    "Policy.load": Policy.load,
    "from_checkpoint": lambda folder: Algorithm.from_checkpoint(folder).evaluate(1),
    "restore": own_algorithm,
    "ResultGrid": results,
    "resume": resume,
    "Tuner.restore": lambda folder: tune.Tuner.restore(
        folder, "PPO", run_config=tune.RunConfig(stop=MORE, verbose=0)
    ).fit(),
    "trusted": lambda folder: resume(folder, "--trust"),
}


def outcome(route, folder):
    try:
        status = route(folder)
    except Exception as error:
        status = str(error)
    if MARK.exists():
        MARK.unlink()
        return "ran"
    return status if isinstance(status, int | str) else 0


if __name__ == "__main__":
    sys.addaudithook(lambda event, _: event == "pickle.find_class" and MARK.touch())
    outcomes = {
        folder: {name: outcome(route, folder) for name, route in ROUTES.items()}
        for folder in sys.argv[1:]
    }
    Path("routes.json").write_text(json.dumps(outcomes))
