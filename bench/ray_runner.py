"""A runner on another Ray node beside a local one, and what each rollout costs the learner.

Usage, as a driver of the cluster: python -m bench.ray_runner ROUNDS
"""

import importlib.util
import logging
import statistics
import sys
import time
from collections.abc import Callable
from typing import Any

from bench.harness import Harness, execute, only_output
from bench.ray_nodes import Cluster
from bench.report import LeftOut, Row

ROLLOUTS = 8  # that are timed, after two that are not
COPIES, LENGTH = 16, 64
# As examples/appo-bipedalwalker.yaml, with one runner.
CONFIG = {
    "num_env_runners": 1,
    "num_envs_per_env_runner": COPIES,
    "rollout_fragment_length": LENGTH,
    "train_batch_size": COPIES * LENGTH,
    "min_sample_timesteps_per_iteration": 2 * COPIES * LENGTH,
    "minibatch_size": 128,
    "num_epochs": 6,
    "model": {"log_std_init": -0.5},
    "device": "cpu",
    "threads": 1,
}

Figures = dict[str, float]


def watch_fleet(costs: Figures) -> None:
    """Has the learner's calls to its runners add their CPU time to `costs`, and note sizes."""
    from lope._ray.fleet import Fleet

    def watched(name: str, method: Callable[..., Any]) -> Callable[..., Any]:
        def call(fleet: Fleet, *arguments: Any) -> Any:
            start = time.thread_time()
            answer = method(fleet, *arguments)
            costs["calls"] += time.thread_time() - start
            if name == "publish" and arguments[1]:
                costs["weights"] = len(arguments[1])
            elif answer:
                costs["rollout"] = len(answer[2])
            return answer

        return call

    for name in ("publish", "order", "receive"):
        setattr(Fleet, name, watched(name, getattr(Fleet, name)))


def idle_share() -> float:
    """Of a core, that Ray's threads use while nothing is asked of them."""
    time.sleep(1)
    start = time.process_time()
    time.sleep(2)
    return (time.process_time() - start) / 2


def run(name: str, seed: int, costs: Figures) -> Figures:
    from lope.algorithms import appo, ppo

    kind = {"APPO": appo.APPO, "PPO": ppo.PPO}[name]
    with kind(CONFIG | {"seed": seed}, "BipedalWalker-v3") as algorithm:
        algorithm.train()
        costs["calls"] = 0
        clocks = (time.perf_counter, time.process_time, time.thread_time)
        starts = [clock() for clock in clocks]
        results = [algorithm.train() for _ in range(ROLLOUTS // 2)]
        wall, process, thread = (
            (clock() - start) / ROLLOUTS for clock, start in zip(clocks, starts, strict=True)
        )
    learning = thread - costs["calls"] / ROLLOUTS
    return costs | {
        "seconds": wall,
        "learning": learning,
        "carrying": process - learning - costs["idle"] * wall,
        "return": results[-1]["env_runners"]["episode_return_mean"] or float("nan"),
    }


def main() -> None:
    import ray

    import lope

    with only_output() as answer:
        ray.init(address="auto", logging_level=logging.ERROR)  # so that lope.shutdown keeps it
        costs: Figures = {"calls": 0, "idle": idle_share()}
        watch_fleet(costs)
        runs: dict[str, list[Figures]] = {}
        for seed in range(int(sys.argv[1])):
            for name in ("APPO", "PPO"):
                for side, address in (("local", None), ("remote", "auto")):
                    lope.init(address=address)
                    runs.setdefault(f"{name} {side}", []).append(run(name, seed, costs))
        answer(runs)


def median(runs: list[Figures], key: str) -> float:
    return statistics.median(run[key] for run in runs)


def share_of_local(name: str, local: list[Figures], remote: list[Figures]) -> Row:
    shares = [here["seconds"] / there["seconds"] for here, there in zip(local, remote, strict=True)]
    share = statistics.median(shares)
    beside = (
        f"{side}: {COPIES * LENGTH / median(runs, 'seconds'):,.0f} steps/s, "
        f"return {median(runs, 'return'):.0f}"
        for side, runs in (("remote", remote), ("local", local))
    )
    return Row(
        f"{name} on BipedalWalker-v3, a runner on another Ray node",
        "85% of a local runner's steps",
        f"{share:.1%}",
        share >= 0.85,
        "; ".join(beside),
        {"share": shares},
    )


def learners_costs(remote: list[Figures]) -> Row:
    keys = ("seconds", "learning", "carrying", "rollout", "weights")
    sampling, learning, carrying, rollout, weights = (median(remote, key) for key in keys)
    return Row(
        "APPO's runners that one learner's thread keeps busy",
        "",
        f"{sampling / (learning + carrying):.0f}",
        None,
        f"For each rollout of {COPIES * LENGTH:,} steps: {1000 * sampling:.0f} ms to sample, "
        f"{1000 * learning:.1f} ms to learn from, {1000 * carrying:.2f} ms of the learner's CPU to "
        f"order and receive; {rollout:,.0f} bytes, and {weights:,.0f} of weights",
        {key: [run[key] for run in remote] for key in keys},
    )


def measure(harness: Harness) -> list[Row]:
    if not all(map(importlib.util.find_spec, ("ray", "Box2D"))):
        raise LeftOut("it needs Ray and Box2D")
    with Cluster(cpus=0) as cluster:
        cluster.add_node(cpus=2, variables={"PYTHONPATH": str(harness.build / "python")})
        driver = [*harness.python(), "-m", "bench.ray_runner", str(len(harness.seeds()))]
        runs, _ = execute([*cluster.entry, *driver])
    rows = [share_of_local(n, runs[f"{n} local"], runs[f"{n} remote"]) for n in ("APPO", "PPO")]
    return [*rows, learners_costs(runs["APPO remote"])]


if __name__ == "__main__":
    main()
