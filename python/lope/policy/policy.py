"""A policy that maps raw observations to the environment's own actions."""

import dataclasses
import functools
import threading
from collections.abc import Mapping
from typing import Any

import gymnasium
import numpy as np
from numpy.typing import NDArray

from lope import _native
from lope._checkpoints import Arrays, PathLike, Stored, choose_policy, policies_of, weights_in
from lope._envs import masks, spaces
from lope._host import Host
from lope._objects import is_name, recall
from lope.errors import ConfigError, EnvError
from lope.policy._export import Exporter

__all__ = ["Policy", "PolicySpec"]

_NOT_WANTED = bytearray()


def _batch_size(space: dict[str, Any], value: Any) -> int | None:
    """From the first leaf. None for one observation, and for whatever packing will refuse."""
    try:
        while "spaces" in space:
            key, space = space["spaces"][0] if space["type"] == "Dict" else (0, space["spaces"][0])
            value = value[key]
        shape = np.shape(value)
    except (LookupError, TypeError, ValueError):
        return None
    return shape[0] if len(shape) == len(space.get("shape", ())) + 1 else None


def _is_missing(numbers: NDArray[np.float32]) -> bool:
    return len(numbers) > 0 and bool(np.isnan(numbers).all())


@dataclasses.dataclass
class PolicySpec:
    """One of `policies`. Its spaces are needed only where its agents' do not tell them."""

    policy_class: Any = None
    observation_space: Any = None
    action_space: Any = None
    config: Any = None  # its own learning and model settings


