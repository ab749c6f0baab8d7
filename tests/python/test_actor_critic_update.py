"""The updates of A2C, IMPALA and APPO against the float64 ones of reference_actor_critic.py."""

import json
import subprocess

import numpy as np
import probe
import pytest
from devices import DEVICES, OPENCL
from probe import CONFIG, amend, gaussian
from reference_actor_critic import A2CUpdate, AppoUpdate, ImpalaUpdate
from reference_ppo import part
from test_ppo_update import (
    KL,
    RAW,
    SCHEDULES,
    WHOLE,
    assert_agrees,
    errors,
    first_state,
    is_clear,
    model,
)
from test_recurrent_update import RecurrentUpdate, remembering

CPU = DEVICES[0]
UPDATES = {"A2C": A2CUpdate, "IMPALA": ImpalaUpdate, "APPO": AppoUpdate}

# What the reference takes for the options that an algorithm lacks.
PPO_ONLY = {"vf_clip_param": None}
NOT_PROXIMAL = PPO_ONLY | {"clip_param": 0, "use_kl_loss": False, "kl_coeff": 0, "kl_target": 1}
LACKS = {
    "A2C": NOT_PROXIMAL | {"num_epochs": 1, "minibatch_size": None},
    "IMPALA": NOT_PROXIMAL | {"vtrace": True},
    "APPO": PPO_ONLY,
}
STALE = {
    "num_env_runners": 1,
    "rollout_fragment_length": 23,
    "lr": 0.15,
    "num_epochs": 1,
    "minibatch_size": None,
    "vtrace_clip_rho_threshold": 1.15,
    "vtrace_clip_pg_rho_threshold": 1.3,
}
TARGET = {
    "vtrace": True,
    "target_network_update_freq": 2,
    "tau": 0.8,
    "target_worker_clipping": 1.1,
}
OWN = {"A2C": {}, "IMPALA": STALE, "APPO": STALE | TARGET}


class StaleRun(probe.Run):
    def state_file(self, iteration):
        return self.folder / f"{iteration}.safetensors"


def train_stale(build_dir, folder, device, name, config, iterations):
    """By tests/tools/train_stale.c, whose sampler never hears of new weights."""
    folder.mkdir()
    training = {"run": name, "env": str(build_dir / "plugins" / "probe.so"), "seed": probe.SEED}
    training["config"] = config | {"device": device.name}
    command = [build_dir / "tools" / "train_stale", json.dumps(training), str(iterations)]
    lines = subprocess.check_output(command, cwd=folder, timeout=300).splitlines()
    rows = [json.loads(line) for line in lines]
    assert rows[0]["device"] == device.name
    return StaleRun(folder, config, probe.read_logs(folder, config["env_config"]), rows)


@pytest.fixture
def train(lope, build_dir, tmp_path):
    """Gives a run, and its state before each update."""

    def run_and_states(name, changes, iterations, device=CPU):
        whole = amend(CONFIG, {"normalize_advantages": False} | OWN[name] | changes)
        config = {key: value for key, value in whole.items() if key not in LACKS[name]}
        if name == "A2C":
            run = probe.train(lope, tmp_path / "a", device, config, iterations, name)
            first = first_state(lope, tmp_path / "b", device, config, name)
        else:
            run = train_stale(build_dir, tmp_path / "a", device, name, config, iterations)
            first = run.state(0)
        run.config = whole | LACKS[name]
        return run, [first, *map(run.state, range(1, iterations))]

    return run_and_states


STANDARD = {"normalize_advantages": True}
MINIBATCHES = {"num_epochs": 2, "minibatch_size": 50, "lr": 0.03}
SHARED = {"model": model([5], "tanh", shared=True, free_log_std=False), "env_config": gaussian(2)}
CASES = {
    "A2C, categorical": {"threads": 2, "lr": SCHEDULES["lr"], "grad_clip": 0.1},
    "A2C, gaussian": {"env_config": gaussian(2), **RAW, **STANDARD, **WHOLE},
    "IMPALA, categorical": {"threads": 2, "lambda": 1, "lr": 0.06, **WHOLE},
    "IMPALA, gaussian": {**SHARED, **MINIBATCHES, **STANDARD},
    "APPO, categorical": {**KL, **MINIBATCHES, **WHOLE, "kl_coeff": 0.05, "clip_param": 0.25},
    "APPO, gaussian": {**SHARED, **KL, "threads": 2, "lr": 0.05, "num_epochs": 2},
    "APPO, without V-trace": {"env_config": gaussian(1), "vtrace": False, **STANDARD},
}
ON_OPENCL = ["A2C, gaussian", "IMPALA, categorical", "APPO, gaussian"]


