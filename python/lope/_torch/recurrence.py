"""Following one step of nn.LSTM, nn.GRU or their cells.

The engine's layers keep their own state. So the module's state, and an LSTM's new cell, are layers
that the graph may not need in the end, and the module must hand each on unchanged.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from lope._torch.graph import Unconvertible
from lope._torch.operations import OPERATIONS, Call
from lope._torch.tags import Tags

_TENSORS = ["weight_ih", "weight_hh", "bias_ih", "bias_hh"]


def parameters_of(layer: dict[str, Any]) -> list[str]:
    return [
        f"{layer['module']}.{name}{layer['suffix']}" for name in _TENSORS[: 2 + 2 * layer["bias"]]
    ]


def _layer(
    tags: Tags, kind: str, source: str, weights: Sequence[Tensor], before: list[Tensor]
) -> list[Tensor]:
    """From the tags of the state before, gives those of the state after."""
    names = [tags.parameter_name(weight) for weight in weights]
    module, _, suffix = names[0].rpartition(f".{_TENSORS[0]}")
    units = weights[1].shape[1]
    fields = {"units": units, "module": module, "suffix": suffix, "bias": len(weights) > 2}
    if names != parameters_of(fields):
        raise Unconvertible(f"it uses {names[0]} outside a plain nn.{kind.upper()} or its cell")
    after = [tags.graph.add(kind, units, [source], names[0], **fields)]
    after += [tags.graph.add("state", units, [], f"{names[0]}.cell") for _ in before[1:]]
    for old, new in zip(before, after, strict=True):
        tags.carried.append((tags.columns(old), new))
    return [tags.of_columns(columns) for columns in after]


def _recur(tags: Tags, call: Call) -> None:
    kind, _, is_cell = call.name.partition("_")
    if call.keywords or not call.input.is_floating_point():
        raise Unconvertible(f"it calls {call.name} itself")
    state = call.arguments[1] if kind == "lstm" else [call.arguments[1]]
    if not all(map(tags.follows, state)):
        raise Unconvertible(f"its {kind.upper()} does not start from the model's state")
    if state[0].ndim != (2 if is_cell else 3) or state[0].shape[-2] != tags.rows:
        raise Unconvertible(f"its {kind.upper()} does not take each observation as a sequence")
    before = [tags.of(part).reshape(-1, *part.shape[-2:]) for part in state]
    if is_cell:
        weights = [weight for weight in call.arguments[2:] if weight is not None]
        outputs, results = [], call.result if kind == "lstm" else [call.result]
    else:
        weights, _, depth, dropout, _, both_ways = call.arguments[2:8]
        if both_ways or (dropout and depth > 1):
            raise Unconvertible(f"its {kind.upper()} is bidirectional, or uses dropout")
        outputs, results = call.result[:1], call.result[1:]
    if call.input.numel() != tags.rows * weights[0].shape[1]:
        raise Unconvertible(f"its {kind.upper()} takes several steps for each observation")
    source, each, layers = tags.layer(call.input), len(weights) // len(before[0]), []
    for index, own in enumerate(zip(*before, strict=True)):
        layers.append(_layer(tags, kind, source, weights[index * each :][:each], list(own)))
        source = tags.graph.gather(tags.columns(layers[-1][0]))
    for result, parts in zip(results, zip(*layers, strict=True), strict=True):
        tags.write(result, torch.stack(parts).reshape(result.shape))
    for output in outputs:
        tags.write(output, layers[-1][0].reshape(output.shape))


OPERATIONS.update(dict.fromkeys(["lstm", "gru", "lstm_cell", "gru_cell"], _recur))


def check_state(tags: Tags, graph: dict[str, Any], before: Tensor, after: Tensor) -> None:
    """Raises Unconvertible unless each recurrent layer will start its next step from this one."""
    if any(layer["type"] == "state" for layer in graph["layers"]):
        raise Unconvertible("it uses its state outside an LSTM or a GRU")
    if not tags.carried:
        return
    old, new = (tags.columns(tags.of(state)).tolist() for state in (before, after))
    becomes = dict(zip(old, new, strict=True))
    for taken, given in tags.carried:
        if [becomes.get(column) for column in taken.tolist()] != given.tolist():
            raise Unconvertible("the state that it returns is not that of its LSTM or GRU")
