"""The drivers of test_ray_runners.py: `python ray_runner_scripts.py NAME`.

Each is a user's script, so its classes exist on no other node.
"""

import os
import pickle
import signal
import sys
import threading
import time
import traceback
import types
from pathlib import Path
from typing import ClassVar

import gymnasium
import numpy as np
import pytest
import ray
from gymnasium import spaces

import lope
from lope import tune
from lope.algorithms.appo import APPO
from lope.algorithms.dqn import DQN
from lope.algorithms.impala import IMPALA
from lope.algorithms.ppo import PPO
from lope.callbacks import RLlibCallback
from lope.env import MultiAgentEnv
from lope.errors import ConfigError, DeviceError, EnvError

HERE = Path.cwd()


class Guess(gymnasium.Env):
    """It pays for naming the sign of what it shows. Files in `folder` say where it runs, and what
    it has seen and done. Its runner carries out a file do-RUNNER once."""

    observation_space = spaces.Box(-9, 9, (2,))
    action_space = spaces.Discrete(2)

    def __init__(self, config):
        self.folder, self.runner = Path(config["folder"]), config.worker_index
        self.name, self.diary = f"{self.runner}-{config.vector_index}", []
        self.pause = config.get("pause", 0)
        (self.folder / f"home-{self.runner}").write_text(f"{os.getpid()} {os.getcwd()}")

    def show(self):
        self.seen = self.np_random.normal(size=2).astype(np.float32)
        return self.seen

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.time = 0
        return self.show(), {}

    def step(self, action):
        if self.time == 0 and (task := self.folder / f"do-{self.runner}").exists():
            code = task.read_text()
            task.unlink()
            exec(code, {"self": self, "os": os, "threading": threading})
        if self.pause:
            time.sleep(self.pause)
        self.time += 1
        self.diary.append([*self.seen, action])
        reward = float(action == (self.seen[0] > 0))
        return self.show(), reward, self.time == 4, False, {}

    def close(self):
        (self.folder / f"diary-{self.name}").write_bytes(pickle.dumps(self.diary))


def settings(folder, **more):
    (HERE / folder).mkdir()
    return {
        "env_config": {"folder": str(HERE / folder)} | more.pop("env_config", {}),
        "num_env_runners": 2,
        "num_envs_per_env_runner": 4,
        "rollout_fragment_length": 16,
        "train_batch_size": 128,
        "minibatch_size": 64,
        "min_sample_timesteps_per_iteration": 0,
        "gamma": 0.5,
        "lr": 0.01,
        "model": {"fcnet_hiddens": [8]},
        "device": "cpu",
        "threads": 1,
    } | more


def homes(folder):
    """Each runner's process, and the name of its node."""
    lines = [file.read_text().split(" ", 1) for file in sorted(Path(folder).glob("home-*"))]
    return [(int(process), Path(node).name) for process, node in lines]


def diaries(folder, steps):
    files = sorted(Path(folder).glob("diary-*"))
    return np.array([pickle.loads(file.read_bytes())[:steps] for file in files])


def learn(algorithm):
    """Guessing earns 2."""
    for _ in range(300):
        result = algorithm.train()
        if result["env_runners"]["episode_return_mean"] > 3.5:
            return result
    raise AssertionError(result)


def fill_the_head():
    ray.get(ray.util.placement_group([{"CPU": 2, "node:__internal_head__": 0.01}]).ready())


def assign(task, code):
    """In one step, since its runner may be looking."""
    Path("draft").write_text(code)
    Path("draft").replace(task)


def tell(word):
    """Has the test do something, and waits for it."""
    print(word, flush=True)
    sys.stdin.readline()


class Counting(RLlibCallback):
    def on_episode_end(self, *, episode, env_runner, metrics_logger, **others):
        metrics_logger.log_value(f"steps_of_{env_runner.worker_index}", len(episode), reduce="sum")


def ppo():
    alike = {"callbacks": Counting, "observation_filter": "NoFilter"}
    local = IMPALA(settings("local", train_batch_size=64, lr=1e-30, **alike), Guess)
    lope.init(address="auto")
    fill_the_head()
    tune.register_env("guess", Guess)
    config = settings("remote", **alike)
    with local, PPO(config, "guess") as remote:
        remote.set_weights(local.get_weights())
        first = remote.train()["env_runners"]
        assert (first["steps_of_1"], first["steps_of_2"]) == (64, 64)
        steps = dict.fromkeys(["steps_of_1", "steps_of_2"], 0)
        while min(steps.values()) < 128:  # either runner may supply many batches in a row
            counted = local.train()["env_runners"]
            steps = {key: total + (counted.get(key) or 0) for key, total in steps.items()}
        learn(remote)
        remote.save("saved")
    sampled = diaries("remote", 16)
    assert sampled.shape == (8, 16, 3) and len(np.unique(sampled[:, 0, 0])) == 8
    np.testing.assert_array_equal(sampled, diaries("local", 16))
    assert first["episode_return_mean"] == ((sampled[..., 0] > 0) == sampled[..., 2]).mean() * 4

    with PPO({"num_env_runners": 2}, "CartPole-v1") as built_in:
        built_in.train()
    with pytest.raises(DeviceError, match="each runner asks for 3 cores"):
        PPO(settings("large", num_cpus_per_env_runner=3), Guess)
    (HERE / "replay").mkdir()
    DQN({"num_env_runners": 1, "env_config": {"folder": "replay"}}, Guess).stop()


