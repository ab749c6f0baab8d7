"""The built-in multi-agent environments beside their originals, by tests/tools/step_agents.c."""

import functools
import json
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from pettingzoo.classic import connect_four_v3

import lope as package
from lope.algorithms.callbacks import DefaultCallbacks
from lope.algorithms.ppo import PPOConfig
from lope.errors import ConfigError

ROOT = Path(__file__).resolve().parents[3]
sys.path.append(str(ROOT))

from bench.connect_four_judge import share_won  # noqa: E402

TERMINATED, TRUNCATED = 1, 2
DRAW = [*[0, 1] * 3, *[1, 0] * 3, *[2, 3] * 3, *[3, 2] * 3, *[4, 5] * 3, *[6, 4] * 3, *[5, 6] * 3]


@contextmanager
def stepping(build_dir, env, env_config, agents, words):
    """Gives a function that takes a step, or with None only looks at the first reset."""
    rows = [(name, "f4", (agents, words)) for name in ("observations", "finals")]
    rows += [("rewards", "f4", agents), ("endings", "u4", agents), ("due", "u4", agents)]
    record = np.dtype([*rows, ("episode", "u4")])
    argv = [build_dir / "tools" / "step_agents", env, json.dumps({"env_config": env_config})]
    with subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:

        def step(actions):
            if actions is not None:
                process.stdin.write(np.float32(actions).tobytes())
                process.stdin.flush()
            return np.frombuffer(process.stdout.read(record.itemsize), record)[0]

        yield step
    assert process.returncode == 0


def test_connect_four_is_pettingzoos(build_dir):
    random, game, results = np.random.default_rng(0), connect_four_v3.raw_env(), set()
    with stepping(build_dir, "ConnectFour", {}, 2, 91) as step:
        now = step(None)
        for script in [DRAW] + [None] * 60:
            game.reset()
            for move in range(42):
                seen = [game.observe(agent) for agent in game.agents]
                rows = [[*each["action_mask"], *each["observation"].flat] for each in seen]
                assert now["observations"].tolist() == rows
                assert now["due"].tolist() == [each == game.agent_selection for each in game.agents]
                legal = np.flatnonzero(seen[move % 2]["action_mask"])
                column = script[move] if script else random.choice(legal)
                game.step(column)
                now = step([column] * 2)
                assert now["rewards"].tolist() == list(game.rewards.values())
                assert list(now["endings"] & TERMINATED) == list(game.terminations.values())
                if now["episode"]:
                    break
            results.add(tuple(now["rewards"]))
    assert results == {(1, -1), (-1, 1), (0, 0)}


@pytest.mark.parametrize("first_balances", [False, True])
def test_each_cart_is_gymnasiums(build_dir, first_balances):
    random, gym = np.random.default_rng(0), gymnasium.make("CartPole-v1").unwrapped
    with stepping(build_dir, "MultiAgentCartPole", {"num_agents": 3}, 3, 4) as step:
        now, lengths = step(None), np.zeros(3, int)
        assert len(np.unique(now["observations"])) == 12
        assert 0.03 < abs(now["observations"]).max() <= 0.05
        while not now["episode"]:
            before, actions = now, random.integers(2, size=3)
            if first_balances:
                actions[0] = before["observations"][0] @ [0.1, 0.5, 5, 1] > 0
            now = step(actions)
            lengths += before["due"]
            assert now["rewards"].tolist() == before["due"].tolist()
            for agent in np.flatnonzero(before["due"]):
                gym.reset()
                gym.state = before["observations"][agent].astype(float)
                expected, _, terminated, _, _ = gym.step(actions[agent])
                ending = now["endings"][agent]
                seen = now["finals" if ending else "observations"][agent]
                np.testing.assert_allclose(seen, expected, atol=1e-6)
                assert ending == (TERMINATED if terminated else TRUNCATED * (lengths[agent] == 500))
    assert len(set(lengths)) == 3
    assert now["episode"] == (TRUNCATED if first_balances else TERMINATED)


def test_self_play_learns_connect_four_and_plays_in_pettingzoo(lope, tmp_path):
    """`make bench` trains it to the end."""
    example = ROOT / "examples" / "ppo-connect-four.yaml"
    lope("train", example, "--stop", {"timesteps_total": 100_000}, "--threads=1", "--out=run")
    policy = package.Policy.load(tmp_path / "run")
    # It samples its moves, so untrained it would win 56% moving first, and 44% moving second.
    sample = functools.partial(policy.act, explore=True)
    assert share_won(sample, 0) > 0.68
    assert share_won(sample, 1) > 0.58
    game = connect_four_v3.raw_env()
    game.reset()
    while not any(game.terminations.values()):
        game.step(policy.act(game.observe(game.agent_selection)))


def test_a_function_maps_the_agents_of_a_built_in():
    config = PPOConfig().environment("MultiAgentCartPole", env_config={"num_agents": 3})
    config.multi_agent(
        policies=["first", "rest"],
        policy_mapping_fn=lambda agent, episode, **_: "first" if agent == "agent_0" else "rest",
    )
    algorithm = config.build_algo()
    returns = algorithm.train()["policy_reward_mean"]
    algorithm.stop()
    assert returns["rest"] == pytest.approx(2 * returns["first"], rel=0.2)


def test_episode_hooks_are_refused_for_what_is_only_built_in():
    class Hooks(DefaultCallbacks):
        def on_episode_end(self, **_):
            pass

    with pytest.raises(ConfigError, match="ConnectFour is only built in"):
        PPOConfig().environment("ConnectFour").callbacks(Hooks).build_algo()
