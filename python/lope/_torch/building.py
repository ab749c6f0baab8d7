"""Making a module of the run's own from what `model.custom_model` names."""

import copy
import inspect
import itertools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from gymnasium import spaces
from torch import Tensor, nn

from lope._torch.observations import Observations
from lope._torch.randomness import Randomness
from lope.errors import ConfigError
from lope.models import MODEL_DEFAULTS, ModelV2


@dataclass(frozen=True)
class Request:
    model_config: dict[str, Any]
    observation_space: spaces.Space[Any]
    action_space: spaces.Space[Any]
    outputs: int  # with the log standard deviations
    options: int  # of all the action's choices
    numbers: int  # of the action, if they have log standard deviations
    needs_value: bool
    seed: int
    unseen: int = 0  # features that follow the observation's


def _fresh(settings: Any) -> Any:
    """A copy of the dicts and lists, which constructors often change, but not of other objects."""
    if type(settings) is dict:
        return {key: _fresh(value) for key, value in settings.items()}
    return [_fresh(item) for item in settings] if type(settings) is list else settings


def _call_by_name(make: Callable[..., Any], offered: dict[str, Any], own: dict[str, Any]) -> Any:
    """Passes what the signature names of `offered`, and all of the user's `own` arguments."""
    label = getattr(make, "__name__", type(make).__name__)
    has_no_constructor = isinstance(make, type) and make.__init__ is nn.Module.__init__  # type: ignore[misc]
    parameters = [] if has_no_constructor else list(inspect.signature(make).parameters.values())
    named = {p.name: p for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)}
    arguments = {key: value for key, value in offered.items() if key in named}
    for key, value in own.items():
        if key in named or any(p.kind is p.VAR_KEYWORD for p in parameters):
            arguments[key] = value
        elif "model_config" not in named:
            raise ConfigError(f"model.custom_model_config has {key!r}, which {label} does not take")
    for name, parameter in named.items():
        if name not in arguments and parameter.default is parameter.empty:
            raise ConfigError(
                f"{label} needs the argument {name!r}: put it in model.custom_model_config, "
                f"or call it one of {', '.join(offered)}"
            )
    return make(**arguments)


def _construct(source: Any, request: Request, observations: Observations) -> Any:
    if isinstance(source, nn.Module) or not callable(source):
        return source
    config = _fresh(MODEL_DEFAULTS | request.model_config)
    own = config["custom_model_config"]
    standard = {
        "obs_space": observations.rllib_space(),
        "action_space": request.action_space,
        "num_outputs": request.outputs,
        "model_config": config,
        "name": "default_model",
    }
    if not (isinstance(source, type) and issubclass(source, ModelV2)):
        space = request.observation_space
        extra = {"observation_space": space, "num_inputs": spaces.flatdim(space)}
        return _call_by_name(source, extra | standard, own)
    make: Callable[..., Any] = source
    try:
        return make(*standard.values(), **own)
    except TypeError as error:
        if not any(f"argument {key!r}" in str(error) for key in own):
            raise
    # It reads the rest from model_config["custom_model_config"].
    named = list(inspect.signature(make).parameters)[len(standard) :]
    return make(*standard.values(), **{key: own[key] for key in own if key in named})


def _memory(module: nn.Module) -> set[int]:
    """What a run would change: the modules themselves, and their tensors' storage."""
    tensors = itertools.chain(module.parameters(), module.buffers())
    held = {tensor.data_ptr() for tensor in tensors if not nn.parameter.is_lazy(tensor)}
    return (held - {0}) | {id(part) for part in module.modules()}


def _copy(module: nn.Module) -> nn.Module:
    # Results that it kept from an earlier call cannot be copied with their history.
    kept = {
        id(value): value.detach().clone()
        for part in module.modules()
        for value in vars(part).values()
        if isinstance(value, Tensor) and not value.is_leaf
    }
    return copy.deepcopy(module, kept)


def build(source: Any, request: Request, observations: Observations) -> nn.Module:
    """Makes two, and copies one if they have anything in common: that belongs to the user."""
    made = []
    for _ in range(2):
        with Randomness().seeded(request.seed):
            made.append(_construct(source, request, observations))
    module, other = made
    if not isinstance(module, nn.Module):
        raise ConfigError(
            f"model.custom_model must give a torch.nn.Module, not a {type(module).__name__}"
        )
    return (_copy(module) if _memory(module) & _memory(other) else module).cpu()
