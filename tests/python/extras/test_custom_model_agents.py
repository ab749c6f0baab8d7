"""Custom PyTorch models with masks, and a model for each policy."""

import sys
from pathlib import Path

import numpy as np
import pytest
import torch

sys.path.append(str(Path(__file__).parents[1] / "package"))

from agent_envs import BY_KIND, Market
from env_training import algorithm
from test_action_masks import Doors

from lope import Policy
from lope.models import load_into


class Heads(torch.nn.Module):
    def __init__(self, num_inputs, num_outputs):
        super().__init__()
        self.logits = torch.nn.Linear(num_inputs, num_outputs)
        self.value = torch.nn.Linear(num_inputs, 1)

    def forward(self, observations):
        return self.logits(observations), self.value(observations)


@pytest.mark.parametrize("converts", [True, False])
def test_one_policy_has_a_model_which_never_sees_the_mask_that_it_keeps_to(converts, tmp_path):
    model = {"custom_model": Heads, "convert_custom_model": converts}
    policies = {"pair": {"config": {"model": model}}, "cy": {}}
    with algorithm(Market, **BY_KIND | {"policies": policies}) as made:
        made.train()
        made.evaluate(2)
        saved = made.save(tmp_path)
    module = load_into(Heads(3, 4), saved, "pair")
    generator = np.random.default_rng(0)
    seen = generator.normal(size=(40, 3)).astype(np.float32)
    masks = generator.permuted(np.tile([1, 1, 0, 0], (40, 1)), axis=1)
    logits = module(torch.from_numpy(seen))[0].detach().numpy()
    chosen = Policy.load(saved, "pair").act(seen, action_mask=masks)
    np.testing.assert_array_equal(chosen, np.where(masks, logits, -np.inf).argmax(axis=1))
    assert Policy.load(saved, "cy").act(seen[0, :2], action_mask=[1, 0, 0]) == 1


@pytest.mark.parametrize("converts", [True, False])
def test_a_model_that_sees_the_mask_and_ignores_it_keeps_to_it(converts):
    class Careless(Heads):
        def forward(self, observations):
            assert set(observations["action_mask"].flatten().tolist()) <= {0, 1}
            return super().forward(observations["observation"])

    model = {"custom_model": lambda: Careless(2, 5), "convert_custom_model": converts}
    with algorithm(Doors, {"place": "observation"}, model=model) as made:
        assert 3 <= made.train()["env_runners"]["episode_len_mean"] <= 6
        assert 3 <= made.evaluate(3)["env_runners"]["episode_len_mean"] <= 6
