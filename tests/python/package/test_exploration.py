"""How DQN, SAC and TD3 act while they sample, when they learn, and how they fail and resume."""

from typing import ClassVar

import numpy as np
import pytest
from gymnasium import spaces
from off_policy_runs import configure, learn, running, state_of

from lope.env import MultiAgentEnv
from lope.errors import DivergedError

NEVER = 10**9
CHOICES, NUMBERS = {"options": (4,), "masks": "always"}, {"numbers": 2}
ENVS = {"DQN": CHOICES, "SAC": CHOICES | NUMBERS, "TD3": NUMBERS}


def idle(run, steps, **changes):
    """One that never learns, in iterations of so many steps."""
    still = {"num_steps_sampled_before_learning_starts": NEVER, "env_config": ENVS[run]}
    return configure(run, **still | {"min_sample_timesteps_per_iteration": steps} | changes)


def fix_outputs(made, outputs):
    weights = made.get_weights()
    for own in weights.values():
        own["policy_head.weight"] *= 0
        own["policy_head.bias"][:] = outputs
    made.set_weights(weights)


def sample(run, outputs, steps, **changes):
    with running(run, idle(run, steps, **changes)) as (made, log):
        fix_outputs(made, outputs)
        made.train()
    return log


def numbers_in(log):
    return np.array([step.numbers for step in log])


def assert_frequencies(log, chances_for):
    """Of each option, within four standard errors. `chances_for` takes those that are allowed."""
    chances = np.array([chances_for(step.allowed) for step in log])
    taken = np.eye(chances.shape[1])[[step.choices[0] for step in log]]
    assert all(step.allowed[step.choices[0]] for step in log)
    assert (abs((taken - chances).sum(0)) <= 4 * np.sqrt((chances * (1 - chances)).sum(0))).all()


def uniform(allowed):
    return allowed / allowed.sum()


VALUES = np.array([0.5, 2, -1, 1])


def greedy(allowed):
    return np.eye(4)[np.where(allowed, VALUES, -np.inf).argmax()]


def test_epsilon_follows_its_schedule_among_the_allowed_options():
    schedule = [[0, 0.3], [1980, 0.3], [2000, 0]]
    log = sample("DQN", VALUES, 2200, epsilon=schedule)
    assert_frequencies(log[:2000], lambda allowed: 0.3 * uniform(allowed) + 0.7 * greedy(allowed))
    assert_frequencies(log[2000:], greedy)


@pytest.mark.parametrize("run", ENVS)
def test_the_first_actions_are_uniform_and_then_the_policys(run):
    outputs = {"DQN": VALUES, "SAC": [*(100 * VALUES), 1, -1, -20, -20], "TD3": [1, -1]}[run]
    quiet = {"stddev": 0} if run == "TD3" else {}
    changes = {"exploration_config": {"random_timesteps": 1200, **quiet}}
    log = sample(run, outputs, 1300, **changes, **{"epsilon": 0} if run == "DQN" else {})
    if run != "TD3":
        assert_frequencies(log[:1200], uniform)
        assert_frequencies(log[1200:], greedy)
    if run != "DQN":
        early = numbers_in(log[:1200])
        assert abs(np.sort(early, axis=0).T - np.linspace(-1, 1, 1200)).max() < 0.11
        assert abs(np.corrcoef(early.T)[0, 1]) < 0.1
        np.testing.assert_allclose(numbers_in(log[1200:]), [np.tanh([1, -1])] * 100, atol=1e-5)


def test_sac_samples_its_distribution():
    log = sample("SAC", [*VALUES, 0.3, -0.6, -1, -0.5], 2000)
    assert_frequencies(log, lambda allowed: uniform(np.exp(VALUES) * allowed))
    noise = (np.arctanh(numbers_in(log)) - [0.3, -0.6]) / np.exp([-1, -0.5])
    np.testing.assert_allclose(noise.mean(0), 0, atol=0.08)
    np.testing.assert_allclose(np.cov(noise.T), np.eye(2), atol=0.11)


def test_td3s_noise_is_clipped_to_the_bounds():
    numbers = numbers_in(sample("TD3", [0, 9], 1000, exploration_config={"stddev": 1}))
    assert (numbers == -1).mean(0) == pytest.approx([0.159, 0.023], abs=0.04)
    assert (numbers == 1).mean(0) == pytest.approx([0.159, 0.5], abs=0.05)


def assert_noise(series, memory):
    """The columns are independent, and each has unit variance and forgets at that rate."""
    spread = 4 * np.sqrt(2 * (1 + memory**2) / (1 - memory**2) / len(series))
    for lag in range(3):
        products = series[lag:].T @ series[: len(series) - lag] / len(series)
        np.testing.assert_allclose(products, memory**lag * np.eye(len(products)), atol=spread)


