"""The updates of DQN, SAC, TD3 and DDPG against the float64 ones of reference_off_policy.py."""

import numpy as np
import pytest
import reference_off_policy as reference
from devices import on_every_device
from gymnasium.vector import AutoresetMode, SyncVectorEnv, VectorWrapper
from off_policy_runs import Diary, configure, learn, running, state_of
from reference_ppo import part

from lope.env.multi_agent_env import make_multi_agent

TOLERANCE = 3e-4  # of a tensor's change in one update, which is three gradient steps
UPDATES = 3
LEARNED = ("model/", "target/", "critic/", "critic_target/", "alpha/log")

PRIORITIES = {
    "replay_buffer_config": {
        "type": "PrioritizedEpisodeReplayBuffer",
        "alpha": 0.7,
        "beta": 0.6,
        "prioritized_replay_eps": 0.01,
    }
}
HUBER = {"td_error_loss_fn": "huber"}
RATES = {"actor_lr": 0.05, "critic_lr": [[0, 0.04], [100, 0.01]]}
NOISE = {"exploration_config": {"stddev": 0.5}}
RELU = {"model": {"fcnet_hiddens": [7], "fcnet_activation": "relu"}}


def env(*options, **more):
    return {"env_config": {"options": options, "scale": 1.5, **more}}


def case(run, *changes, **more):
    return run, configure(run, **{key: each[key] for each in changes for key in each}, **more)


CASES = {
    "DQN, plain": case(
        "DQN", env(3), RELU, double_q=False, dueling=False, tau=1, target_network_update_freq=20
    ),
    "DQN, double": case(
        "DQN", env(4, masks="always"), HUBER, dueling=False, n_step=3, grad_clip=0.2
    ),
    "DQN, dueling": case(
        "DQN", env(4, masks="always"), double_q=False, observation_filter="MeanStdFilter", threads=2
    ),
    "DQN, everything": case("DQN", env(3, 2, 4, masks="always"), HUBER, PRIORITIES, n_step=2),
    "DQN, no last mask": case("DQN", env(4, masks="but last"), dueling=False),
    "SAC, numbers": case("SAC", env(numbers=2), RATES, RELU, alpha_lr=0.1, threads=2),
    "SAC, one critic": case(
        "SAC",
        env(numbers=1),
        HUBER,
        model={"free_log_std": True, "log_std_init": -0.5},
        twin_q=False,
        target_entropy=0.25,
        observation_filter="MeanStdFilter",
        grad_clip=0.2,
    ),
    "SAC, widest": case("SAC", env(numbers=1), model={"log_std_init": 2.001}, lr=0.002),
    "SAC, choices": case("SAC", env(4, masks="always"), RATES, n_step=3),
    "SAC, mixed": case("SAC", env(3, 2, numbers=2, masks="always"), RATES, PRIORITIES, threads=3),
    "TD3": case("TD3", env(numbers=2), NOISE, RATES, PRIORITIES, n_step=2, threads=2),
    "TD3, slow targets": case("TD3", env(numbers=1), NOISE, HUBER, target_network_update_freq=30),
    "DDPG": case("DDPG", env(numbers=2), NOISE, RELU, grad_clip=0.2),
}


def observe(run, config, make=Diary):
    """The transitions, each update's statistics, and the states before and after them."""
    with running(run, config, make) as (made, log):
        states, statistics = [state_of(made)], []
        for _ in range(UPDATES):
            statistics.append(learn(made))
            states.append(state_of(made))
    return log, statistics, states


def errors(learner, statistics, states):
    """How far lope is from the reference at worst, by name, in units of the tolerance."""
    found, size = {}, np.linalg.norm
    for reported, before, after in zip(statistics, states, states[1:], strict=False):
        learner.update(before)
        distances = {}
        for name, expected in learner.state.items():
            if name.startswith(LEARNED):
                allowed = TOLERANCE * size(expected - before[name]) + 3e-7 * size(expected)
            elif "optimizer/" in name:
                allowed = TOLERANCE * size(expected)
            else:
                continue
            distances[name] = size(after[name] - expected) / (allowed + 1e-12)
        assert reported.keys() == learner.statistics.keys()
        for name, expected in learner.statistics.items():
            distances[name] = abs(reported[name] - expected) / (5e-5 * abs(expected) + 5e-6)
        found = {name: np.maximum(error, found.get(name, 0)) for name, error in distances.items()}
    return found


