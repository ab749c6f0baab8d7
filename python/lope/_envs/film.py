"""One copy of an environment that takes a picture after each step: see src/env/camera.h."""

import contextlib
import copy
import functools
import math
import os
import random
import warnings
from collections.abc import Callable
from typing import Any

import gymnasium
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from numpy.typing import NDArray

from lope._envs import atari, vectors
from lope._envs.batch import LocalBatch
from lope._envs.recipe import Recipe
from lope._host import Host
from lope.errors import ConfigError

Picture = NDArray[np.uint8]

_MODE = "rgb_array"
_USUAL_RATE, _SLOWEST, _FASTEST = 30.0, 0.1, 1000.0  # steps a second
_ATARI_RATE, _ATARI_SCREEN = 60, {"img_height": 210, "img_width": 160}
_REMEDY = f'its render() must return an RGB array, as with render_mode="{_MODE}"'


def _layers(env: Any) -> list[Any]:
    """It, and what it wraps."""
    layers = [env]
    while (inner := vars(layers[-1]).get("env")) is not None and hasattr(inner, "__dict__"):
        if any(inner is each for each in layers):
            break
        layers.append(inner)
    return layers


def _metadata(env: Any, key: str) -> Any:
    found = (getattr(layer, "metadata", None) for layer in _layers(env))
    return next((each[key] for each in found if isinstance(each, dict) and each.get(key)), None)


def _rate(env: Any) -> float:
    stated = _metadata(env, "render_fps") or _metadata(env, "video.frames_per_second")
    if not isinstance(stated, int | float | np.number) or not 0 < stated < math.inf:
        return _USUAL_RATE
    return min(max(float(stated), _SLOWEST), _FASTEST)


def _as_picture(value: Any) -> Picture | None:
    """A copy, since an environment may draw on the same array again."""
    if isinstance(value, tuple | list) and value:  # one for each copy of a vector environment
        value = value[0]
    array = np.asarray(value)
    if array.ndim == 2:
        array = array[..., None]
    if array.ndim != 3 or array.shape[2] not in (1, 3, 4) or array.dtype.kind not in "fiu":
        return None
    if array.size == 0:
        return None
    if array.dtype.kind == "f":
        array = np.nan_to_num(array)
        array = np.rint(array * 255 if array.max() <= 1 else array)
    if array.dtype != np.uint8:
        array = array.clip(0, 255)
    return np.array(np.broadcast_to(array[..., :3], (*array.shape[:2], 3)), np.uint8, order="C")


def _follow(env: Any, method: str, then: Callable[..., None]) -> None:
    """Unlike a wrapper, this leaves it of the type by which lope decides how to step it."""
    own = getattr(env, method)

    @functools.wraps(own)
    def followed(*arguments: Any, **keywords: Any) -> Any:
        result = own(*arguments, **keywords)
        then(result, *arguments, **keywords)
        return result

    setattr(env, method, followed)


class _Camera:
    """The stepper resets an environment as soon as it ends, so pictures are taken on the way."""

    picture: Picture
    is_ready = False  # for the reset that begins the episode

    def __init__(self, name: str, env: Any) -> None:
        self._name, self._env = name, env
        self.rate = _rate(env)
        _follow(env, "reset", self._after_reset)
        _follow(env, "step", self._after_step)

    def _after_reset(self, result: Any, **arguments: Any) -> None:
        if self.is_ready:
            self.is_ready = False
            self._begin(**arguments)

    def _begin(self, **arguments: Any) -> None:
        self._take()

    def _after_step(self, result: Any, action: Any) -> None:
        env = self._env
        resets = isinstance(env, VectorEnv) and vectors._mode(env) == AutoresetMode.SAME_STEP
        if not (resets and (result[2][0] or result[3][0])):  # or it shows the next episode
            self._take()

    def _refusal(self, reason: str) -> ConfigError:
        return ConfigError(f"{self._name} cannot be filmed: {reason}")

    def _take(self) -> None:
        try:
            if not hasattr(self._env, "render"):  # it need not be a gymnasium.Env
                raise NotImplementedError
            drawn = self._env.render()
        except (gymnasium.error.DependencyNotInstalled, ImportError) as error:
            if "pygame" in str(error):
                raise self._refusal("it draws with pygame: pip install pygame-ce") from None
            raise self._refusal(str(error)) from None
        except NotImplementedError:
            raise self._refusal(f"it does not render; {_REMEDY}") from None
        picture = _as_picture(drawn)
        if picture is None:
            given = "None" if drawn is None else f"a {type(drawn).__name__}"
            if isinstance(drawn, np.ndarray):
                given = f"an array of {drawn.dtype} with the shape {drawn.shape}"
            raise self._refusal(f"it rendered {given}; {_REMEDY}")
        self.picture = picture

    def close(self) -> None:
        """The environment is its batch's to close."""