def assert_the_behaviour_differed(update):
    """Ratios fell on both sides of every cap."""
    edges = [0, 1 / TARGET["target_worker_clipping"], 1, 1.15, 1.3, np.inf]
    assert np.histogram(update.ratios, edges)[0].min() >= 3


@pytest.mark.parametrize(
    ("case", "device"),
    [(case, CPU) for case in CASES] + [(case, OPENCL) for case in ON_OPENCL],
    ids=str,
)
def test_updates_agree_with_the_reference(train, case, device):
    name = case.split(",")[0]
    run, states = train(name, CASES[case], 4, device)
    updates = [UPDATES[name](run, i + 1, state).learn() for i, state in enumerate(states)]
    clear = [update for update in updates if name != "APPO" or is_clear(update)]
    assert len(clear) >= 3
    for update in clear:
        assert_agrees(update)
    if name != "A2C":
        assert_the_behaviour_differed(clear[-1])
    if name == "APPO":
        assert 0.05 < clear[-1].statistics["clip_fraction"] < 0.95


class Unrolled(RecurrentUpdate):
    """The stored states are the behaviour's. Other weights unroll from them, as in learning."""

    def actor(self):
        return self.behaviour

    def over_batch(self, function):
        rows, found = self.sequences().ravel(), np.empty(len(self.x))
        found[rows[: len(found)]] = function(self.x[rows], self.steps["action"][rows])[: len(found)]
        return found

    def behaviour_log_probs(self):
        return self.over_batch(lambda x, actions: self.behaviour.policy(x).log_prob(actions))


# A batch of 115 steps ends in a short sequence.
@pytest.mark.parametrize(
    ("name", "changes", "device"),
    [
        ("A2C", {"model": remembering("use_gru", [], 5)}, CPU),
        ("IMPALA", {"model": remembering("use_lstm", [], 7), "threads": 2}, CPU),
        ("APPO", {"model": remembering("use_gru", [], 6, shared=True), **KL}, OPENCL),
    ],
    ids=["A2C", "IMPALA", "APPO"],
)
def test_recurrent_updates_agree_with_the_reference(train, name, changes, device):
    run, states = train(name, changes, 3, device)
    bases = (RecurrentUpdate, A2CUpdate) if name == "A2C" else (Unrolled, UPDATES[name])
    recurrent, carried = type("Recurrent", bases, {}), {}
    updates = [recurrent(run, i + 1, state, carried) for i, state in enumerate(states)]
    assert_agrees(updates[-1].learn())


def reweigh(change):
    return {"weights_of": lambda u, ratios: change(*ImpalaUpdate.weights_of(u, ratios))}


# Each replaces one rule of the reference by a plausible mistake.
MISTAKES = {
    "no correction": reweigh(lambda *weights: np.ones_like(weights)),
    "the caps are swapped": reweigh(lambda rho, trace, advantage: (advantage, trace, rho)),
    "the trace has rho's cap": reweigh(lambda rho, _, advantage: (rho, rho, advantage)),
    "no cap on the worker's weight": {"worker_weights": lambda u, rows: 1 / u.ratios[rows]},
    "the divergence is from the behaviour": {"kept_near": lambda u: u.behaviour},
    "no target network": {"corrected_towards": lambda u: u.start},
    "the value loss is not halved": {"value_loss": lambda u, squares: squares},
}


def test_the_comparison_finds_each_mistake_in_the_weights(train):
    run, states = train("APPO", CASES["APPO, gaussian"], 4)
    for mistake, methods in MISTAKES.items():
        assert all(hasattr(AppoUpdate, method) for method in methods)
        mistaken = type("Mistaken", (AppoUpdate,), methods)(run, 4, states[3]).learn()
        assert max(part(errors(mistaken), "model/").values()) > 10, mistake
