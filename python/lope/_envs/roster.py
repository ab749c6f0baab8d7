"""Who may play in a multi-agent environment, and by which policy: see src/env/roster.h."""

import inspect
import json
import pkgutil
import sys
from collections.abc import Callable, Mapping
from typing import Any

import gymnasium

from lope import _native
from lope._callbacks.episode import MultiAgentEpisode
from lope._envs import masks
from lope._envs.recipe import Recipe
from lope._envs.spaces import Json, Rows, both_to_json
from lope._objects import Objects, is_name, search_working_folder
from lope.env.multi_agent_env import MultiAgentEnv
from lope.env.wrappers.pettingzoo_env import ParallelPettingZooEnv, PettingZooEnv
from lope.errors import ConfigError, EnvError

_ROLES = ("observation", "action")


def as_dictionary_style(env: Any) -> Any:
    """Anything but one of PettingZoo's environments stays as it is."""
    if (pettingzoo := sys.modules.get("pettingzoo")) is not None:
        if isinstance(env, pettingzoo.AECEnv):
            return PettingZooEnv(env)
        if isinstance(env, pettingzoo.ParallelEnv):
            return ParallelPettingZooEnv(env)
    return env


def _find(name: str, objects: Objects) -> Any:
    if not is_name(name):
        search_working_folder()
    try:
        function = objects.decode(name) if is_name(name) else pkgutil.resolve_name(name)
    except (ImportError, AttributeError) as error:
        raise ConfigError(f"policy_mapping_fn {name} cannot be found: {error}") from None
    if not callable(function):
        raise ConfigError(f"policy_mapping_fn is {name}, and must be a function or a dict")
    return function


def _fitted(function: Callable[..., Any]) -> Callable[[Any, MultiAgentEpisode], Any]:
    """A mapping function takes the agent, and perhaps the episode and a worker."""
    try:
        signature = inspect.signature(function)
    except ValueError:  # compiled code, such as str
        return lambda agent, episode: function(agent)
    parameters = list(signature.parameters.values())
    positional = [each for each in parameters if each.kind <= each.POSITIONAL_OR_KEYWORD]
    count = 1  # a further one with a default, as in `lambda agent, n=2:`, is the user's own
    for each in positional[1:3]:
        if each.default is not each.empty and each.name not in ("episode", "worker"):
            break
        count += 1
    if len(positional) < 2 and any(each.kind == each.VAR_POSITIONAL for each in parameters):
        count = 2
    takes_any = any(each.kind == each.VAR_KEYWORD for each in parameters)
    given = [each.name for each in positional[:count]]
    named = [
        name
        for name in ("episode", "worker")[count - 1 :]
        if name not in given and (takes_any or name in signature.parameters)
    ]
    try:
        signature.bind(*range(count), **dict.fromkeys(named))
    except TypeError:
        raise ConfigError(
            f"policy_mapping_fn takes {signature}, and must take (agent_id, episode, **kwargs)"
        ) from None

    def call(agent: Any, episode: MultiAgentEpisode) -> Any:
        keywords = {name: episode if name == "episode" else None for name in named}
        return function(*(agent, episode, None)[:count], **keywords)

    return call


def choose_once(name: str, objects: Objects, agents: list[str]) -> list[str]:
    """For a built-in environment or a plugin, whose agents keep their policies."""
    function = _fitted(_find(name, objects))
    episode = MultiAgentEpisode(0, lambda agent, episode: str(function(agent, episode)))
    return [episode.module_for(agent) for agent in agents]


class Seating:
    """The sizes of a copy's rows, from the description's "seating"."""

    def __init__(self, seating: Json) -> None:
        self.seats: int = seating["per_copy"]
        self.observation_words: int = self.seats * seating["observation_words"]
        self.action_words: int = self.seats * seating["action_words"]


