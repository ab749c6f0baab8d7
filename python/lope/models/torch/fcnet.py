"""A perceptron for custom models to build on, with the state_dict keys of RLlib's."""

import itertools
from typing import Any

from gymnasium import spaces
from torch import nn

from lope.errors import ConfigError
from lope.models.torch.misc import AppendBiasLayer, SlimFC, normc_initializer
from lope.models.torch.torch_modelv2 import TorchModelV2
from lope.utils.typing import ModelConfigDict, ModelInputDict, TensorType


def _stack(widths: list[int], activation: Any) -> nn.Sequential:
    pairs = itertools.pairwise(widths)
    return nn.Sequential(*(SlimFC(*pair, normc_initializer(), activation) for pair in pairs))


class FullyConnectedNetwork(TorchModelV2, nn.Module):
    """With no `num_outputs` it gives its last hidden layer, and sets `num_outputs` to its width."""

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
        option = model_config.get
        widths = [spaces.flatdim(obs_space), *option("fcnet_hiddens", [])]
        activation = option("fcnet_activation" if widths[1:] else "post_fcnet_activation")
        widths += option("post_fcnet_hiddens", [])

        outputs = num_outputs or 0
        self.free_log_std = bool(outputs and option("free_log_std"))
        if self.free_log_std:
            if outputs % 2:
                raise ConfigError(f"free_log_std needs an even num_outputs, not {outputs}")
            outputs //= 2
            self._append_free_log_std = AppendBiasLayer(outputs)

        policy_widths = widths
        self._logits: nn.Module = nn.Identity()
        if not outputs:
            self.num_outputs = widths[-1]
        elif option("no_final_linear"):
            policy_widths = [*(widths[:-1] or widths), outputs]
        else:
            self._logits = SlimFC(widths[-1], outputs, normc_initializer(0.01))
        self._hidden_layers = _stack(policy_widths, activation)

        self.vf_share_layers = bool(option("vf_share_layers"))
        value_widths = policy_widths if self.vf_share_layers else widths
        self._value_branch_separate = _stack([] if self.vf_share_layers else widths, activation)
        self._value_branch = SlimFC(value_widths[-1], 1, normc_initializer(0.01))

    def forward(
        self, input_dict: ModelInputDict, state: list[TensorType], seq_lens: TensorType
    ) -> tuple[TensorType, list[TensorType]]:
        flat = input_dict["obs_flat"].float()
        self._last_flat_in = flat.reshape(len(flat), -1)
        self._features = self._hidden_layers(self._last_flat_in)
        outputs = self._logits(self._features)
        return self._append_free_log_std(outputs) if self.free_log_std else outputs, state

    def value_function(self) -> TensorType:
        source = self._features if self.vf_share_layers else self._last_flat_in
        return self._value_branch(self._value_branch_separate(source)).squeeze(1)
