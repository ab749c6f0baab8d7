"""An algorithm that the script drives, an iteration at a time."""

from __future__ import annotations

import atexit
import contextlib
import functools
import itertools
import json
import os
import time
import weakref
from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, ClassVar, NoReturn, Self

from lope import _native
from lope._checkpoints import Arrays, PathLike, Stored, choose_policy, local_path, policies_of
from lope._host import Host
from lope._objects import recall, remember
from lope._results import with_aliases
from lope.algorithms.algorithm_config import AlgorithmConfig
from lope.errors import ConfigError

if TYPE_CHECKING:
    from lope.algorithms._live_policy import LivePolicy
    from lope.tune.checkpoint import Checkpoint

__all__ = ["Algorithm"]


class SavedCheckpoint(str):
    """A checkpoint's folder. RLlib's `save` once gave a path, and now gives `.checkpoint.path`."""

    metrics: dict[str, Any]  # the last result

    @property
    def path(self) -> str:
        return str(self)

    @property
    def checkpoint(self) -> Checkpoint:
        from lope.tune.checkpoint import Checkpoint

        return Checkpoint(self.path)


class Access:
    """The trainer to use now: the algorithm's own, or during a callback one that is lent."""

    def __init__(self, trainer: _native.Trainer) -> None:
        self.trainer = trainer
        self.is_lent = False
        _accesses.add(self)


_accesses = weakref.WeakSet[Access]()


@atexit.register
def _stop_all() -> None:
    """Asynchronous runners' threads must end while the interpreter still lets them."""
    for access in list(_accesses):
        with contextlib.suppress(RuntimeError):  # a daemon thread is using it
            access.trainer.close()


