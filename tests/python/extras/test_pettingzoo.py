"""The three multi-agent APIs, each beside a replay that uses nothing but that API."""

import collections
import sys
from pathlib import Path

import numpy as np
import pettingzoo
import pytest
from gymnasium import spaces
from mpe2 import simple_spread_v4
from pettingzoo.classic import connect_four_v3

sys.path.append(str(Path(__file__).parents[1] / "package"))

from agent_envs import BY_KIND, Market
from env_training import algorithm, trained
from sample_envs import SMALL

from lope import tune
from lope._envs.source import open_batch
from lope._host import Host
from lope.algorithms._settings import fill_in
from lope.env.wrappers.pettingzoo_env import ParallelPettingZooEnv, PettingZooEnv
from lope.errors import EnvError

SEED, EPISODES = 11, 3


class Stalls:
    """Market, for either of PettingZoo's APIs."""

    metadata = {}  # noqa: RUF012
    possible_agents = Market.possible_agents
    observation_space = staticmethod(Market.observation_spaces.get)
    action_space = staticmethod(Market.action_spaces.get)


class Together(Stalls, pettingzoo.ParallelEnv):
    def __init__(self):
        self.market = Market()

    agents = property(lambda self: self.market.agents)

    def reset(self, seed=None, options=None):
        return self.market.reset(seed=seed)

    def step(self, actions):
        outcome = self.market.step(actions)
        del outcome[2]["__all__"], outcome[3]["__all__"]
        return outcome


class InTurns(Stalls, pettingzoo.AECEnv):
    def __init__(self):
        self.market = Market(turns=True)

    def reset(self, seed=None, options=None):
        self.agents, self.seen, self.infos, self._cumulative_rewards = [], {}, {}, {}
        observations, infos = self.market.reset(seed=seed)
        self.take(observations, {}, {}, {}, infos)

    def take(self, observations, rewards, terminateds, truncateds, infos):
        self.agents += [agent for agent in self.market.agents if agent not in self.agents]
        self.seen |= observations
        self.infos = {agent: infos.get(agent, {}) for agent in self.agents}
        self.rewards = {agent: rewards.get(agent, 0) for agent in self.agents}
        self.terminations = {agent: terminateds.get(agent, False) for agent in self.agents}
        self.truncations = {agent: truncateds.get(agent, False) for agent in self.agents}
        self._cumulative_rewards = dict.fromkeys(self.agents, 0) | self._cumulative_rewards
        self._accumulate_rewards()
        self.agent_selection = self.market.movers()[0] if self.market.agents else self.agents[0]
        self._deads_step_first()

    def observe(self, agent):
        return self.seen[agent]

    def step(self, action):
        agent = self.agent_selection
        if self.terminations[agent] or self.truncations[agent]:
            return self._was_dead_step(action)
        self._cumulative_rewards[agent] = 0
        return self.take(*self.market.step({agent: action}))


class Diary:
    """Each agent's transitions: [observation, action, reward, ending, last observation]."""

    def __init__(self):
        self.of = collections.defaultdict(list)

    def act(self, agent, numbers, mask):
        """Chooses by how many moves the agent has made."""
        allowed = np.flatnonzero(mask)
        option = int(allowed[len(self.of[agent]) ** 2 % len(allowed)])
        self.of[agent].append([np.float32(numbers).ravel().tolist(), option, 0.0, None, None])
        return option

    def earn(self, agent, reward):
        if self.of[agent] and self.of[agent][-1][3] is None:
            self.of[agent][-1][2] += float(reward)

    def end(self, agent, terminated, numbers):
        last = None if terminated else np.float32(numbers).ravel().tolist()
        self.of[agent][-1][3:] = "terminated" if terminated else "truncated", last


def numbers_of(observation):
    return observation["observation"] if isinstance(observation, dict) else observation


def move(diary, agent, observation, info, space):
    holder = observation if isinstance(observation, dict) else info
    mask = holder.get("action_mask", np.ones(space.n))
    return space.start + diary.act(agent, numbers_of(observation), mask)


def replay_in_turns(env, diary, seed):
    env.reset(seed=seed)
    for agent in env.agent_iter():
        observation, reward, terminated, truncated, info = env.last()
        diary.earn(agent, reward)
        if terminated or truncated:
            diary.end(agent, terminated, numbers_of(observation))
            env.step(None)
        else:
            env.step(move(diary, agent, observation, info, env.action_space(agent)))


def replay_dicts(env, diary, seed):
    space_of = getattr(env, "get_action_space", env.action_space)
    due, infos = env.reset(seed=seed)
    while due:
        actions = {a: move(diary, a, seen, infos[a], space_of(a)) for a, seen in due.items()}
        due, rewards, terminateds, truncateds, infos = env.step(actions)
        for agent, reward in rewards.items():
            diary.earn(agent, reward)
            if terminateds[agent] or truncateds[agent]:
                diary.end(agent, terminateds[agent], due.pop(agent))


