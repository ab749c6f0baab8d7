"""The cells of the support table that need PyTorch."""

import sys
from pathlib import Path

import pytest
from torch import nn

sys.path.append(str(Path(__file__).parents[1] / "package"))

from support_table import RUNS, TORCH_ROWS, try_cell


class Model(nn.Module):
    def __init__(self, num_inputs, num_outputs):
        super().__init__()
        self.body = nn.Sequential(nn.Linear(num_inputs, 6), nn.Tanh())
        self.policy, self.value = nn.Linear(6, num_outputs), nn.Linear(6, 1)

    def forward(self, observations):
        hidden = self.body(observations)
        return self.policy(hidden), self.value(hidden)


@pytest.mark.parametrize("run", RUNS)
@pytest.mark.parametrize("row", TORCH_ROWS)
def test_a_pytorch_model(row, run, tmp_path, capfd):
    model = {"custom_model": Model, "convert_custom_model": TORCH_ROWS[row]}
    try_cell(row, run, tmp_path, model=model)
    assert ("was converted" in capfd.readouterr().err) == TORCH_ROWS[row]