class _AtariCamera(_Camera):
    """ale-py gives a console's screen in one form, so a second plays the same game in colour."""

    def __init__(self, name: str, env: Any, twin: Any, frames_a_step: int) -> None:
        super().__init__(name, env)
        self._twin = twin
        self.rate = _ATARI_RATE / frames_a_step

    def _begin(self, **arguments: Any) -> None:
        self.picture = self._twin.reset(**arguments)[0][0, 0].copy()

    def _after_step(self, result: Any, action: Any) -> None:
        screens, _, terminated, truncated, info = self._twin.step(action)
        self.picture = (info["final_obs"] if terminated[0] or truncated[0] else screens)[
            0, 0
        ].copy()

    def close(self) -> None:
        self._twin.close()


class _FilmRecipe(Recipe):
    camera: _Camera | None = None

    def make(self, worker_index: int, vector_index: int, num_envs: int) -> Any:
        place = (worker_index, vector_index, num_envs)
        if isinstance(self.creator, atari.Game):
            return super().make(*place)
        asking = copy.copy(self)
        asking.options = self.options | {
            "env_config": self.options["env_config"] | {"render_mode": _MODE}
        }
        try:
            env = Recipe.make(asking, *place)
        except Exception:  # if the mode was not the reason, this fails too
            env = super().make(*place)
        own = getattr(env, "unwrapped", env)
        if getattr(own, "render_mode", _MODE) != _MODE:  # a function that did not pass it on
            with contextlib.suppress(AttributeError):
                own.render_mode = _MODE
        return env

    def wrap(self, env: Any, worker_index: int, vector_index: int) -> Any:
        env = super().wrap(env, worker_index, vector_index)
        if vector_index > 0:
            return env
        if isinstance(self.creator, atari.Game):
            config = self.options["env_config"]
            if self.options["horizon"]:  # which then takes the place of this limit
                config = config | {"max_num_frames_per_episode": 2**31 - 1}
            twin = self.creator.make(
                config, 1, self.options, grayscale=False, stack_num=1, **_ATARI_SCREEN
            )
            skipped = self.creator.settings(config).frames_a_step
            self.camera = _AtariCamera(self.name, env.env, twin, skipped)
            return env
        modes = _metadata(env, "render_modes")
        if modes and _MODE not in modes:
            raise ConfigError(
                f"{self.name} cannot be filmed: it has no {_MODE} render mode, only "
                f"{', '.join(map(str, modes))}"
            )
        self.camera = _Camera(self.name, env)
        return env


class FilmedBatch(LocalBatch):
    """It leaves the process's generators as they were, since the scored episodes may use them."""

    recipe: _FilmRecipe

    def __init__(self, host: Host, env: str, options: dict[str, Any]) -> None:
        os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
        os.environ.setdefault("SDL_AUDIODRIVER", "dummy")
        if not (os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")):
            os.environ.setdefault("SDL_VIDEODRIVER", "dummy")
        super().__init__(host, _FilmRecipe(env, host.objects, options, True, False), 0)
        self._undo = contextlib.ExitStack()
        self._undo.callback(random.setstate, random.getstate())
        self._undo.callback(np.random.set_state, np.random.get_state())
        self._undo.enter_context(warnings.catch_warnings())
        warnings.filterwarnings("ignore", ".*render.mode")  # a refusal says it better

    @property
    def _camera(self) -> _Camera:
        assert self.recipe.camera
        return self.recipe.camera

    def reset(self, seed: int) -> None:
        self._camera.is_ready = True
        super().reset(seed)

    def picture(self) -> tuple[Picture, float]:
        """With the seconds that a step takes."""
        return self._camera.picture, 1 / self._camera.rate

    def close(self) -> None:
        with self._undo:
            if self.recipe.camera:
                self._undo.callback(self.recipe.camera.close)
            super().close()
