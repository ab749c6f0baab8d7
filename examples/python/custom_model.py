"""PPO on CartPole with a PyTorch model of two branches, as it is written for RLlib.

python examples/python/custom_model.py [--gpus 1] [--storage-path DIR]
"""

import argparse

from torch import nn

import lope
from lope import tune
from lope.algorithms.ppo import PPOConfig
from lope.models import ModelCatalog
from lope.models.torch.torch_modelv2 import TorchModelV2
from lope.utils.annotations import override


def branch(inputs, width, outputs):
    return nn.Sequential(
        nn.Linear(inputs, width),
        nn.ReLU(),
        nn.Linear(width, width),
        nn.ReLU(),
        nn.Linear(width, outputs),
    )


class TwoBranches(TorchModelV2, nn.Module):
    def __init__(self, obs_space, action_space, num_outputs, model_config, name, width):
        TorchModelV2.__init__(self, obs_space, action_space, num_outputs, model_config, name)
        nn.Module.__init__(self)
        self.actor = branch(obs_space.shape[0], width, num_outputs)
        self.critic = branch(obs_space.shape[0], width, 1)

    @override(TorchModelV2)
    def forward(self, input_dict, state, seq_lens):
        self._observations = input_dict["obs"].float()
        return self.actor(self._observations), state

    @override(TorchModelV2)
    def value_function(self):
        return self.critic(self._observations).squeeze(1)


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--gpus", type=int, default=0)
parser.add_argument("--storage-path", default="lope_results")
arguments = parser.parse_args()

lope.init()
ModelCatalog.register_custom_model("two_branches", TwoBranches)

config = (
    PPOConfig()
    .api_stack(enable_rl_module_and_learner=False, enable_env_runner_and_connector_v2=False)
    .environment("CartPole-v1")
    .framework("torch")
    .env_runners(num_env_runners=8)
    .learners(num_learners=1, num_gpus_per_learner=arguments.gpus)
    .training(model={"custom_model": "two_branches", "custom_model_config": {"width": 64}})
    .debugging(seed=1)
)

results = tune.Tuner(
    "PPO",
    param_space=config,
    run_config=tune.RunConfig(
        storage_path=arguments.storage_path,
        stop={"training_iteration": 100, "env_runners/episode_return_mean": 50},
        checkpoint_config=tune.CheckpointConfig(checkpoint_frequency=1, checkpoint_at_end=True),
    ),
).fit()

best = results.get_best_result("env_runners/episode_return_mean", "max")
print("return:", best.metrics["env_runners"]["episode_return_mean"])
print("checkpoint:", best.checkpoint.path)
lope.shutdown()
