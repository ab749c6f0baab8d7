"""Calling either kind of module on rows of features, and checking what it gives."""

import inspect
from typing import Any, NoReturn

import torch
from torch import Tensor, nn

from lope._torch.building import Request
from lope._torch.memory import Memory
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
        self.has_value: bool | None = request.needs_value or None  # None: the first call tells
        if isinstance(module, ModelV2):
            self.has_value = request.needs_value or overrides(module, "value_function")
        self._training: bool | None = None
        if overrides(module, "custom_loss"):
            raise ConfigError(f"{self.label} has a custom_loss, which lope cannot add to its own")
        self.memory = Memory(module)
        if not isinstance(module, ModelV2) and inspect.ismethod(module.forward):
            try:
                inspect.signature(module.forward).bind(*[None] * (2 if self.memory.words else 1))
            except TypeError:
                raise ConfigError(
                    f"{self.label}.forward must take only the observations, and the state if it "
                    f"has get_initial_state(), or else {self.label} must inherit from "
                    "lope.models.TorchModelV2"
                ) from None

    def __call__(
        self, features: Tensor, training: bool, state: Tensor | None = None, lengths: Any = None
    ) -> tuple[Tensor, Tensor, Tensor]:
        """The policy's outputs, [rows, width], the values, [rows, 1 or 0], and the last state.

        The rows are sequences of `lengths`, padded to the longest, and `state` has a row for each.
        By default each is one step from the initial state.
        """
        if training is not self._training:
            self.module.train(training)
            self._training = training
        if state is None:
            state = self.memory.initial.repeat(len(features), 1)
        count = state.shape[0]  # an ONNX trace would take len() for a constant
        parts = self.memory.split(state) if self.memory.words else []
        if isinstance(self.module, ModelV2) or len(features) == count:
            lengths = (
                torch.as_tensor([1] * count if lengths is None else lengths) if parts else None
            )
            policy, value, parts = self._forward(features, parts, lengths)
        else:
            steps = []
            for step in features.reshape(count, -1, features.shape[1]).unbind(1):
                policy, value, parts = self._forward(step, parts, None)
                steps.append((policy, value))
            policy, value = (
                torch.stack(each, 1).flatten(0, 1) for each in zip(*steps, strict=True)
            )
        if parts:
            state = torch.cat([part.reshape(count, -1) for part in parts], dim=1)
        return policy, value, state

    def _forward(
        self, features: Tensor, state: list[Tensor], lengths: Tensor | None
    ) -> tuple[Tensor, Tensor, list[Tensor]]:
        module: Any = self.module
        count = (state[0] if state else features).shape[0]
        flat = self.observations.flat(features)
        observations = self.observations.structured(flat)
        if isinstance(module, ModelV2):
            inputs = _Inputs(obs=observations, obs_flat=flat, is_training=self._training)
            policy, after = self._parts(module(inputs, state, lengths), "outputs, state")
            value = module.value_function() if self.has_value else None
        elif state:
            policy, value, after = self._plain_parts(module(observations, state), ["state"])
        else:
            policy, value = self._plain_parts(module(observations), [])
            after = None
        policy = self._matrix(policy, flat.shape[0], self.widths, "policy outputs")
        self.widths = [policy.shape[1]]
        if self.has_value:
            values = self._matrix(value, flat.shape[0], [1], "values")
        else:
            values = torch.empty(len(flat), 0, device=policy.device)
        return policy, values, self.memory.check(after, count)

    def _plain_parts(self, result: Any, last: list[str]) -> Any:
        """With None for the value, if it gives none."""
        names = ["policy outputs", "value", *last]
        if self.has_value is None:
            self.has_value = isinstance(result, tuple | list) and len(result) >= len(names)
        if self.has_value:
            return self._parts(result, ", ".join(names))
        policy, *rest = self._parts(result, "policy outputs, state") if last else [result]
        return policy, None, *rest

    def _parts(self, result: Any, parts: str) -> Any:
        if isinstance(result, tuple | list) and len(result) == len(parts.split(",")):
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
