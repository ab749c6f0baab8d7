"""Runners that have only JSON and bytes from their learner. Here they are in the learner's process,
with no Ray between them: extras/test_ray_runners.py has that."""

import collections

import gymnasium
import numpy as np
import pytest
from agent_envs import Market
from gymnasium import spaces

from lope import _native
from lope._envs import source
from lope._envs.recipe import Recipe
from lope._host import Host
from lope.algorithms.a2c import A2C
from lope.algorithms.a3c import A3C
from lope.algorithms.appo import APPO
from lope.algorithms.impala import IMPALA
from lope.algorithms.ppo import PPO
from lope.errors import EnvError


class Walk(gymnasium.Env):
    """Its episodes end in both ways, and it shows a choice."""

    observation_space = spaces.Tuple([spaces.Box(-9, 9, (2,)), spaces.Discrete(3)])
    action_space = spaces.Discrete(3)

    def show(self):
        self.wanted = int(self.np_random.integers(3))
        return self.np_random.normal(size=2).astype(np.float32), self.wanted

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.time = 0
        return self.show(), {}

    def step(self, action):
        self.time += 1
        reward = float(action == self.wanted)
        return self.show(), reward, self.np_random.random() < 0.15, self.time == 5, {}


class Nearby:
    """Stands for the fleet."""

    newest_first = False
    spoil = staticmethod(lambda rollout: rollout)

    def __init__(self, host, say, options, training, why_not):
        self.outposts, self.weights, self.most_orders = [], [None, None], 0
        for number in range(options["num_env_runners"]):
            own = Host(host.objects)
            own.recipe = Recipe(training["env"], host.objects, options, False, False)
            self.outposts.append(_native.Outpost(own, training, number))
        self.description = own.batches[0].description
        self.orders = collections.deque()
        Nearby.latest = self

    def describe(self, seconds):
        return self.description

    def brief(self, graphs):
        for outpost in self.outposts:
            outpost.brief(graphs)

    def publish(self, kind, weights):
        self.weights[kind] = weights

    def order(self, index, order):
        self.orders.append((index, order, *self.weights))
        self.most_orders = max(self.most_orders, len(self.orders))

    def receive(self, seconds):
        index, *order = self.orders.pop() if self.newest_first else self.orders.popleft()
        self.rollout = self.spoil(self.outposts[index].sample(*order))
        return index, 0, self.rollout

    def close(self):
        self.outposts.clear()


@pytest.fixture
def nearby(monkeypatch):
    """Calling it has the algorithms that follow use outposts."""

    def use(**behaviour):
        monkeypatch.setattr(source, "open_fleet", type("Own", (Nearby,), behaviour))

    return use


SMALL = {
    "num_env_runners": 1,
    "num_envs_per_env_runner": 3,
    "rollout_fragment_length": 8,
    "min_sample_timesteps_per_iteration": 0,
    "device": "cpu",
    "threads": 1,
    "model": {"fcnet_hiddens": [8]},
}


def trained(kind, env, iterations, **config):
    with kind(SMALL | config, env) as algorithm:
        results = [algorithm.train() for _ in range(iterations)]
        weights = algorithm.get_weights()
    flat = np.concatenate([each.ravel() for own in weights.values() for each in own.values()])
    return flat, results[-1]


AGENTS = {"policies": {"al", "bo", "cy"}, "policy_mapping_fn": lambda agent, *_, **__: agent}


@pytest.mark.parametrize(
    ("kind", "env", "config"),
    [
        (PPO, Walk, {"minibatch_size": 24}),
        (A2C, Walk, {}),
        (A2C, Walk, {"batch_mode": "complete_episodes"}),
        (A2C, Walk, {"model": {"fcnet_hiddens": [8], "use_lstm": True, "max_seq_len": 4}}),
        (A2C, Market, AGENTS),
        (A2C, Market, AGENTS | {"policies_to_train": ["bo"], "centralized_critic": True}),
        (A3C, Walk, {}),
    ],
)
def test_one_outpost_learns_what_a_local_run_does(nearby, kind, env, config):
    """Only the order of the samples in a sum differs."""
    here, result = trained(kind, env, 3, num_env_runners=0, **config)
    start, _ = trained(kind, env, 1, num_env_runners=0, **config)
    nearby()
    there, other = trained(kind, env, 3, **config)
    assert np.abs(here - start).max() > 1e-2
    np.testing.assert_allclose(there, here, atol=2e-5, rtol=1e-4)
    for key in ("num_episodes_lifetime", "episode_return_mean", "episode_len_mean"):
        assert other["env_runners"][key] == pytest.approx(result["env_runners"][key])


def test_ppo_joins_rollouts_in_the_runners_order(nearby):
    nearby()
    first, result = trained(PPO, Walk, 3, num_env_runners=3, minibatch_size=8)
    nearby(newest_first=True)
    second, _ = trained(PPO, Walk, 3, num_env_runners=3, minibatch_size=8)
    assert first.tobytes() == second.tobytes()
    assert result["num_env_steps_sampled_lifetime"] == 3 * 3 * 3 * 8
    assert Nearby.latest.most_orders == 3