class Policy:
    """From `Policy.load`, or an algorithm's `get_policy`."""

    def _read_spaces(self) -> dict[str, Any]:
        raise NotImplementedError

    def _call(self, *arguments: Any) -> None:
        """Takes those of `_native.Actor.act`."""
        raise NotImplementedError

    def get_weights(self) -> Arrays:
        """Copies of the model's tensors, and of the observation filter's."""
        raise NotImplementedError

    def export_model(self, export_dir: PathLike, onnx: int | None = None) -> None:
        """Writes `export_dir`/model.onnx, as `lope export --onnx` does: always in opset 17."""
        raise NotImplementedError

    @staticmethod
    def load(
        path: PathLike,
        policy_id: str | None = None,
        *,
        device: str = "cpu",
        seed: int = 0,
        custom_model: Any = None,
        trust: bool = False,
    ) -> "Policy":
        """From a checkpoint, a trial's latest or an experiment's best. It needs no environment.

        `policy_id` chooses among several, and nothing of the others is needed.
        `seed` starts its exploration. A custom model must be registered, or be given again.
        `trust` allows importing a module that only the checkpoint names.
        """
        return _LoadedPolicy(Stored(path), policy_id, device, seed, custom_model, trust)

    from_checkpoint = load

    @functools.cached_property
    def _spaces(self) -> dict[str, Any]:
        return self._read_spaces()

    @functools.cached_property
    def _rows(self) -> spaces.Rows:
        return spaces.Rows(self._spaces)

    @functools.cached_property
    def observation_space(self) -> gymnasium.Space[Any]:
        """Of a Box's bounds, lope keeps only the greatest of a uint8 one."""
        return spaces.from_json(masks.own_space(self._spaces["observation"]))

    @functools.cached_property
    def action_space(self) -> gymnasium.Space[Any]:
        return spaces.from_json(self._spaces["action"])

    def _pack(self, given: Any) -> tuple[NDArray[np.float32], bool]:
        """Its rows, and whether it is a batch."""
        space = masks.own_space(self._spaces["observation"])
        is_list = "spaces" in space and isinstance(given, list)
        count = len(given) if is_list else _batch_size(space, given)
        rows = np.zeros((1 if count is None else count, self._rows.observation_words), np.float32)
        try:
            if is_list:
                for observation, row in zip(given, rows, strict=True):
                    self._rows.pack_observation(observation, row)
            elif count is None:
                self._rows.pack_observation(given, rows[0])
            else:
                self._rows.pack_observations(given, rows)
        except EnvError as error:
            is_pair = type(given) is tuple and len(given) == 2 and isinstance(given[1], Mapping)
            hint = "; env.reset() gives an observation and an info, so take the first"
            raise ConfigError(f"{error}{hint if is_pair else ''}") from None
        return rows, count is not None

    def _pack_mask(self, rows: NDArray[np.float32], action_mask: Any, info: Any) -> None:
        """`rows` is one row, or a batch."""
        if not self._rows.lifts_mask:
            if action_mask is not None:
                had = "its mask in the observation" if self._rows.has_mask else "none"
                raise ConfigError(
                    "action_mask= is for a policy that was trained with a mask in the info, and "
                    f"this one had {had}"
                )
            return
        if action_mask is None and isinstance(info, list) and all(map(masks.is_in, info)):
            action_mask = [each[masks.KEY] for each in info]
        elif action_mask is None and masks.is_in(info):
            action_mask = info[masks.KEY]
        if action_mask is None:
            raise ConfigError(
                "this policy was trained with an action_mask in the info, and does not act "
                "without one: pass info=, or action_mask="
            )
        is_list = rows.ndim > 1 and isinstance(action_mask, list) and len(action_mask) == len(rows)
        try:
            for mask, own in (
                zip(action_mask, rows, strict=True) if is_list else [(action_mask, rows)]
            ):
                self._rows.lift_mask({masks.KEY: mask}, own)
        except EnvError as error:
            raise ConfigError(str(error)) from None

    def _pack_state(self, state: Any, count: int) -> NDArray[np.float32]:
        """A new array with a row for each observation. One state may stand for them all."""
        words = self._spaces["state_words"]
        if words == 0:
            return np.empty((count, 0), np.float32)
        advice = "take state = policy.get_initial_state() when an episode starts, and pass state="
        if not isinstance(state, list | tuple) or len(state) == 0:
            raise ConfigError(f"this policy remembers earlier steps: {advice}state at each step")
        try:
            parts = [np.asarray(part, np.float32) for part in state]
            rows = 1 if sum(part.size for part in parts) == words else count
            joined = np.concatenate([part.reshape(rows, -1) for part in parts], axis=1)
            return np.broadcast_to(joined.reshape(rows, words), (count, words)).copy()
        except (TypeError, ValueError):
            raise ConfigError(
                f"the state must be a list of arrays with {words} numbers for each observation: "
                f"{advice}what the last step left"
            ) from None

    def _act(
        self,
        observation: Any,
        explore: bool,
        state: Any,
        mask: tuple[Any, Any],
        extras: dict[str, Any] | None,
    ) -> tuple[Any, list[Any]]:
        rows, is_batch = self._pack(observation)
        self._pack_mask(rows if is_batch else rows[0], *mask)
        states = self._pack_state(state, len(rows))
        actions = np.empty((len(rows), self._rows.action_words), np.float32)
        if extras is None:
            self._call(rows, explore, actions, _NOT_WANTED, _NOT_WANTED, states)
        else:
            log_probs, values = np.empty((2, len(rows)), np.float32)
            self._call(rows, explore, actions, log_probs, values, states)
            found = {"action_logp": log_probs, "action_prob": np.exp(log_probs), "vf_preds": values}
            # Only a stochastic policy has them.
            found = {name: each for name, each in found.items() if not _is_missing(each)}
            extras |= found if is_batch else {name: each[0] for name, each in found.items()}
        after = [states if is_batch else states[0]] if states.shape[1] else []
        if is_batch:
            return self._rows.unpack_actions(actions), after
        return self._rows.unpack_action(actions[0]), after

    def act(
        self,
        observation: Any,
        explore: bool = False,
        *,
        state: list[Any] | None = None,
        action_mask: Any = None,
        info: Any = None,
    ) -> Any:
        """The likeliest action, or with `explore` a sampled one.

        A batch of observations, stacked as by a vector environment or in a list, gives a batch.
        A policy that remembers needs `state`, from `get_initial_state()`, and updates it in place.
        One that was trained with a mask in the info needs `action_mask`, or the `info`.
        """
        action, after = self._act(observation, explore, state, (action_mask, info), None)
        if after and not isinstance(state, list):
            raise ConfigError("act updates the state in place, so it must be a list")
        if after and state is not None:
            state[:] = after
        return action

    def compute_actions(
        self,
        obs_batch: Any,
        state_batches: Any = None,
        *,
        explore: bool | None = None,
        action_mask: Any = None,
        info_batch: Any = None,
        **_: Any,
    ) -> tuple[Any, list[Any], dict[str, Any]]:
        """RLlib's form: actions, the new state, and extras. It explores by default.

        The extras are action_logp, action_prob and vf_preds, or none with a replay buffer.
        """
        extras: dict[str, Any] = {}
        mask = action_mask, info_batch
        return *self._act(
            obs_batch, explore is None or explore, state_batches, mask, extras
        ), extras

    def compute_single_action(
        self,
        obs: Any,
        state: Any = None,
        *,
        explore: bool | None = None,
        action_mask: Any = None,
        info: Any = None,
        **_: Any,
    ) -> tuple[Any, list[Any], dict[str, Any]]:
        return self.compute_actions(
            obs, state, explore=explore, action_mask=action_mask, info_batch=info
        )

    def get_initial_state(self) -> list[Any]:
        """For an episode's start: one array of zeros, or nothing if the policy has no memory."""
        words = self._spaces["state_words"]
        return [np.zeros(words, np.float32)] if words else []


