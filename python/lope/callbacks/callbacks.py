"""The base class of callbacks."""

from typing import Any


class RLlibCallback:
    """Override any of these. Each is given, by keyword, those arguments that it declares.

    The algorithm has one instance, and so has each runner: they share no state.
    """

    def on_algorithm_init(self, *args: Any, **kwargs: Any) -> None:
        """algorithm, metrics_logger"""

    def on_checkpoint_loaded(self, *args: Any, **kwargs: Any) -> None:
        """algorithm"""

    def on_train_result(self, *args: Any, **kwargs: Any) -> None:
        """algorithm, metrics_logger, result. What is added to `result` is logged with it."""

    def on_evaluate_start(self, *args: Any, **kwargs: Any) -> None:
        """algorithm, metrics_logger"""

    def on_evaluate_end(self, *args: Any, **kwargs: Any) -> None:
        """algorithm, metrics_logger, evaluation_metrics"""

    def on_environment_created(self, *args: Any, **kwargs: Any) -> None:
        """env_runner, metrics_logger, env, env_context. Once for all of a runner's copies."""

    def on_sub_environment_created(self, *args: Any, **kwargs: Any) -> None:
        """worker, sub_environment, env_context, env_index"""

    def on_episode_created(self, *args: Any, **kwargs: Any) -> None:
        """episode, env_runner, metrics_logger, env, env_index. Before the reset."""

    def on_episode_start(self, *args: Any, **kwargs: Any) -> None:
        """The same, after the reset."""

    def on_episode_step(self, *args: Any, **kwargs: Any) -> None:
        """The same, after each step."""

    def on_episode_end(self, *args: Any, **kwargs: Any) -> None:
        """The same, after the last step."""