def through_seats(make, settings):
    """As the library's sampler reads the arrays."""
    host, diary, env = Host(), Diary(), make()
    batch = open_batch(host, host.objects.name(make), fill_in("PPO", settings), 1, False, 0)
    seating, arrays, agents = batch.description["seating"], batch.arrays, env.possible_agents

    def leaf(rows, seat, path, otherwise):
        row = rows.reshape(len(agents), -1)[seat]
        policy = seating["policies"][seating["agent_policies"][seat]]
        for each in policy["layout"]["observation"]["leaves"]:
            if each["path"].startswith(path):
                words = row[each["offset"] :]
                words = words.view(np.uint8) if each["kind"] == "bytes" else words
                return words[: np.prod(each["shape"])]
        return row if otherwise is None else otherwise

    batch.reset(SEED)
    episodes = 0
    while episodes < EPISODES:
        for seat in np.flatnonzero(arrays.due[0]):
            seen = leaf(arrays.observations, seat, "observation", None)
            mask = leaf(arrays.observations, seat, "action_mask", np.ones(5))
            arrays.actions[0, seat] = diary.act(agents[seat], seen, mask)
        seated = np.flatnonzero(arrays.occupants[0])
        batch.receive(0)
        for seat in seated:
            diary.earn(agents[seat], arrays.rewards[0, seat])
            if ending := arrays.seat_endings[0, seat]:
                last = leaf(arrays.final_observations, seat, "observation", None)
                diary.end(agents[seat], ending == 1, last)
        episodes += bool(arrays.endings[0])
    batch.close()
    return diary


@pytest.mark.parametrize(
    ("make", "replay", "settings"),
    [
        (Market, replay_dicts, BY_KIND),
        (lambda: Market(turns=True), replay_dicts, BY_KIND),
        (Together, replay_dicts, BY_KIND),
        (InTurns, replay_in_turns, BY_KIND),
        (connect_four_v3.env, replay_in_turns, {}),
        (lambda: simple_spread_v4.env(max_cycles=4), replay_in_turns, {}),
        (lambda: simple_spread_v4.parallel_env(max_cycles=4), replay_dicts, {}),
    ],
)
def test_transitions_are_those_of_a_replay(make, replay, settings):
    assert_replayed(through_seats(make, settings), make(), replay)


def test_a_horizon_gives_waiting_agents_what_they_have_earned():
    found = through_seats(lambda: simple_spread_v4.env(max_cycles=9), {"horizon": 3 * 4})
    assert_replayed(found, simple_spread_v4.env(max_cycles=4), replay_in_turns)


def assert_replayed(found, env, replay):
    expected = Diary()
    for episode in range(EPISODES):
        replay(env, expected, None if episode else SEED)
    assert sorted(found.of) == sorted(env.possible_agents)
    for agent, transitions in expected.of.items():
        assert found.of[agent] == [[*at[:2], pytest.approx(at[2]), *at[3:]] for at in transitions]


def test_one_game_trains_alike_through_each_api():
    together, in_turns = (trained(Market, {"turns": turns}, **BY_KIND) for turns in (False, True))
    tune.register_env("stalls", lambda config: ParallelPettingZooEnv(Together()))
    assert trained(Together, **BY_KIND) == trained("stalls", **BY_KIND) == together
    weights = [name for name in in_turns if "/model/" in name]
    for env in (InTurns, lambda: PettingZooEnv(InTurns())):
        state = trained(env, **BY_KIND)
        assert [state[name] for name in weights] == [in_turns[name] for name in weights]


def test_an_id_of_pettingzoos_registry_is_made_by_its_own_function():
    by_id = trained("pettingzoo:make", {"env_type": "aec", "id": "classic/connect_four-v3"})
    assert by_id == trained(connect_four_v3.env)


def test_a_living_agent_with_no_observation_is_named():
    class Forgetful(Together):
        def step(self, actions):
            outcome = super().step(actions)
            del outcome[0]["bo"]
            return outcome

    message = "copy 0, step 1 of its episode: the agent 'bo' is in env.agents, and has no obs"
    with algorithm(Forgetful, **BY_KIND) as made, pytest.raises(EnvError, match=message):
        made.train()


def test_a_wrapper_shows_the_spaces_by_agent():
    assert PettingZooEnv(connect_four_v3.env()).action_space["player_1"] == spaces.Discrete(7)


def test_the_command_trains_and_evaluates_connect_four_with_no_illegal_move(python_lope):
    env = "--env=pettingzoo.classic.connect_four_v3:env"
    config = SMALL | {"policy_mapping_fn": {"*_0": "red", "*_1": "black"}}
    config["policies"] = ["red", "black"]
    stop = {"training_iteration": 2}
    run = python_lope.json("train", "--run=PPO", env, "--config", config, "--stop", stop)
    sampling = run["trials"][0]["last"]["env_runners"]
    # An illegal move would end the game with -1 for one player, and 0 for the other.
    assert (sampling["episode_return_min"], sampling["episode_return_max"]) == (0, 0)
    assert sampling["episode_len_mean"] >= 7
    assert list(sampling["module_episode_returns_mean"]) == ["red", "black"]
    played = python_lope.json("evaluate", run["dir"], env, "--episodes=8", "--explore")
    assert played["episode_return_mean"] == 0
