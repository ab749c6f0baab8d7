"""For recurrent models written for RLlib."""

from lope.utils.typing import TensorType


def add_time_dimension(
    padded_inputs: TensorType,
    *,
    seq_lens: TensorType,
    framework: str = "torch",
    time_major: bool = False,
) -> TensorType:
    """From [sequences x time, ...] to [sequences, time, ...], or with time first."""
    shaped = padded_inputs.reshape(len(seq_lens), -1, *padded_inputs.shape[1:])
    return shaped.swapaxes(0, 1) if time_major else shaped