@pytest.mark.parametrize(("theta", "fragment"), [(1, 1), (0.4, 1), (0.4, 3)])
def test_td3s_noise_has_its_size_and_its_memory(theta, fragment):
    changes = {"exploration_config": {"stddev": 0.1, "ou_theta": theta}}
    changes |= {"num_envs_per_env_runner": 2, "rollout_fragment_length": fragment}
    noise = (numbers_in(sample("TD3", [0.3, -0.4], 3000, **changes)) - np.tanh([0.3, -0.4])) / 0.1
    assert_noise(noise.reshape(-1, 4), 1 - theta)


class Trio(MultiAgentEnv):
    """al acts only now and then, so the others' rows keep moving. It logs what those do."""

    possible_agents: ClassVar = ["al", "bo", "cy"]
    observation_spaces: ClassVar = dict.fromkeys(possible_agents, spaces.Box(-9, 9, (2,)))
    action_spaces: ClassVar = dict.fromkeys(possible_agents, spaces.Box(-1, 1, (1,)))

    def __init__(self, log):
        self.log = log()

    def show(self):
        due = self.possible_agents[self.np_random.integers(2) :]
        return {agent: self.np_random.random(2, np.float32) for agent in due}

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.agents = list(self.possible_agents)
        return self.show(), {}

    def step(self, action_dict):
        self.log.append([*action_dict["bo"], *action_dict["cy"]])
        return self.show(), {}, {"__all__": False}, {"__all__": False}, {}


@pytest.mark.parametrize("fragment", [1, 5])
def test_each_agent_has_noise_of_its_own(fragment):
    changes = {"exploration_config": {"stddev": 0.1, "ou_theta": 0.4}, "env_config": {}}
    config = idle("TD3", 1500, **changes, rollout_fragment_length=fragment)
    with running("TD3", config, Trio) as (made, log):
        fix_outputs(made, 0)
        made.train()
    assert_noise(np.array(log) / 0.1, 0.6)


@pytest.mark.parametrize("run", ENVS)
def test_evaluation_has_no_noise(run):
    outputs = {"DQN": VALUES, "SAC": [*VALUES, 1, -1, 0, 0], "TD3": [1, -1]}[run]
    config = idle(run, 20, exploration_config={"random_timesteps": NEVER})
    with running(run, config) as (made, log):
        fix_outputs(made, outputs)
        made.train()
        log.clear()
        made.evaluate(10)
    assert len(log) >= 10
    if run != "TD3":
        assert_frequencies(log, greedy)
    if run != "DQN":
        np.testing.assert_allclose(numbers_in(log), [np.tanh([1, -1])] * len(log), atol=1e-5)


@pytest.mark.parametrize(
    ("intensity", "steps"),
    [(None, [0, 0, 1, 2, 3]), (1, [0, 0, 0, 1, 2]), (2, [0, 0, 1, 2, 4])],
)
def test_training_intensity_counts_rows_from_when_learning_starts(intensity, steps):
    changes = {"num_envs_per_env_runner": 2, "rollout_fragment_length": 10, "env_config": CHOICES}
    changes |= {"training_intensity": intensity, "num_steps_sampled_before_learning_starts": 40}
    with running("DQN", configure("DQN", **changes)) as (made, _):
        assert [learn(made)["num_grad_updates_lifetime"] for _ in steps] == steps


def test_the_target_network_moves_once_a_period():
    config = configure("DQN", env_config=CHOICES, tau=1, target_network_update_freq=60)
    with running("DQN", config) as (made, _):
        copied = []
        for _ in range(7):
            made.train()
            state = state_of(made)
            copied.append((state["target/shared.0.weight"] == state["model/shared.0.weight"]).all())
    assert np.flatnonzero(copied).tolist() == [3, 6]


@pytest.mark.parametrize("loss", ["mse", "huber"])
@pytest.mark.parametrize("run", ENVS)
def test_diverging_is_one_clear_error(run, loss):
    model = {"fcnet_activation": "relu"}
    config = configure(run, env_config=ENVS[run], lr=1e30, model=model, td_error_loss_fn=loss)
    message = r"^a NaN or an infinity first appeared in the [\w' ]+, in update 1 of iteration 1\."
    with running(run, config) as (made, _), pytest.raises(DivergedError, match=message):
        made.train()


def test_the_temperature_starts_again_only_if_its_option_changes(tmp_path):
    config = configure("SAC", env_config=NUMBERS)
    with running("SAC", config) as (made, _):
        adapted = learn(made)["alpha_value"]
        made.save_to_path(tmp_path)
    assert abs(adapted - config["initial_alpha"]) > 0.01
    for option, expected in [(config["initial_alpha"], adapted), (0.05, 0.05)]:
        with running("SAC", config | {"initial_alpha": option, "alpha_lr": 0}) as (made, _):
            made.restore(str(tmp_path))
            assert learn(made)["alpha_value"] == pytest.approx(expected)
