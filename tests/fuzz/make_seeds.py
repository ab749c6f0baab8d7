"""Writes seeds/checkpoint, seeds/logs and seeds/protocol afresh, from tiny real runs.

Usage: PYTHONPATH=$PWD/build/python .venv/bin/python tests/fuzz/make_seeds.py
"""

import contextlib
import json
import os
import struct
import subprocess
import sys
import tempfile
from pathlib import Path

import gymnasium
import numpy as np
from gymnasium import spaces

SEEDS = Path(__file__).resolve().parent / "seeds"
TINY = {
    "threads": 1,
    "num_env_runners": 0,
    "num_envs_per_env_runner": 2,
    "train_batch_size": 8,
    "min_sample_timesteps_per_iteration": 8,
    "metrics_num_episodes_for_smoothing": 2,
    "model": {"fcnet_hiddens": [2]},
}
PPO = TINY | {"minibatch_size": 8, "num_epochs": 1}
REPLAY = TINY | {
    "train_batch_size": 4,
    "num_steps_sampled_before_learning_starts": 4,
    "training_intensity": 1,
    "replay_buffer_config": {"capacity": 20},
    "horizon": 5,
}
MEMORY = {"fcnet_hiddens": [], "lstm_cell_size": 2, "max_seq_len": 2}
LAYERS = {
    "encoders": {
        "camera": [{"conv": 2, "stride": 2}, {"residual": [{"conv": 1}]}, {"max_pool": 2}],
        "item": [{"embedding": 2}],
    },
    "trunk": [2, "layer_norm", {"gru": 2}],
}
RUNS = {
    "ppo": ("PPO", "CartPole-v1", PPO | {"horizon": 3}),
    "ppo-lstm": ("PPO", "Pendulum-v1", PPO | {"model": MEMORY | {"use_lstm": True}}),
    "ppo-central": (
        "PPO",
        "MultiAgentCartPole",
        PPO | {"policies": ["agent_0", "agent_1"], "centralized_critic": True},
    ),
    "ppo-self-play": (
        "PPO",
        "ConnectFour",
        PPO | {"self_play": {"pool_size": 1, "interval": 1}, "model": {"layers": ["flatten", 1]}},
    ),
    "appo": ("APPO", "Acrobot-v1", TINY | {"num_env_runners": 1, "rollout_fragment_length": 4}),
    "dqn": (
        "DQN",
        "MountainCar-v0",
        REPLAY
        | {
            "n_step": 2,
            "replay_buffer_config": {"capacity": 20, "type": "PrioritizedEpisodeReplayBuffer"},
            "model": {"fcnet_hiddens": [2], "num_framestacks": 2},
        },
    ),
    "dqn-agents": ("DQN", "MultiAgentCartPole", REPLAY | {"model": MEMORY | {"use_gru": True}}),
    "sac": ("SAC", "Pendulum-v1", REPLAY),
    "td3": ("TD3", "MountainCarContinuous-v0", REPLAY),
    "nested": ("PPO", "make_seeds:Nested", PPO | {"model": {"layers": LAYERS, "max_seq_len": 2}}),
    "converted": (
        "PPO",
        "CartPole-v1",
        PPO | {"model": {"custom_model": "make_seeds:convertible"}},
    ),
}
PROGRAM = """\
echo starting; echo 'lope: can_save'
for loss in 0.5 NaN -1e-3; do
    echo "lope: {\\"loss\\": $loss, "'"a": {"b": [1, "=x,é"]}, "c'$loss'": true}'
    while read -r request <"$LOPE_REQUESTS" && [ "$request" = save ]; do echo 'lope: saved'; done
done
"""


class Nested(gymnasium.Env):
    """Has every kind of leaf."""

    observation_space = spaces.Dict(
        camera=spaces.Box(0, 255, (4, 4, 1), np.uint8),
        item=spaces.Discrete(3, start=-1),
        rest=spaces.Tuple([spaces.MultiDiscrete([2, 3]), spaces.Box(-1, 1, (2,))]),
    )
    action_space = spaces.Tuple([spaces.MultiBinary(2), spaces.Box(-2, 2, (1,))])

    def __init__(self, config=None):
        self.observation_space.seed(0)

    def reset(self, *, seed=None, options=None):
        return self.observation_space.sample(), {}

    def step(self, action):
        return self.observation_space.sample(), 1.0, True, False, {}


def convertible():
    from torch import nn

    class Model(nn.Module):
        def __init__(self):
            super().__init__()
            self.body = nn.Sequential(nn.Linear(4, 4), nn.LayerNorm(4), nn.GELU())
            self.policy, self.value = nn.Linear(2, 2), nn.Linear(4, 1)

        def forward(self, observations):
            hidden = self.body(observations) + observations
            return self.policy(hidden[:, :2]), self.value(hidden)

    return Model()


def write(target, name, contents):
    (SEEDS / target).mkdir(parents=True, exist_ok=True)
    (SEEDS / target / name).write_bytes(contents)


def write_checkpoint(name, folder):
    files = [folder / "state.safetensors", *sorted(folder.glob("replay_*"))]
    write("checkpoint", name, b"".join(file.read_bytes() for file in files))


def write_logs(name, trial):
    (events,) = trial.glob("events.*")
    write("logs", name, (trial / "result.json").read_bytes() + b"\0" + events.read_bytes())


def train(name, experiment):
    Path("experiment.json").write_text(json.dumps(experiment))
    command = [sys.executable, "-m", "lope", "train", "experiment.json", "--out", name]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return Path(name, "t0000")


def frame(kind, number, text):
    """A message of tune/link.h."""
    return struct.pack("iiN", kind, number, len(text)) + text + b"\0"


def write_protocol():
    program = {"command": ["sh", "-c", f"({PROGRAM}) | tee printed"], "metric": "loss"}
    trial = train("program", program | {"checkpoint": {"frequency": 2}})
    write_logs("program", trial)
    write("protocol", "program-that-saves", Path("printed").read_bytes())
    rows = (trial / "result.json").read_bytes().splitlines()
    write("protocol", "program", b"".join(b"lope: " + row + b"\n" for row in rows))
    report, saved, warning, finished = 1, 2, 3, 4
    messages = [(warning, 0, b"careful"), (report, 1, rows[0]), (saved, 1, b"checkpoint_000001")]
    messages += [(report, 0, rows[1]), (finished, 0, rows[2])]
    write("protocol", "worker", b"".join(frame(*message) for message in messages))
    parts = [json.loads(Path("ppo/experiment.json").read_text()), {"env": "sweep.yaml:2: env"}]
    fields = ["sweep/t0000", "donors/t0001", "0", "restored", "plugin.so", json.dumps(parts), ""]
    write("protocol", "job", "\0".join(fields).encode())


def main():
    for name, (run, env, config) in RUNS.items():
        stop = {"training_iteration": 4}
        trial = train(name, {"run": run, "env": env, "config": config, "stop": stop})
        write_checkpoint(name, max(trial.glob("checkpoint_*")))
        if name in ("ppo", "dqn-agents"):
            write_logs(name, trial)
    write_protocol()


if __name__ == "__main__":
    os.environ["PYTHONPATH"] = os.pathsep.join([os.getenv("PYTHONPATH", ""), str(SEEDS.parent)])
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        main()
