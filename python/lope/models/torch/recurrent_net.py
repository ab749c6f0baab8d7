"""The base of recurrent PyTorch models written for RLlib."""

from lope.errors import ConfigError
from lope.models.torch.torch_modelv2 import TorchModelV2
from lope.policy.rnn_sequencing import add_time_dimension
from lope.utils.typing import ModelInputDict, TensorType


class RecurrentNetwork(TorchModelV2):
    """Subclasses define `get_initial_state`, `forward_rnn` and `value_function`."""

    def forward(
        self, input_dict: ModelInputDict, state: list[TensorType], seq_lens: TensorType
    ) -> tuple[TensorType, list[TensorType]]:
        if seq_lens is None:
            raise ConfigError(f"{type(self).__name__} must define get_initial_state()")
        flat = input_dict["obs_flat"].float()
        outputs, state = self.forward_rnn(
            add_time_dimension(flat, seq_lens=seq_lens), state, seq_lens
        )
        return outputs.reshape(len(flat), -1), state

    def forward_rnn(
        self, inputs: TensorType, state: list[TensorType], seq_lens: TensorType
    ) -> tuple[TensorType, list[TensorType]]:
        """From [batch, time, features], gives ([batch, time, num_outputs], the last state)."""
        raise ConfigError(f"{type(self).__name__} must define forward_rnn(inputs, state, seq_lens)")