class Pair(MultiAgentEnv):
    possible_agents: ClassVar = ["left", "right"]
    observation_spaces: ClassVar = dict.fromkeys(possible_agents, Guess.observation_space)
    action_spaces: ClassVar = dict.fromkeys(possible_agents, Guess.action_space)

    def __init__(self, config):
        self.games = {agent: Guess(config) for agent in self.possible_agents}

    def reset(self, *, seed=None, options=None):
        self.agents = list(self.games)
        return {agent: game.reset(seed=seed)[0] for agent, game in self.games.items()}, {}

    def step(self, actions):
        steps = {agent: self.games[agent].step(action) for agent, action in actions.items()}
        seen, rewards, ends = ({agent: steps[agent][i] for agent in steps} for i in range(3))
        rewards = {agent: reward / 2 for agent, reward in rewards.items()}
        return seen, rewards, ends | {"__all__": ends["left"]}, {"__all__": False}, {}


def asynchronous():
    import torch

    class Branching(torch.nn.Module):
        """It cannot be converted, and is too large to travel within a call."""

        def __init__(self, num_inputs, num_outputs):
            super().__init__()
            self.layer = torch.nn.Linear(num_inputs, num_outputs + 1)
            self.register_buffer("ballast", torch.zeros(30000))

        def forward(self, observations):
            outputs = self.layer(observations)
            if outputs.abs().max() > 1e6:
                outputs = outputs * 0
            return outputs[:, :-1], outputs[:, -1]

    lope.init(address="auto")
    fill_the_head()
    lope.models.ModelCatalog.register_custom_model("branching", Branching)
    config = settings("impala", num_env_runners=1, model={"custom_model": "branching"}, lr=0.05)
    with IMPALA(config, Guess) as impala:
        learn(impala)
    agents = {"policies": {"left", "right"}, "policy_mapping_fn": lambda agent, *_, **__: agent}
    with APPO(settings("appo", device="opencl", **agents), Pair) as appo:
        result = learn(appo)
        lope.shutdown()
        with pytest.raises(DeviceError, match="the connection to Ray was shut down"):
            appo.train()
    assert not ray.is_initialized()
    assert result["device"].startswith("opencl") and set(result["learners"]) == {"left", "right"}


def losses():
    lope.init(address="auto")
    config = settings("run", sample_timeout_s=2, num_cpus_per_env_runner=2)
    algorithm = PPO(config, Guess)
    steps = algorithm.train()["num_env_steps_sampled_lifetime"]

    def goes_on():
        nonlocal steps
        steps += 128
        assert algorithm.train()["num_env_steps_sampled_lifetime"] == steps
        return homes("run")

    before = homes("run")
    assert len({node for _, node in before}) == 2
    os.kill(before[0][0], signal.SIGKILL)
    after = goes_on()
    assert after[0][0] != before[0][0] and after[1] == before[1]

    # One hangs. The other's rollout takes longer than the timeout, but none of its steps does.
    assign("run/do-1", "threading.Event().wait()")
    assign(
        "run/do-2", "self.pause = 0.2; threading.Timer(3.2, setattr, (self, 'pause', 0)).start()"
    )
    threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT)).start()
    with pytest.raises(KeyboardInterrupt):
        algorithm.train()
    before, after = after, goes_on()
    assert after[0][0] != before[0][0] and after[1] == before[1]

    tell("kill the node")
    assert {node for _, node in goes_on()} == {"node0"}
    tell("kill the driver")


class Faulty(Guess):
    def step(self, action):
        raise KeyError("no such joint")


def mistakes():
    lope.init(address="auto")
    with IMPALA(settings("dies", num_env_runners=1, max_num_env_runner_restarts=1), Guess) as dies:
        assign("dies/do-1", "os._exit(1)")
        for _ in range(3):
            dies.train()
        assign("dies/do-1", "os._exit(1)")
        with pytest.raises(EnvError, match="died, and has had all its restarts"):
            for _ in range(9):
                dies.train()

    with APPO(settings("raises", num_env_runners=1), Faulty) as raises:
        with pytest.raises(KeyError, match="no such joint") as caught:
            raises.train()
        shown = "".join(traceback.format_exception(caught.value))
        assert "in runner 1" in shown and 'raise KeyError("no such joint")' in shown

    module = sys.modules["only_here"] = types.ModuleType("only_here")
    with pytest.raises(ConfigError, match=r"runner 1: the Ray node .* has no module only_here"):
        PPO(settings("module", num_env_runners=1, env_config={"module": module}), Guess)

    lope._native.VERSION = "0.0.1"
    with pytest.raises(ConfigError, match=f"has lope {lope.__version__}, and this is lope 0.0.1"):
        PPO(settings("version", num_env_runners=1), Guess)


def trials():
    lope.init(address="auto")
    space = settings("run", env=Guess, lr=tune.grid_search([0.01, 0.02]))
    run = tune.RunConfig(storage_path=str(HERE), stop={"training_iteration": 2})
    results = tune.Tuner("APPO", param_space=space, run_config=run).fit()
    assert [result.metrics["training_iteration"] for result in results] == [2, 2]


if __name__ == "__main__":
    globals()[sys.argv[1]]()
