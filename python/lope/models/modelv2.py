"""The base of models written for RLlib."""

import contextlib
from typing import Any

from gymnasium import spaces

from lope.errors import ConfigError
from lope.utils.typing import ModelConfigDict, ModelInputDict, TensorStructType, TensorType


def restore_original_dimensions(
    obs: TensorType, obs_space: spaces.Space[Any], tensorlib: object = "torch"
) -> TensorStructType:
    """Splits a flat batch into the dicts and tuples of its space. Choices stay one-hot."""
    space = getattr(obs_space, "original_space", obs_space)
    if not isinstance(space, spaces.Dict | spaces.Tuple) or not hasattr(obs, "shape"):
        return obs
    children = space.spaces.values() if isinstance(space, spaces.Dict) else space.spaces
    parts, first = [], 0
    for child in children:
        size = spaces.flatdim(child)
        part = obs[..., first : first + size]
        first += size
        if isinstance(child, spaces.Box | spaces.MultiBinary):
            part = part.reshape((*obs.shape[:-1], *child.shape))
        parts.append(restore_original_dimensions(part, child))
    return dict(zip(space.spaces, parts, strict=True)) if isinstance(space, spaces.Dict) else parts


class ModelV2:
    """Subclasses define `forward` and `value_function`, and also inherit from TorchModelV2."""

    def __init__(
        self,
        obs_space: spaces.Space[Any],
        action_space: spaces.Space[Any],
        num_outputs: int | None,
        model_config: ModelConfigDict,
        name: str,
        framework: str,
    ) -> None:
        self.obs_space = obs_space
        self.action_space = action_space
        self.num_outputs = num_outputs
        self.model_config = model_config
        self.name = name or "default_model"
        self.framework = framework
        self._last_output: TensorType = None

    def forward(
        self, input_dict: ModelInputDict, state: list[TensorType], seq_lens: TensorType
    ) -> tuple[TensorType, list[TensorType]]:
        """From `input_dict["obs"]` or `["obs_flat"]`, gives ([batch, num_outputs], state)."""
        raise ConfigError(f"{type(self).__name__} must define forward(input_dict, state, seq_lens)")

    def value_function(self) -> TensorType:
        """The values, [batch], of the observations that `forward` last had."""
        raise ConfigError(f"{type(self).__name__} must define value_function()")

    def get_initial_state(self) -> list[TensorType]:
        return []

    def custom_loss(self, policy_loss: TensorType, loss_inputs: ModelInputDict) -> TensorType:
        """lope computes the loss itself, and refuses a model that overrides this."""
        return policy_loss

    def metrics(self) -> dict[str, TensorType]:
        """lope does not report these."""
        return {}

    def last_output(self) -> TensorType:
        return self._last_output

    def context(self) -> contextlib.AbstractContextManager[Any]:
        """Entered around `forward`."""
        return contextlib.nullcontext()

    def __call__(
        self,
        input_dict: ModelInputDict,
        state: list[TensorType] | None = None,
        seq_lens: TensorType = None,
    ) -> tuple[TensorType, list[TensorType]]:
        """Calls `forward`, with "obs" in the space's structure and "obs_flat" added."""
        inputs = input_dict.copy()
        obs = inputs["obs"]
        if hasattr(obs, "shape"):
            inputs["obs"] = restore_original_dimensions(obs, self.obs_space)
            inputs["obs_flat"] = obs.reshape(len(obs), -1) if obs.ndim > 2 else obs
        with self.context():
            result: Any = self.forward(inputs, state or [], seq_lens)
        if not isinstance(result, tuple | list) or len(result) != 2:
            raise ConfigError(
                f"{type(self).__name__}.forward must return (outputs, state), "
                f"not a {type(result).__name__}"
            )
        self._last_output = result[0]
        return result[0], result[1]
