"""Making one copy of an environment."""

import inspect
from collections.abc import Callable, Iterator
from typing import Any

import gymnasium
from gymnasium.envs.registration import EnvSpec, find_highest_version
from gymnasium.vector import VectorEnv

from lope._envs.atari import Game
from lope._envs.horizon import Horizon
from lope._envs.names import resolve
from lope._objects import Objects, is_name
from lope.env import EnvContext
from lope.errors import ConfigError, EnvError

_CONFIG_NAMES = {"config", "env_config", "cfg", "env_cfg", "conf", "ctx", "env_ctx", "env_context"}
_PLAIN_TYPES = (int, float, str, bool, "int", "float", "str", "bool")


def texts_in(value: object) -> Iterator[str]:
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from texts_in(item)
    elif isinstance(value, str):
        yield value


def _takes_config(
    creator: Callable[..., Any], signature: inspect.Signature, keys: set[str]
) -> bool:
    """Whether it takes env_config whole, as in RLlib, and not as keyword arguments."""
    parameters = list(signature.parameters.values())
    if not parameters or parameters[0].kind >= inspect.Parameter.KEYWORD_ONLY:
        return False
    first = parameters[0]
    if first.kind == first.VAR_POSITIONAL:
        return not isinstance(creator, type)
    if first.name in keys or first.annotation in _PLAIN_TYPES:
        return False
    if first.name in _CONFIG_NAMES:
        return True
    if first.default is first.empty:
        return not keys & signature.parameters.keys()
    could_be_dict = first.default is None or isinstance(first.default, dict)
    return len(parameters) == 1 and could_be_dict and first.name != "render_mode" and bool(keys)


class Recipe:
    """All that a runner needs to make its copies, and no other object of the user's."""

    def __init__(
        self,
        env: str,
        objects: Objects,
        options: dict[str, Any],
        evaluates: bool,
        has_callbacks: bool,
    ) -> None:
        self.name = env
        self.creator = resolve(env, objects)
        self.options, self.evaluates = options, evaluates
        self.has_callbacks = has_callbacks
        needed: object = [options["env_config"], options["policy_mapping_fn"]]
        if self.has_callbacks:
            needed = options | {"model": None, "policies": None}
        self.objects = Objects()
        self.objects.envs, self.objects.models = {}, {}
        self.objects.named = {
            name: objects.decode(name) for name in texts_in(needed) if is_name(name)
        }

    def pickled(self) -> bytes:
        from lope import _pickling

        try:
            return _pickling.dumps(self)
        except Exception as error:
            raise ConfigError(
                f"{self.name}, its env_config, policy_mapping_fn or the callbacks cannot "
                f"be sent to a runner ({error}): make that object inside the environment, "
                "or set num_env_runners to 0"
            ) from None

    def make(self, worker_index: int, vector_index: int, num_envs: int) -> Any:
        config = self.objects.decode(self.options["env_config"])
        if isinstance(self.creator, EnvSpec):
            return self._make_registered(self.creator, config)
        if isinstance(self.creator, Game):
            if horizon := self.options["horizon"]:
                frames = min(horizon * self.creator.settings(config).frames_a_step, 2**31 - 1)
                config = config | {"max_num_frames_per_episode": frames}
            return self.creator.make(config, num_envs, self.options)
        runners = self.options["num_env_runners"]
        context = EnvContext(
            config, worker_index, vector_index, num_workers=runners, num_envs=num_envs
        )
        try:
            signature = inspect.signature(self.creator)
        except ValueError:  # compiled code
            return self.creator(context)
        arguments, keywords = (
            ([context], {}) if _takes_config(self.creator, signature, set(config)) else ([], config)
        )
        try:
            signature.bind(*arguments, **keywords)
        except TypeError as error:
            raise ConfigError(
                f"env_config does not fit {self.name}, which takes {signature}: {error}"
            ) from None
        try:
            return self.creator(*arguments, **keywords)
        except Exception as error:
            first = next(iter(signature.parameters), "")
            if arguments and first not in _CONFIG_NAMES and isinstance(self.creator, type):
                error.add_note(
                    f"lope: {self.name} was given the whole of env_config as its argument "
                    f"{first}. To give it one value, set config.env_config.{first}"
                )
            raise

    def _make_registered(self, spec: EnvSpec, config: dict[str, Any]) -> Any:
        if spec.entry_point is None:
            return gymnasium.make_vec(spec, **config)
        if horizon := self.options["horizon"]:
            config = config | {"max_episode_steps": horizon}
        try:
            # lope checks every step itself.
            return gymnasium.make(spec, **{"disable_env_checker": True} | config)
        except (ImportError, gymnasium.error.DependencyNotInstalled) as error:
            home = getattr(spec.entry_point, "__module__", spec.entry_point)
            if not str(home).startswith("gymnasium."):
                raise  # the user's own code, whose traceback they need
            latest = find_highest_version(spec.namespace, spec.name)
            hint = "" if latest == spec.version else f" Its successor is {spec.name}-v{latest}."
            raise EnvError(f"Gymnasium cannot make {spec.id}: {error}{hint}") from None
        except TypeError as error:
            for key in config:
                if f"unexpected keyword argument {key!r}" in str(error):
                    raise ConfigError(f"{self.name} does not take env_config.{key}") from None
            raise

    def _limit(self, env: Any, horizon: int) -> None:
        creator = self.creator
        if isinstance(creator, Game) or (isinstance(creator, EnvSpec) and creator.entry_point):
            return  # it was made with that limit
        if isinstance(env, VectorEnv):
            raise ConfigError(
                f"horizon needs single environments or a bare SyncVectorEnv, and {self.name} gave "
                f"a {type(env).__name__}: give its copies a time limit of their own"
            )
        Horizon(env, horizon)

    def wrap(self, env: Any, worker_index: int, vector_index: int) -> Any:
        if horizon := self.options["horizon"]:
            self._limit(env, horizon)
        if not self.has_callbacks:
            return env
        from lope import _callbacks

        return _callbacks.wrap(
            env, self.objects, self.options, worker_index, vector_index, self.evaluates
        )