@pytest.mark.parametrize("kind", [IMPALA, APPO])
def test_an_asynchronous_runner_holds_an_order_in_advance(nearby, kind):
    nearby()
    _, result = trained(kind, Walk, 4, train_batch_size=24, minibatch_size=24)
    assert Nearby.latest.most_orders == 2
    assert result["learners"]["default_policy"]["diff_num_grad_updates_vs_sampler_policy"] == 1


def test_rollouts_of_replaced_weights_are_dropped(nearby):
    nearby()
    with IMPALA(SMALL | {"train_batch_size": 24}, Walk) as algorithm:
        algorithm.train()
        algorithm.set_weights(algorithm.get_weights())
        learned = algorithm.train()["learners"]["default_policy"]
    assert learned["diff_num_grad_updates_vs_sampler_policy"] == 0


def test_past_versions_reach_the_outposts(nearby):
    config = {"policies": {"al", "cy"}, "self_play": {"interval": 1, "pool_size": 2}}
    config["policy_mapping_fn"] = lambda agent, *_, **__: "cy" if agent == "cy" else "al"
    here, _ = trained(A2C, Market, 5, num_env_runners=0, **config)
    nearby()
    np.testing.assert_allclose(trained(A2C, Market, 5, **config)[0], here, atol=2e-5, rtol=1e-4)


def with_word(place, value):
    """`place` is a function of where the batch's counts are, and of those."""

    def spoil(rollout):
        words = np.frombuffer(rollout, np.uint32).copy()
        counts = 2 + 2 * int(words[1])
        words[place(counts, *map(int, words[counts : counts + 4]))] = value
        return words.tobytes()

    return spoil


SEVEN = int(np.float32(7).view(np.uint32))
# After four counts come 4 starts, a list of 24, and then 24 rows of each array.
ARRAYS = 4 + 4 + 24
SPOILED = {
    "nothing": lambda rollout: b"",
    "a byte short": lambda rollout: rollout[1:],
    "a word short": lambda rollout: rollout[:-20] + rollout[-16:],
    "a word more": lambda rollout: rollout[:-16] + bytes(4) + rollout[-16:],
    "episodes": with_word(lambda *_: 1, 2**31),
    "rows": with_word(lambda at, *_: at, 2**32 - 1),
    "samples": with_word(lambda at, *_: at + 1, 2**30),
    "trajectories": with_word(lambda at, *_: at + 2, 2**32 - 1),
    "cuts": with_word(lambda at, *_: at + 3, 24),
    "a start": with_word(lambda at, *_: at + 5, 25),
    "a sample": with_word(lambda at, *_: at + 9, 24),
    "an observed choice": with_word(lambda at, *_: at + ARRAYS + 2, SEVEN),
    "an action": with_word(lambda at, *_: at + ARRAYS + 24 * 3, SEVEN),
    "what follows": with_word(lambda at, *_: at + ARRAYS + 24 * 10, 99),
    "a cut's choice": with_word(lambda *_: -5, SEVEN),
    "steps": with_word(lambda *_: -3, 1),
    "updates": with_word(lambda *_: -2, 1),
}


@pytest.mark.parametrize("fault", SPOILED)
def test_a_rollout_is_checked_before_it_is_used(nearby, fault):
    nearby(spoil=staticmethod(SPOILED[fault]))
    with pytest.raises(EnvError, match="runner 1 sent a rollout that does not fit"):
        trained(A2C, Walk, 1)


def test_an_outpost_checks_what_it_is_sent(nearby):
    nearby(publish=lambda self, kind, weights: Nearby.publish(self, kind, weights + bytes(4)))
    with pytest.raises(ValueError, match="weights do not fit its model"):
        trained(A2C, Walk, 1)
    nearby(order=lambda self, index, order: Nearby.order(self, index, order[:-1]))
    with pytest.raises(ValueError, match="order makes no sense"):
        trained(A2C, Walk, 1)


def test_checkpoints_do_not_depend_on_where_runners_ran(nearby, tmp_path, load_tensors):
    config = SMALL | {"num_env_runners": 2, "minibatch_size": 16}
    with PPO(config, Walk) as here:
        here.train()
        here.save(tmp_path / "here")
        nearby()
        with PPO(config | {"num_cpus_per_env_runner": 3}, Walk) as there:
            there.restore(tmp_path / "here")
            there.save(tmp_path / "copy")
            assert there.train()["num_env_steps_sampled_lifetime"] == 96
            here.restore(there.save(tmp_path / "there"))
        assert here.train()["num_env_steps_sampled_lifetime"] == 144
    first, copy = load_tensors(tmp_path / "here"), load_tensors(tmp_path / "copy")
    assert set(copy) == {name for name in first if not name.startswith("envs/")}
    assert all(np.array_equal(copy[name], first[name]) for name in copy)
    assert b"num_cpus" not in (tmp_path / "there/state.safetensors").read_bytes()
