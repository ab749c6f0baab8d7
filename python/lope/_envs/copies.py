"""Stepping plain environments, each of which is one copy."""

import inspect
from typing import Any

import gymnasium
import numpy as np

from lope import _native
from lope._envs.arrays import TERMINATED, TRUNCATED, Arrays
from lope._envs.spaces import Floats, Rows
from lope.errors import EnvError

_OLD_API = (
    "That is the old gym API. In Gymnasium's, reset(*, seed=None, options=None) returns "
    "(observation, info), and step returns (observation, reward, terminated, truncated, info)"
)


def _count(result: object) -> str:
    if isinstance(result, tuple | list):
        return f"{len(result)} values"
    return "None" if result is None else f"one {type(result).__name__}"


def unpack_step(result: Any) -> Any:
    if isinstance(result, tuple | list) and len(result) == 5:
        return result
    is_old = isinstance(result, tuple | list) and len(result) == 4
    expected = "It must return (observation, reward, terminated, truncated, info)"
    raise EnvError(f"step returned {_count(result)}. {_OLD_API if is_old else expected}")


def start_episode(env: Any, **arguments: Any) -> Any:
    """Resets it, and gives the observation and the info."""
    try:
        result = env.reset(**arguments)
    except TypeError as error:
        parameters = inspect.signature(getattr(env, "unwrapped", env).reset).parameters
        if "unexpected keyword argument" in str(error) and "seed" not in parameters:
            raise EnvError(f"it takes no seed. {_OLD_API}") from None
        raise
    if not (isinstance(result, tuple | list) and len(result) == 2 and isinstance(result[1], dict)):
        raise EnvError(f"it returned {_count(result)}, and no info. {_OLD_API}")
    return result


def seed_spaces(spaces: list[Any], seed: int) -> None:
    """An environment may draw from its spaces, which have generators of their own."""
    for stream, space in enumerate(spaces, 1):
        if isinstance(space, gymnasium.Space):
            space.seed(seed + (stream << 32))


def as_numbers(value: Any, what: str, count: int = 1) -> Any:
    array = np.asarray(value)
    if array.dtype.kind not in "fiub" or array.size != count:
        wanted = "one value" if count == 1 else f"{count} values"
        raise EnvError(f"{what} is {value!r:.80}, and must be {wanted}, of a number or truth type")
    return array.reshape(count)


class Stepper:
    """A run of copies, with their own rows of the arrays."""

    def __init__(self, name: str, first: int, arrays: Arrays) -> None:
        self.name, self.first, self.arrays = name, first, arrays

    def reset(self, seed: int) -> None:
        """`seed` is that of the batch's first copy."""
        raise NotImplementedError

    def step(self) -> None:
        raise NotImplementedError

    def place(self, row: int, *, resets: bool = False) -> str:
        when = "reset" if resets else f"step {self.arrays.elapsed[row] + 1} of its episode"
        return f"{self.name}, copy {self.first + row}, {when}"

    @staticmethod
    def blame(error: BaseException, place: str) -> None:
        """Makes the exception say where it happened."""
        if type(error) is EnvError:
            error.args = (f"{place}: {error}",)
        else:
            error.add_note(f"lope: raised by {place}")


class Copies(Stepper):
    def __init__(self, envs: list[Any], name: str, first: int, rows: Rows, arrays: Arrays) -> None:
        super().__init__(name, first, arrays)
        self._envs, self.rows = envs, rows
        self._steps = [env.step for env in envs]
        self._read_actions = rows.action_reader(arrays.actions)
        self._options = rows.every_action()
        plain = rows.plain_observations(arrays.observations)
        self._views = (  # an array would describe itself afresh at each step
            arrays.actions.data if self._options else b"",
            None if plain is None else plain.data,
            arrays.resting.data,
            arrays.rewards.data,
            arrays.endings.data,
        )
        self._observations: list[Floats] = list(arrays.observations)
        self._final_observations: list[Floats] = list(arrays.final_observations)

    def reset(self, seed: int) -> None:
        for row, env in enumerate(self._envs):
            own = seed + self.first + row
            seed_spaces([env.observation_space, env.action_space], own)
            self._start(row, seed=own)

    def _start(self, row: int, **arguments: Any) -> None:
        try:
            observation, info = start_episode(self._envs[row], **arguments)
            self.rows.pack_observation(observation, self._observations[row], info)
        except Exception as error:
            self.blame(error, self.place(row, resets=True))
            raise

    def step(self) -> None:
        actions = self._options or self._read_actions()
        _native.step_copies(self._steps, actions, *self._views, self._file, self._blame_step)

    def _blame_step(self, error: BaseException, row: int) -> None:
        self.blame(error, self.place(row))

    def _file(self, row: int, result: Any) -> None:
        """Whatever the native loop leaves: an ending, any other kind of space, or a mistake."""
        try:
            observation, reward, terminated, truncated, info = unpack_step(result)
            if not isinstance(reward, float | int):
                reward = as_numbers(reward, "the reward")[0]
            if not isinstance(terminated, bool) or not isinstance(truncated, bool):
                terminated = as_numbers(terminated, "terminated")[0]
                truncated = as_numbers(truncated, "truncated")[0]
            ending = (TERMINATED if terminated else 0) | (TRUNCATED if truncated else 0)
            if ending:
                self.rows.pack_last_observation(observation, self._final_observations[row], info)
            else:
                self.rows.pack_observation(observation, self._observations[row], info or {})
        except EnvError as error:
            self._blame_step(error, row)
            raise
        self.arrays.rewards[row] = reward
        if ending:
            self.arrays.endings[row] = ending
            self._start(row)
