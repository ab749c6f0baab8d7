"""Calling either kind of module on rows of features, and checking what it gives."""

import inspect
from typing import Any, NoReturn

from torch import Tensor, nn

from lope._torch.building import Request
from lope._torch.observations import Observations
from lope.errors import ConfigError
from lope.models import ModelV2


class _Inputs(dict[str, Any]):
    """A TorchModelV2's `input_dict`."""

    @property
    def is_training(self) -> Any:
        return self["is_training"]

    def copy(self) -> "_Inputs":
        return _Inputs(self)

    def __missing__(self, key: str) -> NoReturn:
        raise ConfigError(
            f"the model reads input_dict[{key!r}], and lope gives only {', '.join(self)}: "
            "put what else it needs into the observation"
        )


def overrides(module: nn.Module, method: str) -> bool:
    base = getattr(ModelV2, method)
    return isinstance(module, ModelV2) and getattr(type(module), method) is not base


def _describe(value: object) -> str:
    if isinstance(value, Tensor):
        return f"{str(value.dtype).removeprefix('torch.')} of shape {list(value.shape)}"
    return f"a {type(value).__name__}"


class Caller:
    def __init__(self, module: nn.Module, request: Request, observations: Observations) -> None:
        self.module = module
        self.label = type(module).__name__
        self.observations = observations
        self.widths = sorted({request.outputs, request.outputs - request.numbers}, reverse=True)
        self._training: bool | None = None
        if overrides(module, "custom_loss"):
            raise ConfigError(f"{self.label} has a custom_loss, which lope cannot add to its own")
        if isinstance(module, ModelV2):
            self._refuse_state(module.get_initial_state())
        elif inspect.ismethod(module.forward):
            try:
                inspect.signature(module.forward).bind(None)
            except TypeError:
                raise ConfigError(
                    f"{self.label}.forward must take only the observations, or else {self.label} "
                    "must inherit from lope.models.TorchModelV2"
                ) from None

    def _refuse_state(self, state: object) -> None:
        if state is not None and (not isinstance(state, list | tuple) or len(state) > 0):
            raise ConfigError(
                f"{self.label} has a recurrent state, which lope does not carry between steps: "
                "its forward must return (outputs, [])"
            )

    def __call__(self, features: Tensor, training: bool) -> tuple[Tensor, Tensor]:
        """The policy's outputs, [rows, width], and the values, [rows, 1]."""
        module: Any = self.module
        if training is not self._training:
            module.train(training)
            self._training = training
        flat = self.observations.flat(features)
        observations = self.observations.structured(flat)
        if isinstance(module, ModelV2):
            inputs = _Inputs(obs=observations, obs_flat=flat, is_training=training)
            policy, state = self._pair(module(inputs, [], None), "outputs, state")
            self._refuse_state(state)
            value = module.value_function()
        else:
            policy, value = self._pair(module(observations), "policy outputs, value")
        policy = self._matrix(policy, len(flat), self.widths, "policy outputs")
        self.widths = [policy.shape[1]]
        return policy, self._matrix(value, len(flat), [1], "values")

    def _pair(self, result: Any, parts: str) -> Any:
        if isinstance(result, tuple | list) and len(result) == 2:
            return result
        raise ConfigError(f"{self.label}.forward must return ({parts}), not {_describe(result)}")

    def _matrix(self, result: object, rows: int, widths: list[int], what: str) -> Tensor:
        if isinstance(result, Tensor) and result.is_floating_point():
            for width in widths:
                if result.shape == (rows, width):
                    return result
                # squeeze() takes away the axis of a single row, too.
                if result.ndim < 2 and 1 in (rows, width) and result.numel() == rows * width:
                    return result.reshape(rows, width)
        wanted = [f"[{rows}]" if what == "values" else f"[{rows}, {width}]" for width in widths]
        raise ConfigError(
            f"for {rows} observations, {self.label}'s {what} must be floats of shape "
            f"{', or without log standard deviations '.join(wanted)}, not {_describe(result)}"
        )
