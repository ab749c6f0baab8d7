"""What python/native/envs.c calls. Gymnasium is imported only once an environment needs it."""

import contextlib
import os
from typing import TYPE_CHECKING, Any

from lope import _cluster
from lope._host import Host, Say
from lope._objects import is_name
from lope.errors import ConfigError

if TYPE_CHECKING:
    from lope._envs.batch import Batch
    from lope._ray.fleet import Fleet


def wants_episodes(host: Host, options: dict[str, Any]) -> bool:
    if not options.get("callbacks"):
        return False
    from lope import _callbacks

    return _callbacks.wants_episodes(host.objects, options)


def claims(host: Host, env: str, options: dict[str, Any]) -> bool:
    if env in host.objects.envs or not wants_episodes(host, options):
        return env in host.objects.envs
    import gymnasium

    if env not in gymnasium.registry:
        raise ConfigError(
            f"the callbacks have environment or episode hooks, which need a Python environment, "
            f"and {env} is only built in"
        )
    return True


def check(host: Host, env: str) -> None:
    if not is_name(env):
        from lope._envs.names import resolve

        resolve(env, host.objects)


def map_agents(host: Host, function: str, agents: list[dict[str, Any]]) -> list[str]:
    from lope._envs.roster import choose_once

    return choose_once(function, host.objects, [agent["name"] for agent in agents])


def open_fleet(
    host: Host, say: Say, options: dict[str, Any], training: dict[str, Any], why_not: str | None
) -> "Fleet | None":
    """None if the runners are to stay on this machine."""
    if not (_cluster.is_on_ray() or _cluster.TRIALS_CLUSTER in os.environ):
        return None
    if why_not:
        say(False, f"{training['run']}'s runners do not go to Ray: {why_not}")
        return None
    _cluster.join_trials_cluster()
    from lope._envs.recipe import Recipe
    from lope._ray.fleet import Fleet

    recipe = Recipe(training["env"], host.objects, options, False, wants_episodes(host, options))
    return Fleet(host, say, recipe, training)


def open_batch(
    host: Host, env: str, options: dict[str, Any], copies: int, evaluates: bool, share: int
) -> "Batch":
    from lope._envs.atari import Game
    from lope._envs.batch import LocalBatch, SoleBatch
    from lope._envs.recipe import Recipe

    recipe = host.recipe or Recipe(
        env, host.objects, options, evaluates, wants_episodes(host, options)
    )
    if isinstance(recipe.creator, Game) and not evaluates and share <= 1:
        host.say(False, recipe.creator.describe(options["env_config"]))
    batch: Batch
    if host.recipe:
        batch = SoleBatch(host, recipe, share)
    elif evaluates or not options["num_env_runners"]:
        batch = LocalBatch(host, recipe, share)
    elif share > 1:  # the first share has launched it
        batch = [each for each in host.batches if each.share == share][-1]
    else:
        from lope._envs.pool import RunnerBatch

        batch = RunnerBatch(host, recipe, share)
    return _started(batch, copies)


def open_filmed(host: Host, env: str, options: dict[str, Any], copies: int, *_: object) -> "Batch":
    from lope._envs.film import FilmedBatch

    return _started(FilmedBatch(host, env, options), copies)


def _started(batch: "Batch", copies: int) -> "Batch":
    try:
        batch.start(copies)
    except BaseException:
        with contextlib.suppress(Exception):
            batch.close()
        raise
    return batch
