"""The copies that one process holds."""

import contextlib
import itertools
import math
import random
from typing import Any

import numpy as np
from gymnasium import ObservationWrapper, Wrapper
from gymnasium.vector import SyncVectorEnv, VectorEnv
from gymnasium.wrappers import FrameStackObservation

from lope._envs import atari, masks, vectors
from lope._envs.arrays import Arrays, Sizes
from lope._envs.copies import Copies, Stepper, start_episode
from lope._envs.recipe import Recipe
from lope._envs.roster import Roster, Seating, as_dictionary_style
from lope._envs.spaces import Json, Rows, both_to_json
from lope._envs.tables import Table
from lope.env.multi_agent_env import MultiAgentEnv
from lope.errors import ConfigError


def _size(env: Any) -> int:
    return int(env.num_envs) if isinstance(env, VectorEnv) else 1


def _spaces_of(env: Any) -> Json:
    if isinstance(env, VectorEnv):
        return both_to_json(env.single_observation_space, env.single_action_space)
    return both_to_json(env.observation_space, env.action_space)


def _stacked_frames(env: Any) -> int:
    """How many of the latest frames an observation holds along its first axis, if it says."""
    if isinstance(env, atari.Consoles):
        return int(env.single_observation_space.shape[0])  # type: ignore[index]
    while isinstance(env, Wrapper) and not isinstance(env, ObservationWrapper):
        if isinstance(env, FrameStackObservation):
            return int(env.stack_size)
        env = env.env
    return 1


def sizes_of(description: Json) -> Sizes:
    """What `attach` takes."""
    if "seating" in description:
        return Seating(description["seating"])
    return Rows(description["spaces"])


def seed_process(seed: int) -> None:
    """For environments that draw from the process's own generators."""
    random.seed(seed)
    np.random.seed(seed)


def require_alike(name: str, description: Json, first: Json, copy: int) -> None:
    for role, space in first["spaces"].items():
        if description["spaces"][role] != space:
            raise ConfigError(f"{name}, copy {copy}: its {role} space is not that of copy 0")


