"""Other paths under which RLlib's and Tune's scripts import things, most of them from 2021.

What behaved differently then is in lope.agents.
"""

import importlib.machinery
import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any

_EPISODE = "_callbacks.episode:Episode"
_RUNNER = "_callbacks.runner:_Runner"
_COPIES = "_callbacks.runner:_Copies"

# By module within lope: the one that it stands for, or where each of its names lies.
_MODULES: dict[str, str | dict[str, str]] = {
    "agents.trainer": "agents",
    "air.checkpoint": "tune.checkpoint",
    "air.config": "air",
    "air.constants": "tune.result",
    "env.base_env": {"BaseEnv": _COPIES},
    "env.multi_agent_episode": {"MultiAgentEpisode": "_callbacks.episode:MultiAgentEpisode"},
    "env.pettingzoo_env": "env.wrappers.pettingzoo_env",
    "env.single_agent_episode": {"SingleAgentEpisode": _EPISODE},
    "evaluation": {"Episode": _EPISODE, "MultiAgentEpisode": _EPISODE, "RolloutWorker": _RUNNER},
    "evaluation.episode": "evaluation",
    "evaluation.episode_v2": {"EpisodeV2": _EPISODE},
    "evaluation.rollout_worker": "evaluation",
    "tune.sample": "tune.search.sample",
    "tune.suggest": "tune.search",
    "tune.suggest.basic_variant": "tune.search.basic_variant",
    "tune.suggest.optuna": "tune.search.optuna",
    "tune.suggest.suggestion": "tune.search",
    "tune.trial": "tune.experiment",
    "tune.tune_config": "tune",
}

# The same for names within modules that exist.
_NAMES: dict[str, dict[str, str]] = {
    "env": {
        "BaseEnv": _COPIES,
        "MultiAgentEnv": "env.multi_agent_env:MultiAgentEnv",
        "ParallelPettingZooEnv": "env.wrappers.pettingzoo_env:ParallelPettingZooEnv",
        "PettingZooEnv": "env.wrappers.pettingzoo_env:PettingZooEnv",
    },
    "tune": {
        "Analysis": "tune.analysis:ExperimentAnalysis",
        "checkpoint_dir": "agents._session:checkpoint_dir",
        "get_trial_dir": "agents._session:get_trial_dir",
        "get_trial_id": "agents._session:get_trial_id",
        "get_trial_name": "agents._session:get_trial_id",
    },
}


def lookup_for(module: str) -> Callable[[str], Any]:
    """The module's __getattr__."""
    key = module.removeprefix("lope.")
    meaning = _NAMES.get(key) or _MODULES[key]

    def lookup(name: str) -> Any:
        if f"{key}.{name}" in _MODULES:
            return importlib.import_module(f"{module}.{name}")
        place = f"{meaning}:{name}" if isinstance(meaning, str) else meaning.get(name)
        if place is None or name.startswith("__"):
            raise AttributeError(f"module {module!r} has no attribute {name!r}")
        home, _, member = place.partition(":")
        return getattr(importlib.import_module(f"lope.{home}"), member)

    return lookup


class _Importer:
    """Python asks it last, about a module that no file holds."""

    def find_spec(self, name: str, *_: object) -> importlib.machinery.ModuleSpec | None:
        if not name.startswith("lope.") or name.removeprefix("lope.") not in _MODULES:
            return None
        return importlib.machinery.ModuleSpec(name, self, is_package=True)  # type: ignore[arg-type]

    def create_module(self, spec: importlib.machinery.ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        vars(module)["__getattr__"] = lookup_for(module.__name__)


def install() -> None:
    sys.meta_path.append(_Importer())
