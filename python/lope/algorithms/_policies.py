"""RLlib's ways of naming policies, as the library's options take them."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from lope.errors import ConfigError


def _plain_policy(name: str, given: Any) -> Any:
    """From a PolicySpec, or 2021's tuple of the same four members."""
    if not (isinstance(given, tuple) or hasattr(given, "policy_class")):
        return given
    from lope._envs.spaces import to_json
    from lope.policy import PolicySpec

    if isinstance(given, tuple):
        if len(given) != 4:
            raise ConfigError(
                f"the policy {name} is a tuple of {len(given)}, and must be a PolicySpec or "
                "(None, observation_space, action_space, config)"
            )
        given = PolicySpec(*given)
    if given.policy_class is not None:
        raise ConfigError(
            f"the policy {name} has the class {given.policy_class!r}, but lope's policies are all "
            "the algorithm's own: give None, and a custom_model in its config if it needs one"
        )
    policy = {"config": dict(given.config or {})}
    if given.observation_space is not None:
        policy["observation_space"] = to_json(given.observation_space, bounds=False)
    if given.action_space is not None:
        policy["action_space"] = to_json(given.action_space)
    return policy


def plain_names(names: Any) -> Any:
    """A set is sorted, so that its order is the same in every process."""
    if isinstance(names, set | frozenset):
        return sorted(map(str, names))
    is_list = isinstance(names, Iterable) and not isinstance(names, str | Mapping)
    return [str(name) if type(name) is int else name for name in names] if is_list else names


def plain_policies(policies: Any, spell: Callable[[Mapping[str, Any]], dict[str, Any]]) -> Any:
    """`spell` checks a policy's own settings, and gives them under their current names."""
    if not isinstance(policies, Mapping):
        return plain_names(policies)
    plain = {str(name): _plain_policy(name, given) for name, given in policies.items()}
    return {
        name: {**policy, "config": spell(policy["config"])}
        if isinstance(policy, Mapping) and isinstance(policy.get("config"), Mapping)
        else policy
        for name, policy in plain.items()
    }


def names_to_train(given: Any, policies: Any) -> Any:
    """A function is asked once about each policy, with no batch."""
    if not callable(given):
        return plain_names(given)
    if not policies:
        raise ConfigError("policies_to_train is a function, so give the policies with or before it")
    return [name for name in policies if given(name, None)]
