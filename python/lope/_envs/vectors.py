"""Stepping a vector environment, so that it gives the transitions of plain ones.

The library expects a copy to start its next episode in the step that ends the last. One in
NEXT_STEP mode spends a step of its own on that, which it takes only together with its other
copies' steps. Unless it can reset some copies alone, that step is marked IDLE, and is no sample.
"""

from typing import Any

import numpy as np
from gymnasium.vector import AsyncVectorEnv, AutoresetMode, SyncVectorEnv
from numpy.typing import NDArray

from lope._envs.arrays import IDLE, TERMINATED, TRUNCATED, Arrays
from lope._envs.copies import Stepper, as_numbers, start_episode, unpack_step
from lope._envs.spaces import Rows
from lope.errors import ConfigError, EnvError

Mask = NDArray[np.bool_]


def _mode(env: Any) -> AutoresetMode:
    # Gymnasium's own share their metadata with other instances, so the attribute comes first.
    mode = getattr(env.unwrapped, "autoreset_mode", None) or env.metadata.get("autoreset_mode")
    return AutoresetMode(mode or AutoresetMode.NEXT_STEP)


def require_sound_resets(env: Any, name: str) -> None:
    """Without shared memory, a worker resets again in the step after a reset, and does not say."""
    own = env.unwrapped
    is_unshared = isinstance(own, AsyncVectorEnv) and not own.shared_memory
    if is_unshared and _mode(env) == AutoresetMode.NEXT_STEP:
        raise ConfigError(
            f"{name} gave an AsyncVectorEnv in NEXT_STEP mode with no shared memory, which would "
            "ignore the first action of each episode: give it shared_memory=True, or another "
            "autoreset_mode"
        )


def idles(env: Any) -> bool:
    # Any other, and any wrapper, might take a reset of some copies for a reset of all.
    resets_some = isinstance(env, SyncVectorEnv | AsyncVectorEnv)
    return _mode(env) == AutoresetMode.NEXT_STEP and not resets_some and env.num_envs > 1


class Vector(Stepper):
    """In evaluation it may have more copies than rows. Those play on unseen, as resting ones do."""

    def __init__(self, env: Any, name: str, first: int, rows: Rows, arrays: Arrays) -> None:
        super().__init__(name, first, arrays)
        self.rows = rows
        self._env, self._mode, self._idles = env, _mode(env), idles(env)
        self._count, self._used = env.num_envs, len(arrays.rewards)
        self._seen = np.zeros((self._count, rows.observation_words), np.float32)
        self._action_rows = np.arange(self._count) % self._used
        self._is_restarting = np.zeros(self._count, bool)  # the next step only resets these

    def _place(self, when: str) -> str:
        return f"{self.name}, copies {self.first} to {self.first + self._count - 1}, {when}"

    def reset(self, seed: int) -> None:
        self._start(np.ones(self._count, bool), seed=seed + self.first)
        self.arrays.observations[:] = self._seen[: self._used]

    def _start(self, which: Mask, **arguments: Any) -> None:
        if not which.all():
            arguments["options"] = {"reset_mask": which.copy()}
        fresh = np.zeros_like(self._seen)
        try:
            observations, info = start_episode(self._env, **arguments)
            self.rows.pack_observations(observations, fresh, info)
        except Exception as error:
            self.blame(error, self._place("reset"))
            raise
        self._seen[which] = fresh[which]
        self._is_restarting[which] = False

    def step(self) -> None:
        arrays, used = self.arrays, self._used
        is_playing = np.zeros(self._count, bool)
        is_playing[:used] = arrays.resting == 0
        arrays.endings[:] = 0
        if not is_playing.any():
            return
        try:
            ended = self._take_step(is_playing)
        except Exception as error:
            self.blame(error, self._place("step"))
            raise
        resets_itself = self._mode == AutoresetMode.SAME_STEP
        if ended[is_playing].all() and not (resets_itself and is_playing.all()):
            # Those that rest have played on, and each must wake at the start of an episode.
            self._start(np.ones(self._count, bool))
        elif self._idles:
            self._is_restarting = ended
            if self.rows.has_mask:  # a last one may allow nothing, and the next action is unused
                self._seen[:used][ended[:used]] = arrays.observations[ended[:used]]
        elif ended.any() and not resets_itself:
            self._start(ended)
        arrays.observations[:] = self._seen[:used]

    def _take_step(self, is_playing: Mask) -> Mask:
        """Fills all but the observations, and tells whose episodes ended."""
        arrays, count, used = self.arrays, self._count, self._used
        chosen = arrays.actions[self._action_rows]
        if self.rows.has_mask and not is_playing.all():
            chosen[~is_playing] = self.rows.allow(chosen, self._seen)[~is_playing]
        actions = self.rows.unpack_actions(chosen)
        observations, rewards, terminated, truncated, info = unpack_step(self._env.step(actions))
        self.rows.pack_observations(observations, self._seen, info)
        endings = np.where(as_numbers(terminated, "terminated", count), TERMINATED, 0)
        endings |= np.where(as_numbers(truncated, "truncated", count), TRUNCATED, 0)
        ended: Mask = (endings != 0) & ~self._is_restarting
        rewards = as_numbers(rewards, "the reward", count)
        arrays.rewards[:] = np.where(self._is_restarting, 0, rewards)[:used]
        arrays.endings[:] = np.where(self._is_restarting, IDLE, endings)[:used]
        if len(finished := np.flatnonzero(ended[:used])):
            is_kept = self._mode == AutoresetMode.SAME_STEP
            last = self._last_in(info, finished) if is_kept else self._seen
            arrays.final_observations[finished] = last[finished]
        return ended

    def _last_in(self, info: Any, finished: NDArray[np.intp]) -> NDArray[np.float32]:
        """The last observations that SAME_STEP mode keeps in the info, in their copies' rows."""
        if "final_obs" not in info:
            raise EnvError("an episode ended in SAME_STEP mode, and info has no final_obs")
        last = np.zeros(self._seen.shape, np.float32)
        for row in finished:
            self.rows.pack_observation(info["final_obs"][row], last[row])
        if self.rows.lifts_mask:
            self.rows.lift_mask(info.get("final_info"), last)
        return last
