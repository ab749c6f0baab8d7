"""Stepping multi-agent environments: agents take seats, and give them up. See src/env/seats.h."""

import random
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from lope._callbacks.episode import MultiAgentEpisode
from lope._envs.arrays import TERMINATED, TRUNCATED, Arrays
from lope._envs.copies import Stepper, as_numbers, seed_spaces, start_episode, unpack_step
from lope._envs.roster import Roster
from lope._envs.spaces import Floats, Rows
from lope.env.multi_agent_env import ALL
from lope.errors import EnvError

_REMEMBERED = 1024  # of the agents that have left an episode
_PARTS = ("observations", "rewards", "terminateds", "truncateds", "infos")
_NO_INFO: Mapping[str, Any] = {}


class _Seat(NamedTuple):
    number: int
    rows: Rows
    observation: Floats
    final_observation: Floats
    action: Floats


def _ending(key: Any, terminateds: Mapping[Any, Any], truncateds: Mapping[Any, Any]) -> int:
    terminated, truncated = terminateds.get(key, False), truncateds.get(key, False)
    if type(terminated) is not bool or type(truncated) is not bool:
        terminated = as_numbers(terminated, "terminated")[0]
        truncated = as_numbers(truncated, "truncated")[0]
    return TERMINATED if terminated else TRUNCATED if truncated else 0


def _number(reward: Any) -> Any:
    return reward if isinstance(reward, float | int) else as_numbers(reward, "the reward")[0]