def _model_settings(config: dict[str, Any], policy: str) -> dict[str, Any]:
    """The section that decides whether it has a custom model: its own, or else the run's."""
    own: Any = config
    for key in ("policies", policy, "config", "model"):
        own = own.get(key) if isinstance(own, dict) else None
    decides = isinstance(own, dict) and ("custom_model" in own or own.get("layers"))
    model = own if decides else config.get("model")
    return model if isinstance(model, dict) else {}


class _LoadedPolicy(Policy):
    def __init__(
        self,
        stored: Stored,
        policy_id: str | None,
        device: str,
        seed: int,
        custom_model: Any,
        trust: bool,
    ) -> None:
        host = Host(recall(stored.file), quiet=True)
        training = stored.training()
        training["config"]["device"] = device
        training = _native.fill_in(host, stored.file, training)  # each key in its one spelling
        policy = choose_policy(policy_id, policies_of(training))
        model = _model_settings(training["config"], policy)
        name = model.get("custom_model")
        is_module = isinstance(name, str) and ":" in name and not is_name(name)
        if custom_model is not None:
            if name is None:
                raise ConfigError(f"{stored.file} holds lope's own model, so give no custom_model")
            model["custom_model"] = host.objects.encode(custom_model)
        elif stored.is_converted(policy) and name is not None:
            model["custom_model"] = "converted"  # a name that imports nothing
        elif is_module and name not in host.objects.models and not trust:
            raise ConfigError(
                f"{stored.file} names the model {name!r}, and importing its module runs its code; "
                "if you trust it, pass trust=True, or name it yourself as custom_model"
            )
        self._loaded = _native.Actor(host, stored.file, training, policy, seed)
        self._weights = weights_in(stored.tensors, policy)
        self._exporter = Exporter(host, stored, training, policy)
        self._lock = threading.Lock()

    def _read_spaces(self) -> dict[str, Any]:
        return self._loaded.spaces()

    def _call(self, *arguments: Any) -> None:
        with self._lock:
            self._loaded.act(*arguments)

    def get_weights(self) -> Arrays:
        return {name: array.copy() for name, array in self._weights.items()}

    def export_model(self, export_dir: PathLike, onnx: int | None = None) -> None:
        self._exporter.write(self._weights, export_dir, onnx)
