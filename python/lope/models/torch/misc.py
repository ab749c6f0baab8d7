"""Small layers, with the arguments and the state_dict keys of RLlib's."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from lope.models.utils import get_activation_fn

_Pair = int | tuple[int, int]


def normc_initializer(std: float = 1.0) -> Callable[[Tensor], None]:
    """Gives each unit's weights a random direction and the length `std`."""

    def initialise(weight: Tensor) -> None:
        with torch.no_grad():
            directions = torch.randn_like(weight)
            weight.copy_(directions * (std / directions.norm(dim=1, keepdim=True)))

    return initialise


def same_padding(
    in_size: tuple[int, int], filter_size: _Pair, stride_size: _Pair
) -> tuple[tuple[int, int, int, int], tuple[int, int]]:
    """The (left, right, top, bottom) padding with which only the stride shrinks an image, and the
    (height, width) that results."""

    def along(axis: int) -> tuple[int, int, int]:
        kernel, stride = (
            pair[axis] if isinstance(pair, Sequence) else pair
            for pair in (filter_size, stride_size)
        )
        size = math.ceil(in_size[axis] / stride)
        missing = (size - 1) * stride + kernel - in_size[axis]
        return missing // 2, missing - missing // 2, size

    (top, bottom, height), (left, right, width) = along(0), along(1)
    return (left, right, top, bottom), (height, width)


class _Slim(nn.Module):
    def __init__(self, layers: list[nn.Module], activation: Any) -> None:
        super().__init__()
        make_activation = get_activation_fn(activation)
        self._model = nn.Sequential(*layers, *([make_activation()] if make_activation else []))

    def forward(self, x: Tensor) -> Any:
        return self._model(x)


class SlimFC(_Slim):
    """A Linear layer and its activation. Without an initializer it is Xavier-uniform."""

    def __init__(
        self,
        in_size: int,
        out_size: int,
        initializer: Any = None,
        activation_fn: Any = None,
        use_bias: bool = True,
        bias_init: float = 0.0,
    ) -> None:
        linear = nn.Linear(in_size, out_size, bias=use_bias)
        (initializer or nn.init.xavier_uniform_)(linear.weight)
        if use_bias:
            nn.init.constant_(linear.bias, bias_init)
        super().__init__([linear], activation_fn)


class SlimConv2d(_Slim):
    """Zero padding, a Conv2d layer and its activation: by default Xavier-uniform and ReLU."""

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel: _Pair,
        stride: _Pair,
        padding: Any,
        initializer: Any = "default",
        activation_fn: Any = "default",
        bias_init: float = 0,
    ) -> None:
        convolution = nn.Conv2d(in_channels, out_channels, kernel, stride)
        if initializer:
            initialise = nn.init.xavier_uniform_ if initializer == "default" else initializer
            initialise(convolution.weight)
        assert convolution.bias is not None
        nn.init.constant_(convolution.bias, bias_init)
        super().__init__(
            [nn.ZeroPad2d(padding), convolution] if padding else [convolution],
            "relu" if activation_fn == "default" else activation_fn,
        )


class AppendBiasLayer(nn.Module):
    """Puts learned log standard deviations after each row."""

    def __init__(self, num_bias_vars: int) -> None:
        super().__init__()
        self.log_std = nn.Parameter(torch.zeros(num_bias_vars))

    def forward(self, x: Tensor) -> Tensor:
        return torch.cat([x, self.log_std.expand(len(x), -1)], dim=1)