class Table(Stepper):
    """One copy. `env` is a MultiAgentEnv, perhaps within the callbacks' wrapper."""

    def __init__(self, env: Any, name: str, first: int, roster: Roster, arrays: Arrays) -> None:
        super().__init__(name, first, arrays)
        self._env, self._own, self._roster = env, env.unwrapped, roster
        self._count, self._is_fixed = roster.seating["per_copy"], roster.seating["has_fixed_seats"]
        self._observations = arrays.observations.reshape(self._count, -1)
        self._finals = arrays.final_observations.reshape(self._count, -1)
        self._actions = arrays.actions.reshape(self._count, -1)
        self._names = arrays.names.view(np.uint8).reshape(self._count, -1)
        self._rewards, self._endings = arrays.rewards[0], arrays.seat_endings[0]
        self._occupants, self._is_due = arrays.occupants[0], arrays.due[0]
        self._seated: dict[Any, _Seat] = {}
        self._due: dict[Any, _Seat] = {}
        self._left: dict[Any, None] = {}  # the earliest first
        self._unseen: set[Any] = set()  # seated, and never yet due
        self._ids = random.Random(0)
        self._episode = MultiAgentEpisode(0, roster.choose)
        self._agent: Any = None  # whose values are being filed
        if env is not self._own:
            env.new_episode = lambda: self._episode

    def reset(self, seed: int) -> None:
        own, listed = seed + self.first, self._roster.listed
        self._ids.seed(own)
        spaces = [*map(self._own.get_observation_space, listed), self._own.observation_space]
        spaces += [*map(self._own.get_action_space, listed), self._own.action_space]
        seed_spaces(spaces, own)
        self._start(seed=own)

    def _blame(self, error: Exception, *, resets: bool) -> None:
        agent = "" if self._agent is None else f", agent {self._agent!r}"
        self.blame(error, self.place(0, resets=resets) + agent)

    def _start(self, **arguments: Any) -> None:
        self._episode = MultiAgentEpisode(self._ids.getrandbits(128), self._roster.choose)
        self._seated, self._left, self._unseen, self._agent = {}, {}, set(), None
        self._occupants[:] = 0
        try:
            observations, infos = start_episode(self._env, **arguments)
            self._check_dicts(observations=observations)
            self._show(observations, infos)
            self._welcome(agent for agent in self._roster.listed if agent in self._own.agents)
        except Exception as error:
            self._blame(error, resets=True)
            raise

    def step(self) -> None:
        self.arrays.endings[0] = 0
        if self.arrays.resting[0]:
            return
        actions = {agent: seat.rows.unpack_action(seat.action) for agent, seat in self._due.items()}
        self._agent = None
        try:
            outcome = unpack_step(self._env.step(actions))
            self._check_dicts(**dict(zip(_PARTS, outcome, strict=True)))
            ending = self._file(*outcome)
            if ending and self._env is not self._own:
                self._env.end_episode(ending == TERMINATED)
        except Exception as error:
            self._blame(error, resets=False)
            raise
        if ending:
            self.arrays.endings[0] = ending
            self._start()

    @staticmethod
    def _check_dicts(**parts: Any) -> None:
        for name, part in parts.items():
            if type(part) is not dict and not isinstance(part, Mapping):
                raise EnvError(f"the {name} are {part!r:.80}, and must be a dict by agent")

    def _file(
        self, observations: Any, rewards: Any, terminateds: Any, truncateds: Any, infos: Any
    ) -> int:
        """Gives the episode's ending."""
        self._rewards[:] = self._endings[:] = 0
        whole = _ending(ALL, terminateds, truncateds)
        fresh = {} if whole else dict(observations)
        for agent, reward in rewards.items():
            self._agent = agent
            if seat := self._seated.get(agent):
                self._rewards[seat.number] = _number(reward)
            elif agent in self._left and agent not in fresh and _number(reward):
                raise EnvError(f"it has left, and is given a reward of {reward}")
        for agent in [agent for agent in fresh if agent not in self._seated]:
            self._agent, present = agent, self._own.agents
            has_ended = _ending(agent, terminateds, truncateds)
            if agent in self._left and (has_ended or (present and agent not in present)):
                raise EnvError(
                    "it has left, and is given an observation; "
                    "to return, it must be in env.agents, and not be marked as ended"
                )
            if has_ended:
                del fresh[agent]
        for agent, seat in list(self._seated.items()):
            self._agent = agent
            if ending := _ending(agent, terminateds, truncateds) or whole:
                self._dismiss(agent, seat, ending, observations.get(agent), infos.get(agent))
                fresh.pop(agent, None)
        self._agent = None
        if not (whole or fresh or ALL in terminateds or self._seated.keys() - self._unseen):
            self._endings[[seat.number for seat in self._seated.values()]] = TERMINATED
            return TERMINATED
        if not whole:
            self._show(fresh, infos)
            self._welcome(agent for agent in rewards if agent not in self._left)
        return whole

    def _dismiss(self, agent: Any, seat: _Seat, ending: int, observation: Any, info: Any) -> None:
        self._endings[seat.number], self._occupants[seat.number] = ending, 0
        if ending == TRUNCATED and observation is not None:
            seat.rows.pack_last_observation(observation, seat.final_observation, info)
        else:
            seat.final_observation[:] = seat.observation
        del self._seated[agent]
        self._unseen.discard(agent)
        self._left[agent] = None
        if len(self._left) > _REMEMBERED:
            del self._left[earliest := next(iter(self._left))]
            self._episode._forget(earliest)

    def _show(self, observations: Mapping[Any, Any], infos: Mapping[Any, Any]) -> None:
        """Makes these agents the ones that are due."""
        self._is_due[:] = 0
        self._due = {}
        for agent, observation in observations.items():
            self._agent = agent
            seat = self._due[agent] = self._seated.get(agent) or self._seat(agent)
            seat.rows.pack_observation(observation, seat.observation, infos.get(agent) or _NO_INFO)
            self._is_due[seat.number] = 1
        self._unseen.difference_update(observations)
        self._agent = None

    def _welcome(self, agents: Any) -> None:
        """Seats those that are not yet due, so that their rewards count, if each has its seat."""
        for agent in agents if self._is_fixed else ():
            if agent not in self._seated and agent != ALL:
                self._agent = agent
                self._seat(agent)
        self._agent = None

    def _seat(self, agent: Any) -> _Seat:
        policy, rows = self._roster.admit(self._own, agent, self._episode)
        number = self._roster.listed[agent] if self._is_fixed else int(self._occupants.argmin())
        if self._occupants[number]:
            raise EnvError(
                f"it joins {self._count} others, and there is room for no more; "
                "raise max_agents in the config"
            )
        self._occupants[number] = 1 + policy
        self._observations[number] = self._names[number] = 0
        name = str(agent).encode(errors="replace")[: self._names.shape[1] - 1]
        self._names[number, : len(name)] = list(name)
        self._left.pop(agent, None)
        self._unseen.add(agent)
        words = rows.observation_words
        seat = self._seated[agent] = _Seat(
            number,
            rows,
            self._observations[number, :words],
            self._finals[number, :words],
            self._actions[number, : rows.action_words],
        )
        return seat
