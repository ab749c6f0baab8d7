"""Small trainings on Python environments."""

import contextlib
import tempfile
from pathlib import Path

from safetensors.numpy import load_file
from sample_envs import SMALL

from lope.algorithms.ppo import PPO


@contextlib.contextmanager
def algorithm(env, env_config=None, **config):
    made = PPO(SMALL | {"env_config": env_config or {}} | config, env)
    try:
        yield made
    finally:
        made.stop()


def tensors_of(made):
    with tempfile.TemporaryDirectory() as folder:
        made.save(folder)
        return load_file(next(Path(folder).rglob("state.safetensors")))


def trained(env, env_config=None, **config):
    """The whole state after two updates, as bytes by name."""
    with algorithm(env, env_config, **config) as made:
        made.train()
        made.train()
        return {name: array.tobytes() for name, array in tensors_of(made).items()}