class Group:
    """Made, then attached to the arrays. Its pieces are runs of copies that step together."""

    def __init__(self, recipe: Recipe, worker_index: int, first: int, count: int) -> None:
        self._recipe, self._worker_index = recipe, worker_index
        self._first, self._count = first, count
        self._envs: dict[int, Any] = {}  # by the vector index of each one's first copy
        self._pieces: list[list[Stepper]] = []
        self._roster: Roster | None = None
        self._lifts_mask = False
        try:
            self._make()
            self.description = self._describe()
        except BaseException:
            with contextlib.suppress(Exception):
                self.close()
            raise

    def _make(self) -> None:
        recipe, made = self._recipe, 0
        while made < self._count:
            env = self._envs[made] = recipe.make(self._worker_index, made, self._count)
            env = self._envs[made] = as_dictionary_style(env)
            size = _size(env)
            if made + size > self._count and not recipe.evaluates:
                raise ConfigError(
                    f"{recipe.name} is a vector environment of {size} copies, so "
                    f"num_envs_per_env_runner must be a multiple of {size}, not {self._count}"
                )
            if type(env) is SyncVectorEnv:  # which only loops over plain ones
                self._envs.update(enumerate(env.envs, made))
                env.closed = True  # or it may close them when it is collected
            made += size
        for index, env in self._envs.items():
            prefix = "single_" if isinstance(env, VectorEnv) else ""
            spaces = (f"{prefix}observation_space", f"{prefix}action_space")
            for member in ("reset", "step", *(() if isinstance(env, MultiAgentEnv) else spaces)):
                if getattr(env, member, None) is None:
                    raise ConfigError(
                        f"{recipe.name} gave a {type(env).__name__}, which is not a Gymnasium "
                        f"environment: it has no {member}"
                    )
            if prefix and recipe.has_callbacks:
                raise ConfigError(
                    f"episode callbacks need single environments or a bare SyncVectorEnv, and "
                    f"{recipe.name} gave a {type(env).__name__}"
                )
            if prefix:
                vectors.require_sound_resets(env, recipe.name)
            if index == 0:
                self._examine(env)
            self._envs[index] = recipe.wrap(env, self._worker_index, index)

    def _examine(self, env: Any) -> None:
        """Only a reset shows who plays first, and whether a mask comes in the info."""
        has_agents = isinstance(env, MultiAgentEnv)
        if not (has_agents or masks.could_lift(_spaces_of(env))):
            return
        try:
            start = start_episode(env, seed=0)
            if has_agents:
                self._roster = Roster(self._recipe, env, start)
        except Exception as error:
            Stepper.blame(error, f"{self._recipe.name}, copy {self._first}, reset")
            raise
        self._lifts_mask = masks.is_in(start[1])

    def _describe_copy(self, env: Any) -> Json:
        if self._roster:
            return self._roster.describe(env)
        return {"spaces": masks.lifted(_spaces_of(env)) if self._lifts_mask else _spaces_of(env)}

    def _describe(self) -> Json:
        descriptions = {index: self._describe_copy(env) for index, env in self._envs.items()}
        for index, description in descriptions.items():
            require_alike(self._recipe.name, description, descriptions[0], self._first + index)
        spec = getattr(self._envs[0], "spec", None)
        limit = getattr(spec, "max_episode_steps", None) or 0
        threshold = getattr(spec, "reward_threshold", None)
        return descriptions[0] | {
            "time_limit": int(limit) if 0 < limit < 2**31 else 0,
            "reward_threshold": math.nan if threshold is None else float(threshold),
            "idles": any(
                isinstance(e, VectorEnv) and vectors.idles(e) for e in self._envs.values()
            ),
            "clips_rewards": isinstance(self._envs[0], atari.Consoles),
            "stacked_frames": _stacked_frames(self._envs[0]),
            "middle": min(self._envs, key=lambda index: abs(2 * index - self._count)),
        }

    def attach(self, rows: Sizes, arrays: Arrays, middle: int = 0) -> None:
        """`arrays` are the whole batch's. With the description's `middle`, it has two pieces."""
        bounds = [0, middle, self._count] if middle else [0, self._count]
        self._pieces = [
            self._steppers(start, end, rows, arrays) for start, end in itertools.pairwise(bounds)
        ]

    def _steppers(self, start: int, end: int, rows: Sizes, arrays: Arrays) -> list[Stepper]:
        name, steppers = self._recipe.name, list[Stepper]()
        indices = [index for index in self._envs if start <= index < end]
        if self._roster:
            places = {self._first + index: self._envs[index] for index in indices}
            roster = self._roster
            return [Table(env, name, at, roster, arrays.cut(at, 1)) for at, env in places.items()]
        assert isinstance(rows, Rows)
        for is_vector, run in itertools.groupby(
            indices, lambda index: isinstance(self._envs[index], VectorEnv)
        ):
            members = list(run)
            if is_vector:
                for index in members:
                    env, first = self._envs[index], self._first + index
                    own = arrays.cut(first, min(_size(env), end - index))
                    kind = atari.Arcade if isinstance(env, atari.Consoles) else vectors.Vector
                    steppers.append(kind(env, name, first, rows, own))
            else:
                envs, first = [self._envs[index] for index in members], self._first + members[0]
                steppers.append(Copies(envs, name, first, rows, arrays.cut(first, len(envs))))
        return steppers

    def reset(self, seed: int) -> None:
        for stepper in itertools.chain(*self._pieces):
            stepper.reset(seed)

    def step(self, piece: int) -> None:
        for stepper in self._pieces[piece]:
            stepper.step()

    def collect(self, name: str) -> list[Any]:
        return [getattr(env, name)() for env in self._envs.values()]

    def close(self) -> None:
        """Closes every one, even if some raise."""
        with contextlib.ExitStack() as closing:
            for env in self._envs.values():
                if hasattr(env, "close"):
                    closing.callback(env.close)
            self._envs, self._pieces = {}, []