class Roster:
    """One for the copies in a process. It is made from the first, and what its reset gave."""

    def __init__(self, recipe: Recipe, env: MultiAgentEnv, start: tuple[Any, Any]) -> None:
        self._name, options = recipe.name, recipe.options
        self._options = {key: options[key] for key in ("policies", "policy_mapping_fn")}
        function = options["policy_mapping_fn"]
        is_named = isinstance(function, str)
        self._function = _fitted(_find(function, recipe.objects)) if is_named else None
        observations, infos = start
        first = list(observations) if isinstance(observations, Mapping) else []
        if not first:
            raise EnvError("it must give a dict of observations by agent")
        self._rows: dict[str, Rows] = {}  # by the text of the agent's own spaces
        self.listed = {agent: place for place, agent in enumerate(self._listed_in(env, first))}
        self._lifts = {
            json.dumps(self._own_spaces(env, agent)): masks.is_in(infos.get(agent))
            for agent in first
        }
        self._listed_rows = {agent: self._make_rows(env, agent) for agent in self.listed}
        self._description = self._describe(env, first[0], options)
        self.seating: Json = _native.seating(options, self._name, self._description)
        self._policies = {
            each["name"]: place for place, each in enumerate(self.seating["policies"])
        }

    @staticmethod
    def _listed_in(env: MultiAgentEnv, first: list[Any]) -> list[Any]:
        """Empty if agents may have any ids."""
        space = env.observation_space
        is_by_agent = isinstance(space, gymnasium.spaces.Dict) and first[0] in space.spaces
        by_agent = env.observation_spaces or (space.spaces if is_by_agent else ())
        older = sorted(getattr(env, "_agent_ids", ()), key=str)
        return list(env.possible_agents or by_agent or older)

    def _own_spaces(self, env: MultiAgentEnv, agent: Any) -> Json:
        if self.listed and agent not in self.listed:
            raise EnvError(
                f"the agent {agent!r} is not among the possible_agents, {[*self.listed]!r:.200}; "
                "for agents with any ids, leave that empty and give one space for all"
            )
        try:
            both = env.get_observation_space(agent), env.get_action_space(agent)
        except KeyError:
            both = None, None
        for role, space in zip(_ROLES, both, strict=True):
            if space is None:
                raise ConfigError(
                    f"{self._name} has no {role} space for the agent {agent!r}: "
                    f"set {role}_spaces by agent, or one {role}_space for all"
                )
        return both_to_json(*both)

    def _with_mask(self, both: Json) -> Json:
        """Agents of a kind that the reset did not show follow those that it did."""
        lifts = self._lifts.get(json.dumps(both), any(self._lifts.values()))
        return masks.lifted(both) if lifts and masks.could_lift(both) else both

    def _make_rows(self, env: MultiAgentEnv, agent: Any) -> Rows:
        both = self._own_spaces(env, agent)
        if (key := json.dumps(both)) not in self._rows:
            try:
                self._rows[key] = Rows(self._with_mask(both))
            except ConfigError as error:
                raise ConfigError(f"{self._name}, agent {agent!r}: {error}") from None
        return self._rows[key]

    def _describe(self, env: MultiAgentEnv, first: Any, options: Json) -> Json:
        agents = [{"name": str(agent)} | rows.spaces for agent, rows in self._listed_rows.items()]
        if self._function:
            episode = MultiAgentEpisode(0, self.choose)
            for agent, entry in zip(self.listed, agents, strict=True):
                entry["policy"] = episode.module_for(agent)
        description: Json = {"agents": agents, "policies": {}}
        if not agents:
            description["unlisted"] = self._make_rows(env, first).spaces
        if env.max_num_agents:
            description["max_agents"] = int(env.max_num_agents)
        for name, policy in options["policies"].items():
            both = {role: policy.get(f"{role}_space") for role in _ROLES}
            if all(both.values()):
                description["policies"][name] = self._with_mask(both)
        return description

    def describe(self, copy: Any) -> Json:
        """Of one copy, for a Group's description."""
        env = copy.unwrapped
        listed = env.possible_agents or self.listed
        spaces = {str(agent): self._own_spaces(env, agent) for agent in listed}
        policies = [policy["spaces"] for policy in self.seating["policies"]]
        return {
            "spaces": {
                role: [[name, both[role]] for name, both in spaces.items()]
                + [both[role] for both in policies]
                for role in _ROLES
            },
            "roster": self._description,
            "seating": self.seating,
        }

    def choose(self, agent: Any, episode: MultiAgentEpisode) -> str:
        """The name of its policy."""
        if self._function:
            try:
                policy = self._function(agent, episode)
            except Exception as error:
                error.add_note(f"lope: raised by policy_mapping_fn, for the agent {agent!r}")
                raise
            return str(policy)
        if agent not in self.listed:
            return _native.policy_of_agent(self._options, str(agent))
        place = self.seating["agent_policies"][self.listed[agent]]
        return str(self.seating["policies"][place]["name"])

    def admit(self, env: MultiAgentEnv, agent: Any, episode: MultiAgentEpisode) -> tuple[int, Rows]:
        """The place of its policy, and how its values lie in a row."""
        rows = self._listed_rows.get(agent) or self._make_rows(env, agent)
        policy = episode.module_for(agent)
        if policy not in self._policies:
            raise ConfigError(
                f"policy_mapping_fn gave {policy!r} for the agent {agent!r}, "
                f"and the policies are {', '.join(self._policies)}"
            )
        place = self._policies[policy]
        for role, space in self.seating["policies"][place]["spaces"].items():
            if space != rows.layout["spaces"][role]:
                raise ConfigError(
                    f"the agent {agent!r} was mapped to the policy {policy}, whose {role} space "
                    f"is not its own; give each policy its spaces in a PolicySpec"
                )
        return place, rows
