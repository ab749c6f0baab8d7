"""A convolutional network for custom models to build on, with the state_dict keys of RLlib's."""

from typing import Any

from gymnasium import spaces
from torch import nn

from lope.errors import ConfigError
from lope.models.torch.misc import SlimConv2d, SlimFC, normc_initializer, same_padding
from lope.models.torch.torch_modelv2 import TorchModelV2
from lope.utils.typing import ModelConfigDict, ModelInputDict, TensorType

_FILTERS: dict[tuple[int, ...], list[Any]] = {
    (84, 84): [[16, 8, 4], [32, 4, 2], [256, 11, 1]],
    (42, 42): [[16, 4, 2], [32, 4, 2], [256, 11, 1]],
}


def _stack(shape: tuple[int, ...], filters: list[Any], activation: Any) -> list[nn.Module]:
    """All but the last are padded, and the last must cover what is left."""
    size, channels, layers = (shape[0], shape[1]), shape[2], list[nn.Module]()
    for width, kernel, stride in filters[:-1]:
        padding, size = same_padding(size, kernel, stride)
        layers.append(SlimConv2d(channels, width, kernel, stride, padding, "default", activation))
        channels = width
    width, kernel, stride = filters[-1]
    if size != ((kernel, kernel) if isinstance(kernel, int) else tuple(kernel)):
        raise ConfigError(f"VisionNetwork's last conv_filters kernel must be {list(size)}")
    return [*layers, SlimConv2d(channels, width, kernel, stride, None, "default", activation)]


class VisionNetwork(TorchModelV2, nn.Module):
    """For images with their channels last. With no `num_outputs` it gives its last filters."""

    def __init__(
        self,
        obs_space: spaces.Space[Any],
        action_space: spaces.Space[Any],
        num_outputs: int | None,
        model_config: ModelConfigDict,
        name: str,
    ) -> None:
        TorchModelV2.__init__(self, obs_space, action_space, num_outputs, model_config, name)
        nn.Module.__init__(self)
        option, shape = model_config.get, obs_space.shape or ()
        filters = option("conv_filters") or _FILTERS.get(shape[:2])
        if len(shape) != 3 or not filters:
            raise ConfigError(f"VisionNetwork needs an image and its conv_filters, not {shape}")
        if option("post_fcnet_hiddens") or option("no_final_linear"):
            raise ConfigError("VisionNetwork has neither post_fcnet_hiddens nor no_final_linear")
        activation, width = option("conv_activation"), filters[-1][0]
        self._convs = nn.Sequential(*_stack(shape, filters, activation))
        self._logits: nn.Module = nn.Identity()
        if num_outputs:
            self._logits = SlimConv2d(width, num_outputs, 1, 1, (0, 0, 0, 0), activation_fn=None)
        else:
            self.num_outputs = width
        self.vf_share_layers = bool(option("vf_share_layers"))
        if self.vf_share_layers:
            self._value_branch = SlimFC(width, 1, normc_initializer(0.01))
        else:
            head = SlimConv2d(width, 1, 1, 1, None, activation_fn=None)
            self._value_branch_separate = nn.Sequential(*_stack(shape, filters, activation), head)

    def forward(
        self, input_dict: ModelInputDict, state: list[TensorType], seq_lens: TensorType
    ) -> tuple[TensorType, list[TensorType]]:
        self._image = input_dict["obs"].float().permute(0, 3, 1, 2)
        self._features = self._convs(self._image)
        return self._logits(self._features).flatten(1), state

    def value_function(self) -> TensorType:
        if self.vf_share_layers:
            return self._value_branch(self._features.flatten(1)).squeeze(1)
        return self._value_branch_separate(self._image).flatten()
