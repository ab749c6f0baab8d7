"""PyTorch modules as DQN's Q-network, and as the actor of SAC and TD3."""

import gymnasium
import numpy as np
import pytest
import torch
from safetensors.torch import load_file
from torch import nn
from torch_models import Mixed, assert_same, wired

from lope import Policy, algorithms
from lope.errors import ConfigError
from lope.models import TorchModelV2, load_into

ENVS = {"DQN": "CartPole-v1", "SAC": "Pendulum-v1", "TD3": "Pendulum-v1"}
NO_DUELING = "gives no state value, so its outputs are Q-values and dueling is off"


def build(run, model, convert=True, env=None, **settings):
    config = {
        "rollout_fragment_length": 16,
        "train_batch_size": 16,
        "training_intensity": 2,
        "num_steps_sampled_before_learning_starts": 0,
        "min_sample_timesteps_per_iteration": 48,
        "replay_buffer_config": {"capacity": 1000},
        "exploration_config": {"random_timesteps": 16},
        "target_network_update_freq": 0,
        "tau": 0.05,
        "adam_epsilon": 0.01,
        "lr": 0.03,
        "seed": 3,
        "device": "cpu",
        "model": {"fcnet_hiddens": [8], "convert_custom_model": convert} | model,
    }
    return getattr(algorithms, run)(config | settings, env or ENVS[run])


def networks(algorithm, folder):
    """Every network after an iteration, the targets too."""
    with algorithm:
        algorithm.train()
        algorithm.save_to_path(folder)
    owners = ("model", "target", "critic", "critic_target")
    tensors = load_file(folder / "state.safetensors")
    return {name: tensor for name, tensor in tensors.items() if name.split("/")[1] in owners}


def sequential(num_inputs, num_outputs):
    return nn.Sequential(nn.Linear(num_inputs, 6), nn.Tanh(), nn.Linear(6, num_outputs))


def means(num_inputs):
    return sequential(num_inputs, 1)


class Remembering(nn.Module):
    def __init__(self, num_inputs, num_outputs):
        super().__init__()
        self.cell, self.head = nn.GRUCell(num_inputs, 4), nn.Linear(4, num_outputs)

    def get_initial_state(self):
        return [torch.zeros(4)]

    def forward(self, observations, state):
        hidden = self.cell(observations, state[0])
        return self.head(hidden), [hidden]


class Valueless(TorchModelV2, nn.Module):
    def __init__(self, obs_space, action_space, num_outputs, model_config, name):
        TorchModelV2.__init__(self, obs_space, action_space, num_outputs, model_config, name)
        nn.Module.__init__(self)
        self.body = sequential(obs_space.shape[0], num_outputs)

    def forward(self, input_dict, state, seq_lens):
        return self.body(input_dict["obs_flat"]), state


MODELS = {
    "outputs": {"custom_model": sequential},
    "means": {"custom_model": means},
    "outputs and a value": wired(),
    "recurrent": {"custom_model": Remembering, "max_seq_len": 4},
    "TorchModelV2": {"custom_model": Valueless},
}


@pytest.mark.parametrize(
    ("run", "model"),
    [(run, model) for run in ENVS for model in MODELS if model != "means" or run == "SAC"],
)
def test_a_module_learns_the_same_converted_or_not(run, model, tmp_path, capfd):
    converted = networks(build(run, MODELS[model]), tmp_path / "converted")
    said = capfd.readouterr().err
    assert "was converted" in said
    assert said.count(NO_DUELING) == (run == "DQN" and model != "outputs and a value")
    assert_same(networks(build(run, MODELS[model], False), tmp_path / "not"), converted, 2e-5)
    assert "runs in PyTorch" in capfd.readouterr().err
    for name in [name for name in converted if "/target/" in name and name.endswith("bias")]:
        gap = converted[name] - converted[name.replace("/target/", "/model/")]
        assert "value" in name or gap.abs().max() > 0.01, "the target must be unlike the model"


def test_a_q_network_without_a_value_learns_as_with_dueling_off(tmp_path, capfd):
    plain = networks(build("DQN", MODELS["outputs"], dueling=False), tmp_path / "plain")
    assert NO_DUELING not in capfd.readouterr().err
    assert_same(networks(build("DQN", MODELS["outputs"], dueling=True), tmp_path / "duel"), plain)


@pytest.mark.parametrize("convert", [True, False])
def test_the_loaded_actor_acts_as_the_policy_does(convert, tmp_path):
    networks(build("TD3", MODELS["outputs"], convert), tmp_path)
    policy = Policy.load(tmp_path, **{} if convert else {"custom_model": sequential})
    observations = torch.randn(9, 3, generator=torch.Generator().manual_seed(0))
    expected = 2 * load_into(sequential(3, 1), tmp_path)(observations).tanh().detach()
    np.testing.assert_allclose(policy.act(observations.numpy()), expected, atol=1e-5)


def test_ppo_still_needs_a_value():
    with pytest.raises(ConfigError, match=r"must return \(policy outputs, value\)"):
        algorithms.PPO({"model": MODELS["outputs"]}, "CartPole-v1")


class Masking(nn.Module):
    def __init__(self, num_outputs):
        super().__init__()
        self.head = nn.Linear(4, num_outputs + 1)

    def forward(self, observations):
        outputs = self.head(observations["place"].flatten(1))
        return outputs[:, :-1].masked_fill(observations["mask"] == 0, -torch.inf), outputs[:, -1]


@pytest.mark.parametrize("run", ["DQN", "SAC"])
def test_a_modules_own_mask_holds_in_exploration_and_in_learning(run):
    taken = set()

    def noting():
        return gymnasium.wrappers.TransformAction(Mixed(), lambda a: taken.add(int(a)) or a, None)

    with build(run, {"custom_model": Masking}, env=noting) as algorithm:
        learned = algorithm.train()["learners"]["default_policy"]
    assert taken == {0, 2}
    assert abs(learned["qf_mean"]) < 10
    assert run == "DQN" or 0 < learned["entropy"] <= np.log(2)
