"""What is at a limit of docs/limits.md works. What is past it is refused by name, within a cap."""

import json
import resource
import subprocess

import headers
import pytest
from conftest import BUILD
from tuning import experiment, program, rows

MIB = 1 << 20
HEAD = "run: PPO\nenv: CartPole-v1\n"
# A sanitizer reserves terabytes of addresses, and is slow.
IS_SANITIZED = b"__asan_init" in (BUILD / "lope").read_bytes()


def cap():
    resource.setrlimit(resource.RLIMIT_AS, (512 * MIB, 512 * MIB))
    resource.setrlimit(resource.RLIMIT_CPU, (10, 10))


CAPPED = {"preexec_fn": None if IS_SANITIZED else cap}


def ppo(env="CartPole-v1", **config):
    return {"run": "PPO", "env": env, "config": config}


def agents(**config):
    return ppo("MultiAgentCartPole", **config)


def model(**settings):
    return ppo(model=settings, train_batch_size=16)


def command(config, **settings):
    return {"command": ["true"], "metric": "score", "config": config} | settings


def nested(depth):
    return [nested(depth - 1)] if depth else 1


def aliases(count):
    """Each alias stands for 1 KiB, which is only one digit once it is read."""
    return f"command: [a]\nconfig:\n  a: &a [1{' ' * 1018}]\n  b: [{'*a,' * count}]\n"


def policies(names):
    mapping = {f"agent_{number}": name for number, name in enumerate(names)}
    settings = {"env_config": {"num_agents": len(names)}, "model": {"fcnet_hiddens": []}}
    return agents(policies=names, policy_mapping_fn=mapping, **settings)


# The experiment for a size, the largest size, and what a larger one's refusal says.
LIMITS = {
    "file": (HEAD.ljust, MIB, "larger than the 1.0 MiB allowed"),
    "nesting": (lambda n: command({"a": nested(n - 2)}), 32, "nested at most 32 deep"),
    "aliases": (aliases, 1024, "aliases may repeat at most 1.0 MiB"),
    "stops": (lambda n: command({}, stop={f"m{i}": 1 for i in range(n)}), 32, "at most 32 metrics"),
    "schedule": (lambda n: ppo(lr=[[i, 0.1] for i in range(n)]), 64, "up to 64"),
    "name": (lambda n: ppo() | {"name": "n" * n}, 64, "up to 64 bytes"),
    "width": (lambda n: model(fcnet_hiddens=[n]), 65536, "from 1 to 65536"),
    "depth": (lambda n: model(fcnet_hiddens=[2] * n), 256, "up to 256 integers"),
    "layers": (lambda n: model(layers=[1] * n), 4093, "1 to 4096"),
    "frames": (lambda n: model(num_framestacks=n), 256, "from 1 to 256"),
    "agents": (lambda n: agents(max_agents=n) | {"env": "my:Agents"}, 65536, "from 1 to 65536"),
    "policies": (lambda n: policies([f"p{i}" for i in range(n)]), 64, "at most 64"),
    "policy's name": (lambda n: policies(["p" * n]), 48, "up to 48 letters"),
    "samples": (lambda n: command({}, num_samples=n), 10**6, "from 1 to 1000000"),
    "grid": (
        lambda n: command(
            {"a": {"grid_search": [*range(1000)]}, "b": {"grid_search": [*range(n)]}}
        ),
        1000,
        "at most 1000000",
    ),
    "tuned values": (
        lambda n: command({f"k{i}": {"uniform": [0, 1]} for i in range(n)}),
        1024,
        "at most 1024 values",
    ),
    # These need gigabytes, so the environment is one that a dry run of this command cannot make.
    "cells": (lambda n: ppo("my:Env", model={"lstm_cell_size": n}), 8192, "from 1 to 8192"),
    "own cells": (lambda n: ppo("my:Env", model={"layers": [{"gru": n}]}), 8192, "1 to 8192"),
    "batch": (lambda n: ppo("my:Env", train_batch_size=n), 1 << 26, "from 1 to 67108864"),
    "copies": (
        lambda n: ppo("my:Env", num_env_runners=64, num_envs_per_env_runner=n),
        1 << 20,
        "at most 67108864 steps",
    ),
}