@on_every_device
@pytest.mark.parametrize("name", CASES)
def test_updates_agree_with_the_reference(name, device, monkeypatch):
    run, config = CASES[name]
    for variable, value in device.environment.items():
        monkeypatch.setenv(variable, value)
    log, statistics, states = observe(run, config | {"device": device.name})
    learner = getattr(reference, run)(config, log)
    found = errors(learner, statistics, states)
    assert {name: error for name, error in found.items() if not error < 1} == {}

    for target, source in [("target/", "model/"), ("critic_target/", "critic/")]:
        for tensor, values in part(states[0], target).items():
            assert (values == states[0][source + tensor]).all()
    assert len({(step.terminated, step.truncated) for step in log}) == 4
    assert 0.1 < np.mean(np.array(learner.errors) > 1) < 0.9
    assert max(learner.norms) > (config["grad_clip"] or 0)


def as_vector(config):
    copies = SyncVectorEnv([lambda: Diary(**config)], autoreset_mode=AutoresetMode.SAME_STEP)
    return VectorWrapper(copies)


@pytest.mark.parametrize("make", [as_vector, make_multi_agent(lambda config: Diary(**config))])
def test_the_last_mask_of_any_kind_of_environment_counts_in_the_targets(make):
    run, config = CASES["DQN, double"]
    log, *observed = observe(run, config, make)
    assert max(errors(reference.DQN(config, log), *observed).values()) < 1


# Each replaces one rule of the reference by a plausible mistake.
MISTAKES = {
    "DQN, everything": {
        "mean_advantage": lambda _, advantages, legal: advantages.mean(-1, keepdims=True),
        "best": lambda _, values, legal: values.argmax(-1),
        "is_final": lambda _, step: step.terminated or step.truncated,
        "importance": lambda _, places: 1,
        "follow": lambda _: None,
    },
    "SAC, mixed": {
        "squashing_term": lambda _, raw: 0,
        "lower": lambda _, chances, values: (chances * values.min(0)).sum(-1),
        "legal": lambda self, allowed: np.ones(len(self.actions), bool),
    },
    "TD3": {"smoothing": lambda _: 0, "is_actors_turn": lambda _: True},
}


@pytest.mark.parametrize("name", MISTAKES)
def test_the_comparison_finds_each_mistake_in_the_weights(name):
    run, config = CASES[name]
    log, *observed = observe(run, config)
    for method, mistake in MISTAKES[name].items():
        mistaken = type("Mistaken", (getattr(reference, run),), {method: mistake})(config, log)
        assert max(part(errors(mistaken, *observed), "model/").values()) > 10, method


def layers(*trunk, **more):
    return {"layers": {"trunk": list(trunk), **more}, "fcnet_activation": "tanh"}


BLOCK = {"residual": [9, {"layer_norm": True, "activation": "gelu"}, 20], "activation": "tanh"}
CRITICS = {
    "linear": ({"fcnet_hiddens": []}, (3,)),
    "dense": ({"fcnet_hiddens": [70, 33], "fcnet_activation": "gelu"}, (18,)),
    "layer_norm": (layers("layer_norm", 20, "layer_norm", "tanh", value=[7]), (3,)),
    "residual": (layers(BLOCK, BLOCK), (3,)),
    "conv": (layers({"conv": 3, "activation": "tanh"}, {"mean_pool": 2}, 9), (4, 4, 2)),
    "lstm": (layers(8, {"lstm": 5}, 9) | {"max_seq_len": 5}, (3,)),
    "gru alone": (layers({"gru": 5}) | {"max_seq_len": 3}, (3,)),
    "frames": ({"fcnet_hiddens": [9], "fcnet_activation": "tanh", "num_framestacks": 3}, (3,)),
}


@pytest.mark.parametrize("device", ["cpu", "opencl"])
@pytest.mark.parametrize("name", CRITICS)
def test_the_actors_gradient_through_any_critic_is_its_losss_slope(name, device):
    """The first minibatch is of random actions, so it is the same whatever the actor's weights."""
    model, shape = CRITICS[name]
    changes = {"exploration_config": {"random_timesteps": 100}, "training_intensity": 1.5}
    changes |= {"critic_lr": 0, "initial_alpha": 1e-9}  # so that the loss is the critic's alone
    config = configure("SAC", **env(numbers=2, shape=shape), **changes, device=device, twin_q=False)

    def first_step(nudge):
        with running("SAC", config | {"model": model}) as (made, _):
            weights = made.get_weights()
            weights["default_policy"]["policy_head.bias"] += np.float32(nudge)
            made.set_weights(weights)
            loss = learn(made)["policy_loss"]
            return loss, state_of(made)["optimizer/first_moment/policy_head.bias"] / 0.1

    _, gradient = first_step(0)
    assert np.linalg.norm(gradient) > 0.01
    for direction in [np.array([1, -2, 0.5, 1]), gradient / np.linalg.norm(gradient)]:
        step = 0.004
        slope = (first_step(step * direction)[0] - first_step(-step * direction)[0]) / (2 * step)
        assert slope == pytest.approx(gradient @ direction, abs=2e-3 * np.linalg.norm(gradient))
