"""Images, frames, memory, masks, nested spaces and several agents, all in one run."""

import os
import signal

import gymnasium
import numpy as np
import pytest
from env_training import algorithm, tensors_of, trained
from gymnasium import spaces

from lope import Policy
from lope.env import MultiAgentEnv
from lope.env.multi_agent_env import make_multi_agent

SIGHT = spaces.Dict(
    action_mask=spaces.MultiBinary(3 + 2 * 2),
    arm=spaces.Tuple([spaces.Box(-1, 1, (3,)), spaces.Discrete(5)]),
    view=spaces.Box(0, 7, (5, 6, 3), np.uint8),
)
DEED = spaces.Dict(
    aim=spaces.Box(-2, 2, (1,)), move=spaces.Tuple([spaces.Discrete(3), spaces.MultiBinary(2)])
)
LAYERS = {
    "encoders": {"view": [{"conv": 5, "stride": 2}, {"residual": [{"conv": 5}]}]},
    "trunk": [9, "layer_norm", {"lstm": 7}],
}
EVERYTHING = {
    "model": {"layers": LAYERS, "num_framestacks": 2, "max_seq_len": 5},
    "policies": ["ann", "bob"],
    "centralized_critic": True,
    "self_play": {"interval": 1, "pool_size": 2},
    "num_envs_per_env_runner": 3,
    "train_batch_size": 36,
    "minibatch_size": 10,
    "clip_rewards": 0.5,
    "evaluation_interval": 1,
    "evaluation_duration": 2,
}


def sight(generator):
    mask = np.concatenate([generator.permutation(each) for each in ([0, 1, 1], [0, 1], [1, 1])])
    return {
        "action_mask": mask.astype(np.int8),
        "arm": (generator.uniform(-1, 1, 3).astype(np.float32), generator.integers(5)),
        "view": generator.integers(0, 8, (5, 6, 3), np.uint8),
    }


def is_legal(action, seen):
    way, bits = action["move"]
    return DEED.contains(action) and seen["action_mask"][[way, 3 + bits[0], 5 + bits[1]]].all()


class Duel(MultiAgentEnv):
    """Two agents move in turns, and each move rewards both. bob sits out unless `has_bob()`."""

    possible_agents = ("ann", "bob")
    observation_space, action_space = SIGHT, DEED

    def __init__(self, has_bob=lambda: True):
        self.has_bob = has_bob

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.agents = ["ann", "bob"] if self.has_bob() else ["ann"]
        self.left, self.seen = int(self.np_random.integers(4, 9)), sight(self.np_random)
        return dict.fromkeys(self.agents[:1], self.seen), {}

    def step(self, actions):
        ((mover, action),) = actions.items()
        assert is_legal(action, self.seen)
        self.left, self.seen = self.left - 1, sight(self.np_random)
        other = self.agents[self.agents.index(mover) - 1]
        rewards = {other: -1.0, mover: float(action["aim"][0])}
        return {other: self.seen}, rewards, {}, {"__all__": self.left == 0}, {}


def weights(state):
    return {name: value for name, value in state.items() if name.startswith(("ann/mo", "bob/mo"))}


def test_a_run_moves_from_a_gpu_to_the_cpu_and_each_policy_acts_alone(tmp_path):
    with algorithm(Duel, **EVERYTHING | {"device": "opencl:0"}) as made:
        made.train()
        made.save(tmp_path / "gpu")
        on_gpu = tensors_of(made)
    with algorithm(Duel, **EVERYTHING) as made:
        made.train()
        for name, value in weights(tensors_of(made)).items():
            np.testing.assert_allclose(on_gpu[name], value, atol=2e-4, err_msg=name)
        made.restore(tmp_path / "gpu")
        assert all((on_gpu[k] == v).all() for k, v in weights(tensors_of(made)).items())
        result = made.train()
        made.save(tmp_path / "cpu")
        live, loaded = made.get_policy("bob"), Policy.load(tmp_path / "cpu", "bob")
        generator, states = np.random.default_rng(0), [live.get_initial_state() for _ in range(3)]
        for seen in (sight(generator) for _ in range(12)):
            action = loaded.act(seen, state=states[0])
            assert repr(action) == repr(live.act(seen, state=states[1]))
            assert is_legal(action, seen)
            assert is_legal(loaded.act(seen, explore=True, state=states[2]), seen)
    assert result["training_iteration"] == 2
    assert np.isfinite(result["env_runners"]["module_episode_returns_mean"]["past"])
    assert result["evaluation"]["env_runners"]["num_episodes"] == 2


@pytest.mark.parametrize("mode", ["truncate_episodes", "complete_episodes"])
def test_threads_change_only_rounding(mode):
    one, three = (
        weights(trained(Duel, **EVERYTHING, batch_mode=mode, threads=count)) for count in (1, 3)
    )
    for name, value in one.items():
        np.testing.assert_allclose(
            np.frombuffer(three[name], np.float32), np.frombuffer(value, np.float32), atol=2e-4
        )


def test_a_policy_that_has_no_samples_reports_no_losses():
    present = [True]
    with algorithm(lambda _: Duel(lambda: present[0]), **EVERYTHING | {"self_play": False}) as made:
        assert made.train()["learners"]["bob"]["entropy"] > 0
        present[0] = False
        made.train()
        before, result = weights(tensors_of(made)), made.train()
        after = weights(tensors_of(made))
    assert np.isnan(result["learners"]["bob"]["entropy"])
    assert result["learners"]["ann"]["entropy"] > 0
    assert {name[:3] for name in before if (before[name] != after[name]).any()} == {"ann"}


@pytest.mark.parametrize("clip", [True, 0.25])
def test_a_policy_learns_from_clipped_rewards_and_reports_whole_ones(clip):
    class Tame(Duel):
        def step(self, actions):
            seen, rewards, *rest = super().step(actions)
            limited = np.sign if clip is True else lambda reward: np.clip(reward, -clip, clip)
            return seen, {agent: limited(reward) for agent, reward in rewards.items()}, *rest

    clipped = trained(Duel, **EVERYTHING | {"clip_rewards": clip})
    tame = trained(Tame, **EVERYTHING | {"clip_rewards": False})
    assert weights(clipped) == weights(tame)
    assert clipped["episodes/ann/returns"] != tame["episodes/ann/returns"]


@pytest.mark.parametrize("agents", [1, 2])
def test_memory_is_emptied_when_a_runner_is_lost(agents):
    class Doomed(gymnasium.Env):
        """It never ends, but its process does, in the last step of the second rollout."""

        observation_space, action_space, steps = SIGHT["view"], spaces.Discrete(2), 0

        def reset(self, *, seed=None, options=None):
            return self.observation_space.high, {}

        def step(self, action):
            self.steps += 1
            if self.steps == 20:
                os.kill(os.getpid(), signal.SIGKILL)
            return self.observation_space.high, 1.0, False, False, {}

    env = Doomed if agents == 1 else make_multi_agent(lambda _: Doomed())
    sizes = {"num_envs_per_env_runner": 1, "train_batch_size": 10, "minibatch_size": 10}
    model = {"layers": [{"gru": 3}], "num_framestacks": 2, "max_seq_len": 5}
    config = {"num_agents": 2} if agents == 2 else {}
    with algorithm(env, config, num_env_runners=1, model=model, **sizes) as made:
        for remembers in [True, False, True]:
            made.train()
            assert tensors_of(made)["envs/policy_state"].any() == remembers
