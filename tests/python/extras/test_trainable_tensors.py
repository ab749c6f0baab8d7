"""PyTorch's values in a trainable's reports and checkpoints."""

import torch

from lope import tune
from lope._tuning import reports


class Learner(tune.Trainable):
    def setup(self, config):
        self.model = torch.nn.Sequential(torch.nn.Linear(2, 2), torch.nn.BatchNorm1d(2))
        self.adam = torch.optim.Adam(self.model.parameters(), lr=0.1)

    def step(self):
        self.adam.zero_grad()
        loss = (self.model(torch.eye(2)) - 3).square().mean()
        loss.backward()
        self.adam.step()
        return {"loss": loss}

    def save_checkpoint(self, folder):
        half = torch.ones(2, 3, dtype=torch.bfloat16).t()
        return {"model": self.model.state_dict(), "adam": self.adam.state_dict(), "half": half}

    def load_checkpoint(self, state):
        self.model.load_state_dict(state["model"])
        self.adam.load_state_dict(state["adam"])
        self.half = state["half"]


def test_state_dicts_come_back_exactly(tmp_path):
    first, second = Learner(), Learner()
    first.train()
    second.restore(first.save(tmp_path))
    torch.testing.assert_close(second.half, torch.ones(3, 2, dtype=torch.bfloat16))
    for _ in range(2):
        loss = first.train()["loss"]
        assert reports.as_json(second.train())["loss"] == loss.item()
