"""Runs one searcher on one function, and prints {"regrets", "seconds"}.

Usage: python -m bench.searchers SEARCHER OBJECTIVE TRIALS STARTUP_TRIALS SEED...

SEARCHER is `independent` or `multivariate` for Optuna's TPESampler, or the path of lope's driver.
There is one regret for each seed, and the seconds are those of each suggestion after start-up.
"""

import json
import subprocess
import sys
import time
from collections.abc import Iterator
from typing import Any

from bench.objectives import OBJECTIVES, Objective

OPTUNA_SAMPLERS = ("independent", "multivariate")

# Each trial's loss, and the seconds that it took to suggest.
Trials = Iterator[tuple[float, float]]


def with_lope(driver: str, objective: Objective, trials: int, startup: int, seed: int) -> Trials:
    command = [driver, json.dumps({"config": objective.space}), str(seed), str(startup)]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as process:
        assert process.stdin and process.stdout
        for number in range(1, trials + 1):
            trial = json.loads(process.stdout.readline())
            loss = objective.loss(trial["parameters"]["config"])
            if number < trials:
                print(-loss, file=process.stdin, flush=True)
            yield loss, trial["seconds"]


def suggest(trial: Any, name: str, space: dict[str, list[Any]]) -> Any:
    match space:
        case {"choice": options}:
            return trial.suggest_categorical(name, options)
        case {"randint": [low, past]}:
            return trial.suggest_int(name, low, past - 1)
        case {"uniform": [low, high]} | {"loguniform": [low, high]}:
            return trial.suggest_float(name, low, high, log="loguniform" in space)
    raise ValueError(f"{name} has an unknown space, {space}")


def with_optuna(sampler: str, objective: Objective, trials: int, startup: int, seed: int) -> Trials:
    import optuna  # slow, and lope's runs do without it

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    study = optuna.create_study(
        sampler=optuna.samplers.TPESampler(
            n_startup_trials=startup, multivariate=sampler == "multivariate", seed=seed
        )
    )
    for _ in range(trials):
        start = time.perf_counter()
        trial = study.ask()
        parameters = {name: suggest(trial, name, space) for name, space in objective.space.items()}
        seconds = time.perf_counter() - start
        loss = objective.loss(parameters)
        study.tell(trial, loss)
        yield loss, seconds


def main() -> None:
    searcher, objective = sys.argv[1], OBJECTIVES[sys.argv[2]]
    trials, startup, *seeds = map(int, sys.argv[3:])
    search = with_optuna if searcher in OPTUNA_SAMPLERS else with_lope
    runs = [list(search(searcher, objective, trials, startup, seed)) for seed in seeds]
    regrets = [min(loss for loss, _ in run) - objective.least for run in runs]
    seconds = [seconds for run in runs for _, seconds in run[startup:]]
    print(json.dumps({"regrets": regrets, "seconds": seconds}))


if __name__ == "__main__":
    main()