class Algorithm:
    """A subclass names its entry in the library, and its config class."""

    run_name: ClassVar[str]
    config_class: ClassVar[type[AlgorithmConfig]]
    _by_name: ClassVar[dict[str, type[Algorithm]]] = {}

    config: AlgorithmConfig

    def __init_subclass__(cls) -> None:
        for name in ("setup", "training_step", "get_default_policy_class", "execution_plan"):
            if name in vars(cls):
                raise ConfigError(
                    f"{cls.__name__} defines {name}, which lope would never call, since it learns "
                    "in its C library; use callbacks, or override step"
                )
        if "run_name" in vars(cls):
            cls.config_class.algo_class = cls._by_name[cls.run_name] = cls

    def __init__(
        self,
        config: AlgorithmConfig | Mapping[str, Any] | None = None,
        env: Any = None,
        logger_creator: Any = None,
    ) -> None:
        if not hasattr(self, "run_name"):
            raise ConfigError("use one of the algorithms, such as lope.algorithms.ppo.PPO")
        own = self.get_default_config().update_from_dict(dict(config or {}))
        own.update_from_dict({"logger_creator": logger_creator} if logger_creator else {})
        if env is not None:
            own.environment(env)
        if own.env is None:
            raise ConfigError("the config names no environment: call config.environment(env)")
        own.freeze()
        self.config = own
        self._attach(Host())
        document = {"run": self.run_name, "config": own._encode(self._host.objects)}
        self._adopt(self._access.trainer.create(f"{self.run_name}Config", document))

    def _attach(self, host: Host) -> None:
        self._host = host
        self._access = Access(_native.Trainer(host))
        self._last_result: dict[str, Any] = {}
        self._evaluations = 0
        self._policies: dict[str, LivePolicy] = {}
        host.algorithm = weakref.ref(self)

    def _adopt(self, training: dict[str, Any]) -> None:
        """Takes its config from the library's document, unless it was given one."""
        self._policy_names = policies_of(training)
        if "config" not in vars(self):
            outer = {key: training[key] for key in ("env", "seed", "defaults") if key in training}
            settings = training["config"] | outer
            usual = self.config_class.from_dict({"defaults": settings.get("defaults")})
            given = {key: at for key, at in settings.items() if not "auto" == at == usual.get(key)}
            self.config = self.config_class.from_dict(self._host.objects.decode(given))
            self.config.freeze()

    @staticmethod
    def _of_trial(host: Host, run: str) -> Algorithm:
        """What a trial's callbacks are given. It can be used only while a trainer is lent."""
        algorithm = object.__new__(Algorithm._by_name[run])
        algorithm._attach(Host(host.objects))
        algorithm._host = host
        return algorithm

    @contextlib.contextmanager
    def _borrowing(self, trainer: _native.Trainer) -> Iterator[None]:
        access = self._access
        earlier = access.trainer, access.is_lent
        access.trainer, access.is_lent = trainer, True
        try:
            yield
        finally:
            access.trainer, access.is_lent = earlier

    def _deferring_interrupts(self) -> contextlib.AbstractContextManager[None]:
        if self._access.is_lent:  # whoever drives the learner does
            return contextlib.nullcontext()
        return self._host.deferring_interrupts()

    @classmethod
    def get_default_config(cls) -> AlgorithmConfig:
        return cls.config_class()

    @classmethod
    def from_checkpoint(cls, path: PathLike, *, trust: bool = False, **settings: Any) -> Self:
        """Carries on from a checkpoint, a trial's latest or an experiment's best.

        `settings` amend the stored ones. A checkpoint holds no code, so unless this process saved
        it, give its Python objects again: `env=MyEnv`. `trust` allows importing a module, or
        loading a plugin, that only the checkpoint names.
        """
        stored = Stored(path)
        run = stored.training().get("run")
        kind: Any = cls if hasattr(cls, "run_name") else cls._by_name.get(str(run))
        if kind is None or kind.run_name != run:
            raise ConfigError(f"{stored.file} was saved by {run!r}, which {cls.__name__} is not")
        algorithm: Self = object.__new__(kind)
        algorithm._attach(Host(recall(stored.file)))
        amendments = kind.config_class.from_dict(settings)._encode(algorithm._host.objects)
        env = amendments.pop("env", None)
        try:
            training = algorithm._access.trainer.open(
                stored.file, env, json.dumps(amendments), trust
            )
        except ConfigError as error:
            if "--trust" in str(error):
                error.add_note("From Python, give from_checkpoint trust=True, or that setting.")
            raise
        algorithm._adopt(training)
        return algorithm

    @property
    def iteration(self) -> int:
        """How many it has finished."""
        return self._access.trainer.iterations()

    training_iteration = iteration

    @property
    def callbacks(self) -> Any:
        """The instance of the callbacks class that hears of results, or None."""
        driver = self._host.callbacks
        return driver.hooks.instances[0] if driver and driver.hooks.instances else None

    def get_config(self) -> AlgorithmConfig:
        return self.config

    def train(self) -> dict[str, Any]:
        """One iteration. After Ctrl-C the algorithm is whole: save it, or train on."""
        return self.step()

    def step(self) -> dict[str, Any]:
        """What `train` does, for a subclass to extend."""
        with self._deferring_interrupts():
            row = self._access.trainer.train()
            done = "ended_by_callback" in row
            self._last_result = with_aliases(row) | {"done": done, "config": self.config.to_dict()}
        return self._last_result

    def evaluate(self, episodes: int | None = None) -> dict[str, Any]:
        """Plays `evaluation_duration` episodes, new ones each time. Training is not affected."""
        config, callbacks = self.config, self._host.callbacks
        self._evaluations += 1
        seed = hash((config.seed, self.iteration, self._evaluations))
        with self._deferring_interrupts():
            if callbacks:
                callbacks.call("on_evaluate_start", self)
            played = self._access.trainer.evaluate(
                config.evaluation_duration if episodes is None else episodes,
                seed,
                config.evaluation_config["explore"],
            )
            del played["device"]
            played["num_episodes"] = played.pop("episodes")
            result = {"env_runners": played}
            if callbacks:
                callbacks.finish_evaluation(self, result)
        return with_aliases(result)

    @functools.cached_property
    def logdir(self) -> str:
        """A new folder under lope_results, made when first asked for."""
        first = os.path.join("lope_results", f"{self.run_name}-{time.strftime('%Y%m%d-%H%M%S')}")
        for count in itertools.count(1):
            folder = os.path.abspath(first if count == 1 else f"{first}-{count}")
            with contextlib.suppress(FileExistsError):
                os.makedirs(folder)
                break
        return folder

    def _checkpoint_folder(self, parent: PathLike) -> str:
        return os.path.join(parent, f"checkpoint_{self.iteration:06}")

    def save_to_path(self, path: PathLike | None = None) -> str:
        """Writes all state into the folder `path`, or into a new one under `logdir`."""
        folder = local_path(self._checkpoint_folder(self.logdir) if path is None else path)
        self._access.trainer.save(folder)
        remember(folder, self._host.objects)
        return folder

    def save(self, checkpoint_dir: PathLike | None = None) -> SavedCheckpoint:
        saved = SavedCheckpoint(self.save_to_path(checkpoint_dir))
        saved.metrics = self._last_result
        return saved

    save_checkpoint = save_to_path

    def restore(self, checkpoint_path: PathLike) -> None:
        """Takes all state from a checkpoint, a trial's latest or an experiment's best.

        The config stays as it is.
        """
        self._access.trainer.restore(local_path(checkpoint_path))

    def restore_from_path(self, path: PathLike) -> None:
        self.restore(path)

    load_checkpoint = restore_from_path

    def get_policy(self, policy_id: str | None = None) -> LivePolicy:
        """Without an id, the only one, or else default_policy."""
        from lope.algorithms._live_policy import LivePolicy

        name = choose_policy(policy_id, self._policy_names)
        return self._policies.setdefault(name, LivePolicy(self._access, name, self._host.objects))

    def export_policy_model(
        self, export_dir: PathLike, policy_id: str | None = None, onnx: int | None = None
    ) -> None:
        """Writes `export_dir`/model.onnx: see `Policy.export_model`."""
        self.get_policy(policy_id).export_model(export_dir, onnx)

    def get_module(self, module_id: str | None = None) -> NoReturn:
        raise ConfigError(
            "lope has no RLModule: act with compute_single_action(observation, explore=False), "
            "which applies the observation filter too"
        )

    def compute_single_action(
        self,
        observation: Any,
        state: Any = None,
        *,
        policy_id: str | None = None,
        explore: bool | None = None,
        full_fetch: bool = False,
        prev_action: Any = None,
        prev_reward: Any = None,
        info: Any = None,
        action_mask: Any = None,
    ) -> Any:
        """The action for a raw observation. As in RLlib, it explores unless told not to.

        With a `state` or `full_fetch`, it gives what the policy's method of this name does.
        """
        policy = self.get_policy(policy_id)
        mask = {"action_mask": action_mask, "info": info}
        if full_fetch or (state is not None and len(state) > 0):
            return policy.compute_single_action(observation, state, explore=explore, **mask)
        return policy.act(observation, explore is None or explore, **mask)

    def compute_actions(
        self, observations: Mapping[Any, Any], state: Any = None, **options: Any
    ) -> dict[Any, Any]:
        """What `compute_single_action` gives for each key. `state` and `info` go by key too."""
        if not isinstance(observations, Mapping):
            raise ConfigError(
                "compute_actions takes a dict of observations; give a batch to get_policy().act"
            )
        infos, masks = (options.pop(name, None) or {} for name in ("info", "action_mask"))
        return {
            key: self.compute_single_action(
                each,
                state and state[key],
                info=infos.get(key),
                action_mask=masks.get(key),
                **options,
            )
            for key, each in observations.items()
        }

    def get_weights(self, policies: Iterable[str] | None = None) -> dict[str, Arrays]:
        """By policy: copies of the model's tensors, and of the observation filter's."""
        names = self._policy_names if policies is None else policies
        return {name: self.get_policy(name).get_weights() for name in names}

    def set_weights(self, weights: Mapping[str, Mapping[str, Any]]) -> None:
        for name, own in weights.items():
            self.get_policy(name).set_weights(own)

    def stop(self) -> None:
        """Closes the environments and ends the runners. It may be called again."""
        self._access.trainer.close()
        self._host.callbacks = None

    cleanup = stop

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop()

    def __reduce__(self) -> NoReturn:
        raise TypeError("an algorithm cannot be pickled or copied: save it, or pass its config")

    def __repr__(self) -> str:
        return f"<{type(self).__name__} after {self.iteration} iterations>"
