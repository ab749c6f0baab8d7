"""Weights and loaded policies of a custom model, in lope's engine and in PyTorch."""

import numpy as np
import pytest
import torch

from lope import Policy
from lope.algorithms.ppo import PPO, PPOConfig
from lope.errors import ConfigError

OBSERVATIONS = np.random.default_rng(0).normal(size=(40, 4)).astype(np.float32)


class TwoHeads(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.logits, self.value = torch.nn.Linear(4, 2), torch.nn.Linear(4, 1)

    def forward(self, observations):
        return self.logits(observations), self.value(observations)


@pytest.mark.parametrize("converts", [True, False])
def test_a_state_dict_acts_as_its_module_does_and_loads_only_with_consent(converts, tmp_path):
    name = f"{__name__}:TwoHeads"
    model = {"custom_model": name, "convert_custom_model": converts}
    algorithm = PPOConfig().environment("CartPole-v1").training(model=model, device="cpu").build()
    algorithm.get_policy().act(OBSERVATIONS)
    torch.manual_seed(5)
    module = TwoHeads()
    algorithm.set_weights({"default_policy": module.state_dict()})
    expected = module(torch.from_numpy(OBSERVATIONS))[0].argmax(dim=1).numpy()
    assert len(set(expected)) == 2
    saved = algorithm.save(tmp_path)

    # A converted model acts from its stored layers, and so imports nothing.
    for load in [PPO.from_checkpoint] if converts else [PPO.from_checkpoint, Policy.load]:
        with pytest.raises(ConfigError, match="runs its code"):
            load(saved)
    for policy in (
        algorithm.get_policy(),
        Policy.load(saved, trust=not converts),
        Policy.load(saved, custom_model=TwoHeads),
        PPO.from_checkpoint(saved, model={"custom_model": name}).get_policy(),
    ):
        np.testing.assert_array_equal(policy.act(OBSERVATIONS), expected)