LAUGHS = "a0: &a0 [lol]\n" + "".join(f"a{i + 1}: &a{i + 1} [{f'*a{i},' * 9}]\n" for i in range(20))
FAR_PAST = {
    "laughs": (LAUGHS, "aliases may repeat"),
    "brackets": ("[" * MIB, "nested at most"),
    "dashes": ("- " * (MIB // 2), "nested at most"),
    "tags": ("".join(f"%TAG !a{i}! b\n" for i in range(60000)) + "---\n" + HEAD, "%TAG"),
    "stored size": (command({"a": [0.1] * 50000}), "as indented JSON"),
    "grids": (command({f"k{i}": {"grid_search": [0, 1]} for i in range(99)}), "at most 1000000"),
    "repeat": (command({"a": {"repeat": {"count": 10**9, "of": 1}}}), "from 0 to 1024"),
    "parameters": (model(fcnet_hiddens=[65536] * 256), "more than 1073741824 parameters"),
    "replay": (
        ppo(replay_buffer_config={"capacity": 2**31 - 1}, model={"use_lstm": True})
        | {"run": "DQN"},
        "capacity is 2147483647",
    ),
}


def dry_run(lope, settings):
    text = settings if isinstance(settings, str) else json.dumps(settings)
    (lope.cwd / "a.yaml").write_text(text)
    return "train", "a.yaml", "--dry-run"


@pytest.mark.parametrize("name", LIMITS)
def test_an_experiment_may_reach_a_limit_and_not_pass_it(lope, name):
    settings, most, words = LIMITS[name]
    lope(*dry_run(lope, settings(most)), **CAPPED)
    assert words in lope.refuses(*dry_run(lope, settings(most + 1)), **CAPPED)


@pytest.mark.parametrize("name", FAR_PAST)
def test_what_would_take_all_memory_or_time_is_refused_first(lope, name):
    settings, words = FAR_PAST[name]
    assert words in lope.refuses(*dry_run(lope, settings), **CAPPED)


def test_a_run_that_the_memory_cannot_hold_says_so_and_leaves_nothing(lope):
    size = 2**26 if IS_SANITIZED else 2**24  # beyond a device's 16 GiB, or only beyond the cap
    settings = {"train_batch_size": size, "model": {"use_lstm": IS_SANITIZED}}
    assert "train_batch_size" in lope.refuses(*experiment(lope, settings), **CAPPED)
    assert not (lope.cwd / "run").exists()


def test_an_endless_file_is_not_read_to_its_end(lope):
    with subprocess.Popen(["yes", "# comment"], stdout=subprocess.PIPE) as endless:
        assert "1.0 MiB" in lope.refuses("train", "/dev/stdin", stdin=endless.stdout, **CAPPED)
        endless.kill()


def test_a_checkpoints_header(lope):
    lope(*experiment(lope, {}, 1))
    (state,) = lope.cwd.rglob("state.safetensors")
    headers.rewrite(state, 16 * MIB)
    lope("evaluate", state, "--episodes=1", **CAPPED)
    headers.rewrite(state, 16 * MIB + 1)
    assert "header is longer than 16.0 MiB" in lope.refuses("inspect", state, **CAPPED)
    state.write_bytes((2**63).to_bytes(8, "little") + b"{}")
    assert "not a lope checkpoint" in lope.refuses("inspect", state, **CAPPED)


def box(*shape):
    return {"type": "Box", "shape": shape, "dtype": "float32"}


def within(depth):
    return {"type": "Tuple", "spaces": [within(depth - 1)]} if depth else box(4)


def test_a_checkpoints_spaces(lope):
    lope(*experiment(lope, {}, 1))
    (state,) = lope.cwd.rglob("state.safetensors")
    spaces = headers.metadata(state, "spaces")

    def export(observation):
        headers.rewrite(state, spaces=spaces | {"observation": observation})
        return "export", state, "--c=a.c"

    lope(*export(within(16)), **CAPPED)
    lope(*export(box(1, 1, 1, 1, 1, 1, 1, 4)), **CAPPED)
    for space, words in [
        (within(17), "nested more than 16 deep"),
        (box(1, 1, 1, 1, 1, 1, 1, 1, 4), "more than 8 axes"),
        (box(2**24 + 1), "more than 16,777,216 elements"),
        (box(2**31, 2**31), "more than 16,777,216 elements"),
        ({"type": "Tuple", "spaces": [box(2**24), box(1)]}, "more than 16,777,216"),
        ({"type": "Discrete", "n": 2**24 + 1}, "from 1 to 16,777,216 values"),
    ]:
        assert words in lope.refuses(*export(space), **CAPPED)


def test_a_programs_lines(lope):
    def trial(out, script, **config):
        arguments = program(lope, script, config, out=out)
        return lope.json(*arguments, status=None, **CAPPED)["trials"][0]

    def report(length):
        return f"printf 'lope: {{\"score\": 1%{length - 18}s}}\\n' ''"

    assert rows(trial("at", report(MIB)))[0]["score"] == 1
    assert "a report of more than 1.0 MiB" in trial("past", report(MIB + 1))["error"]
    assert "more than 1.0 MiB" in trial("endless", "printf lope:; cat /dev/zero")["error"]
    assert trial("other", f"head -c {4 * MIB} /dev/zero; echo; {report(20)}")["error"] is None


def test_a_programs_config(lope):
    def arguments(length, out):
        config = {"a": "x" * (length - len('{"a": ""}'))}
        return program(lope, "echo 'lope: {\"score\": 1}'", config, out=out)

    lope(*arguments(127 * 1024, "at"), **CAPPED)
    done = lope(*arguments(127 * 1024 + 1, "past"), status=None, **CAPPED)
    assert done.returncode != 0
    assert "LOPE_CONFIG, which holds at most 127.0 KiB" in done.stderr
