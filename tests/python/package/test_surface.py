"""Nothing that users may rely on goes or changes, and nothing joins it by accident."""

import importlib
import re
import subprocess

import surface
from runs import stop_at
from surface import hold
from tuning import RATES, experiment

from lope import _aliases
from lope.algorithms.ppo import PPO


def declarations():
    for header in (surface.ROOT / "include" / "lope").glob("*.h"):
        text = re.sub(r"//.*", "", header.read_text())
        yield from re.findall(r"#define LOPE_\w+ \d+", text)
        text = re.sub(r'#.*|extern "C" \{|__\w+\(.*\)', "", text)
        text = " ".join(text.split())
        compound = r"typedef (?:struct|enum) (\w+) \{(.*?)\} \w+;"
        for name, body in re.findall(compound, text):
            members = filter(None, map(str.strip, body.split(";" if ";" in body else ",")))
            yield from (f"{name}, member {at:2}: {member}" for at, member in enumerate(members))
        yield from filter(
            None, (each.strip(" }") for each in re.sub(compound, "", text).split(";"))
        )


def test_the_c_api(build_dir):
    listed = subprocess.check_output(["nm", "-D", "--defined-only", build_dir / "liblope.so"])
    symbols = [f"symbol {line.split()[-1]}" for line in listed.decode().splitlines()]
    hold("c", [*declarations(), *symbols])


def older_paths():
    for name, meaning in [*_aliases._MODULES.items(), *_aliases._NAMES.items()]:
        module = importlib.import_module(f"lope.{name}")
        if isinstance(meaning, str):
            yield f"import lope.{name} = lope.{meaning}"
        else:
            for member in meaning:
                yield from surface.describe(f"lope.{name}.{member}", getattr(module, member))


def test_the_package():
    modules = surface.public_modules(need_extras=False)
    hold("python", [*surface.python_names(modules), *older_paths()])


def test_the_commands(lope):
    lines = []
    for command in re.findall(r"^  (\w+)  ", lope("--help").stdout, re.MULTILINE):
        text = lope(command, "--help").stdout
        lines.append(text.splitlines()[0].removeprefix("usage: "))
        for flags in re.findall(r"^  (-\S+(?: \S+)*)", text, re.MULTILINE):
            lines.append(f"lope {command} {' '.join(flags.split()[: 2 + (',' in flags)])}")
    hold("commands", lines + [f"--env {env['id']}" for env in lope.json("list", "envs")])


def algorithms(lope):
    return [algorithm["name"] for algorithm in lope.json("list", "algorithms")]


def by_algorithm(facts):
    """{algorithm: set of facts} as lines, with those that hold for all said once."""
    shared = set.intersection(*facts.values())
    own = [f"{fact} [{run}]" for run, each in facts.items() for fact in each - shared]
    return [*shared, *own]


def test_the_options(lope):
    def facts(run):
        for option in lope.json("list", "options", run):
            name = option["name"]
            yield f"{name}: {option['type']}"
            yield from (
                f"{name}: also {alias}" for alias in re.findall(r"[\w.]+", option["aliases"])
            )
            if option["type"] == "choice":
                words = re.split(r",? or |, ", re.sub(r" \(.*?\)", "", option["allowed"]))
                yield from (f"{name}: takes {word}" for word in words)

    hold("options", by_algorithm({run: set(facts(run)) for run in algorithms(lope)}))


def keys_in(value, path):
    """What has lists of its own elsewhere, or is the user's, is not looked into."""
    if isinstance(value, list):
        return {key for item in value for key in keys_in(item, f"{path}[]")}
    inner = {"config", "last", "result", "parameters", "before", "after", "experiment"}
    if not isinstance(value, dict) or path.rpartition("/")[2] in inner:
        return {path}
    return {key for name, member in value.items() for key in keys_in(member, f"{path}/{name}")}


def test_the_results(lope):
    config = {"evaluation_interval": 1, "evaluation_duration": 1, "model": {"fcnet_hiddens": [4]}}
    config |= {"min_sample_timesteps_per_iteration": 1100, "threads": 1}

    def row(run, env):
        words = ["train", "--run", run, "--env", env, "--config", config, *stop_at(1)]
        return keys_in(lope.json(*words)["trials"][0]["last"], "row")

    envs = {"SAC": "Pendulum-v1", "TD3": "Pendulum-v1", "DDPG": "Pendulum-v1"}
    facts = {run: row(run, envs.get(run, "CartPole-v1")) for run in algorithms(lope)}
    lines = by_algorithm(facts)
    lines += [f"{key} [agents]" for key in row("PPO", "MultiAgentCartPole") - facts["PPO"]]
    with PPO(config, env="CartPole-v1") as algorithm:
        lines += [f"{key} [Python]" for key in keys_in(algorithm.train(), "row") - facts["PPO"]]

    pbt = {"type": "pbt", "perturbation_interval": 1, "synch": True}
    train = experiment(lope, RATES, 4, num_samples=2, scheduler=pbt)
    for name, words in {
        "train --dry-run": [*train, "--dry-run"],
        "train": train,
        "resume": ["resume", "run", *stop_at(5)],
        "status": ["status", "run"],
        "evaluate": ["evaluate", "run", "--episodes=2"],
        "inspect": ["inspect", "run"],
        "export": ["export", "run", "--onnx=policy.onnx"],
        **{f"list {what}": ["list", what] for what in ("envs", "algorithms", "options")},
    }.items():
        lines += keys_in(lope.json(*words), f"lope {name} --json: ")
    hold("results", lines)
