"""The base of PyTorch models written for RLlib."""

from typing import TYPE_CHECKING, Any, cast

from gymnasium import Space

from lope.errors import ConfigError
from lope.models.modelv2 import ModelV2
from lope.utils.typing import ModelConfigDict, TensorType

if TYPE_CHECKING:
    from torch import nn


class TorchModelV2(ModelV2):
    """Inherit as `class Model(TorchModelV2, nn.Module)`, and call both constructors."""

    def __init__(
        self,
        obs_space: Space[Any],
        action_space: Space[Any],
        num_outputs: int | None,
        model_config: ModelConfigDict,
        name: str,
    ) -> None:
        if not hasattr(self, "named_parameters"):
            raise ConfigError(
                f"write class {type(self).__name__}(TorchModelV2, nn.Module): it needs both"
            )
        ModelV2.__init__(self, obs_space, action_space, num_outputs, model_config, name, "torch")
        self.tower_stats: dict[str, TensorType] = {}

    def variables(self, as_dict: bool = False) -> list[TensorType] | dict[str, TensorType]:
        named = dict(cast("nn.Module", self).named_parameters())
        return named if as_dict else list(named.values())

    def trainable_variables(
        self, as_dict: bool = False
    ) -> list[TensorType] | dict[str, TensorType]:
        pairs = cast("nn.Module", self).named_parameters()
        named = {name: parameter for name, parameter in pairs if parameter.requires_grad}
        return named if as_dict else list(named.values())
