"""The hooks that run beside the environments, in whichever process steps them."""

import weakref
from collections.abc import Callable, Mapping
from typing import Any

import gymnasium

from lope._callbacks.episode import Episode
from lope._hooks import IN_RUNNERS, Hooks
from lope._objects import Objects
from lope.env.env_context import EnvContext
from lope.env.multi_agent_env import MultiAgentEnv
from lope.utils.metrics.metrics_logger import Entry, MetricsLogger


class _Copies:
    """A runner's environments, in the guise of a vector environment."""

    def __init__(self) -> None:
        self.envs: list[Any] = []

    @property
    def unwrapped(self) -> "_Copies":
        return self

    @property
    def num_envs(self) -> int:
        return len(self.envs)

    def get_sub_environments(self) -> list[Any]:
        return self.envs


class _Runner:
    """What a hook gets as `env_runner`, or as `worker`."""

    def __init__(
        self, objects: Objects, options: dict[str, Any], worker_index: int, evaluates: bool
    ) -> None:
        self.worker_index = worker_index
        self.in_evaluation = evaluates
        self.env = _Copies()
        self._logged: list[Entry] = []
        self.metrics = MetricsLogger(self._logged.append)
        self._hooks = Hooks(objects, options)
        self.env_config = objects.decode(options["env_config"])
        self._options = options
        self._is_announced = False

    def _context(self, vector_index: int) -> EnvContext:
        runners, copies = self._options["num_env_runners"], self._options["num_envs_per_env_runner"]
        return EnvContext(
            self.env_config, self.worker_index, vector_index, num_workers=runners, num_envs=copies
        )

    def _call(self, name: str, **arguments: Any) -> None:
        self._hooks.call(
            name, env_runner=self, metrics_logger=self.metrics, env=self.env, **arguments
        )

    def _log_episode(self, episode: Episode) -> None:
        window = self._options["metrics_num_episodes_for_smoothing"]
        for name, value in episode.custom_metrics.items():
            for reduce in ("mean", "min", "max"):
                key = ("custom_metrics", f"{name}_{reduce}")
                self.metrics.log_value(key, value, reduce=reduce, window=window)
        for name, values in episode.hist_data.items():
            for value in values:
                self.metrics.log_value(("hist_stats", name), value, reduce="item_series")


class _Observed(gymnasium.Wrapper[Any, Any, Any, Any]):
    def __init__(self, env: Any, runner: _Runner) -> None:
        super().__init__(env)
        self._runner = runner
        self._index = len(runner.env.envs)
        self.new_episode: Callable[[], Episode] = Episode
        self._has_agents = isinstance(env, MultiAgentEnv)
        self._episode = Episode()
        runner.env.envs.append(env)

    def _call(self, name: str, **more: Any) -> None:
        runner = self._runner
        if name in runner._hooks.names:
            older = {"worker": runner, "base_env": runner.env, "policies": None}
            runner._call(
                name, episode=self._episode, env_index=self._index, rl_module=None, **older, **more
            )

    def reset(self, **arguments: Any) -> Any:
        runner = self._runner
        if not runner._is_announced:  # by now it has all its copies
            runner._is_announced = True
            runner._call("on_environment_created", env_context=runner._context(0))
        self._episode = self.new_episode()
        self._call("on_episode_created")
        outcome = self.env.reset(**arguments)
        if self._is_whole(outcome, 2):
            self._episode.add_env_reset(*outcome)
            self._call("on_episode_start")
        return outcome

    def step(self, action: Any) -> Any:
        outcome = self.env.step(action)
        if self._is_whole(outcome, 5):
            self._episode.add_env_step(action, outcome)
            self._call("on_episode_step")
            if self._episode.is_done and not self._has_agents:
                self.end_episode(self._episode.is_terminated)
        return outcome

    def end_episode(self, is_terminated: bool) -> None:
        """With several agents, whoever steps it says when."""
        self._episode.is_terminated = is_terminated
        self._call("on_episode_end", prev_episode_chunks=[])
        self._runner._log_episode(self._episode)

    def _is_whole(self, outcome: object, length: int) -> bool:
        """An outcome of another form is passed on, for lope._envs to report."""
        if not isinstance(outcome, tuple | list) or len(outcome) != length:
            return False
        return not self._has_agents or all(isinstance(part, Mapping) for part in outcome)

    def take_logged(self) -> list[Entry]:
        """All that the runner's hooks have logged since any of its copies was last asked."""
        entries = self._runner._logged.copy()
        self._runner._logged.clear()
        self._runner.metrics.reduce()
        return entries


# The runner that is being filled. Its copies keep it alive, and are made in order.
_filling: weakref.WeakValueDictionary[tuple[int, int, bool], _Runner] = (
    weakref.WeakValueDictionary()
)


def wants_episodes(objects: Objects, options: dict[str, Any]) -> bool:
    return bool(options.get("callbacks") and Hooks(objects, options).names & IN_RUNNERS)


def wrap(
    env: Any,
    objects: Objects,
    options: dict[str, Any],
    worker_index: int,
    vector_index: int,
    evaluates: bool,
) -> Any:
    key = (id(objects), worker_index, evaluates)
    runner = _filling.get(key)
    if runner is None or vector_index == 0:
        runner = _filling[key] = _Runner(objects, options, worker_index, evaluates)
    runner._hooks.call(
        "on_sub_environment_created",
        worker=runner,
        sub_environment=env,
        env_context=runner._context(vector_index),
        env_index=vector_index,
    )
    return _Observed(env, runner)
