"""The PyTorch operations that the engine has, by name, and what each adds to a graph."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from lope._torch.graph import Columns, Unconvertible
from lope._torch.tags import Tags


@dataclass(frozen=True)
class Call:
    """One that has been made."""

    name: str  # with no underscores around it
    function: Callable[..., Any]
    arguments: tuple[Any, ...]
    keywords: dict[str, Any]
    result: Any

    def argument(self, index: int, keyword: str, default: Any = None) -> Any:
        if index < len(self.arguments):
            return self.arguments[index]
        return self.keywords.get(keyword, default)

    @property
    def input(self) -> Any:
        return self.argument(0, "input")


Operation = Callable[[Tags, Call], None]
OPERATIONS: dict[str, Operation] = {}


def operation(names: str) -> Callable[[Operation], Operation]:
    def register(function: Operation) -> Operation:
        OPERATIONS.update(dict.fromkeys(names.split(), function))
        return function

    return register


@operation(
    "shape size dim ndim ndimension numel nelement len dtype device is_cuda is_cpu is_contiguous "
    "is_floating_point is_complex zeros_like ones_like new_zeros new_ones"
)
def _query(tags: Tags, call: Call) -> None:
    """These read no element, so what they give is a constant."""


@operation("bool item tolist numpy array index is_nonzero")
def _read(tags: Tags, call: Call) -> None:
    raise Unconvertible("it reads a tensor's values in Python")


@operation(
    "reshape view flatten unflatten ravel squeeze unsqueeze permute transpose t T swapaxes movedim "
    "getitem narrow select index_select split chunk unbind tensor_split flip cat concat "
    "concatenate stack hstack column_stack expand broadcast_to repeat tile contiguous clone "
    "view_as reshape_as expand_as"
)
def _move(tags: Tags, call: Call) -> None:
    def swap(value: Any) -> Any:
        return [tags.of(part) for part in value] if type(value) in (list, tuple) else tags.of(value)

    arguments = [swap(call.arguments[0]), *call.arguments[1:]] if call.arguments else []
    keywords = {
        key: swap(value) if key in ("input", "tensors") else value
        for key, value in call.keywords.items()
    }
    if not call.name.endswith("_as") and any(map(tags.follows, _tensors_after_first(call))):
        raise Unconvertible(f"it uses {call.name} with indices that are part of its state")
    if call.result is call.input:
        return
    moved = call.function(*arguments, **keywords)
    is_one = isinstance(moved, Tensor)
    for result, own in [(call.result, moved)] if is_one else zip(call.result, moved, strict=True):
        tags.assign(result, own)


def tensors_in(value: Any) -> list[Tensor]:
    if isinstance(value, list | tuple | dict):
        parts = value.values() if isinstance(value, dict) else value
        return [tensor for part in parts for tensor in tensors_in(part)]
    return [value] if isinstance(value, Tensor) else []


def _tensors_after_first(call: Call) -> list[Tensor]:
    keywords = [value for key, value in call.keywords.items() if key not in ("input", "tensors")]
    return tensors_in([call.arguments[1:], keywords])


@operation("float double half long to type type_as cpu")
def _cast(tags: Tags, call: Call) -> None:
    if not isinstance(call.result, Tensor):  # float(x)
        _read(tags, call)
    elif call.result is not call.input:
        tags.write(call.result, tags.of(call.input))


@operation("dropout dropout1d alpha_dropout")
def _dropout(tags: Tags, call: Call) -> None:
    if call.argument(1, "p") != 0 and call.argument(2, "training", call.keywords.get("train")):
        raise Unconvertible("it uses dropout")
    _cast(tags, call)


def module_of(tags: Tags, weight: Tensor, bias: Tensor | None, kind: str, axes: int) -> str:
    """The name of the module that a weight and a bias belong to."""
    name, _, last = tags.parameter_name(weight).rpartition(".")
    if not name or last != "weight" or weight.ndim != axes:
        raise Unconvertible(f"it uses {tags.parameter_name(weight)} outside {kind}")
    if bias is not None and tags.parameter_name(bias) != f"{name}.bias":
        raise Unconvertible(f"{name} shares its weight or its bias")
    return name


@operation("linear")
def _dense(tags: Tags, call: Call) -> None:
    weight, bias = call.argument(1, "weight"), call.argument(2, "bias")
    name = module_of(tags, weight, bias, "an nn.Linear", 2)
    if call.input.numel() != tags.rows * weight.shape[1]:
        raise Unconvertible(f"it uses {name} on other than one vector for each observation")
    fields: dict[str, Any] = {"units": len(weight), "activation": "linear"}
    fields |= {"bias": False} if bias is None else {}
    inputs = [tags.layer(call.input)]
    tags.put(call.result, tags.graph.add("dense", len(weight), inputs, name, **fields))


@operation("layer_norm")
def _layer_norm(tags: Tags, call: Call) -> None:
    weight, bias = call.argument(2, "weight"), call.argument(3, "bias")
    width = torch.Size(call.argument(1, "normalized_shape")).numel()
    if call.input.numel() != tags.rows * width or (weight is None and bias is not None):
        raise Unconvertible("it uses layer_norm on other than one vector for each observation")
    name = None if weight is None else module_of(tags, weight, bias, "a flat nn.LayerNorm", 1)
    fields = {"affine": weight is not None, "bias": bias is not None}
    inputs, epsilon = [tags.layer(call.input)], call.argument(4, "eps", 1e-5)
    columns = tags.graph.add("layer_norm", width, inputs, name, epsilon=epsilon, **fields)
    tags.put(call.result, columns)


def _elementwise(tags: Tags, call: Call, kind: str, sides: list[Columns], **fields: Any) -> None:
    graph = tags.graph
    shape = next(filter(None, map(graph.image_shape, sides)), None)
    if shape:
        inputs = [graph.image(side, shape)["name"] for side in sides]
        tags.put(call.result, graph.add_image(kind, shape, inputs, **fields))
    else:
        inputs = [graph.gather(side) for side in sides]
        tags.put(call.result, graph.add(kind, len(sides[0]), inputs, **fields))


@operation("tanh relu gelu")
def _activation(tags: Tags, call: Call) -> None:
    if call.keywords.get("approximate", "none") != "none":
        raise Unconvertible("it uses an approximate gelu")
    columns = tags.columns(tags.of(call.input))
    _elementwise(tags, call, "activation", [columns], activation=call.name)


def _only_spreads(tags: Tags, call: Call, neutral: int) -> bool:
    """Follows x + 0 and x * 1, which are common ways to give a parameter a row an observation."""
    sides = call.input, call.argument(1, "other")
    for kept, other in (sides, sides[::-1]):
        constant = torch.as_tensor(other)
        if not tags.follows(other) and not constant.requires_grad and (constant == neutral).all():
            tags.write(call.result, tags.of(kept).clone())
            return True
    return False


@operation("add radd iadd")
def _add(tags: Tags, call: Call) -> None:
    sides = call.input, call.argument(1, "other")
    if call.keywords.get("alpha", 1) != 1 or len(call.arguments) > 2:
        raise Unconvertible("it scales what it adds")
    if _only_spreads(tags, call, 0):
        return
    if not all(map(tags.follows, sides)):
        raise Unconvertible("it adds a constant")
    spread = [tags.columns(tags.of(side).expand(call.result.shape)) for side in sides]
    _elementwise(tags, call, "add", spread)


def _scales_bytes(tags: Tags, call: Call, tensor: Any, factor: Any, power: int) -> bool:
    """Follows image / 255, which the engine does as it reads the bytes."""
    if not tags.follows(tensor) or type(factor) not in (int, float) or factor == 0:
        return False
    graph = tags.graph
    source, places = graph.locate(tags.columns(tags.of(tensor)))
    if source.get("type") != "features":
        return False
    for leaf in graph.leaves:
        if not leaf.has_bytes and ((places >= leaf.first) & (places < leaf.end)).any():
            return False
    scale = source.get("byte_scale", 1) * factor**power
    tags.put(call.result, graph.add("features", len(graph.features), [], byte_scale=scale)[places])
    return True


@operation("mul rmul imul")
def _multiply(tags: Tags, call: Call) -> None:
    other = call.argument(1, "other")
    if not _only_spreads(tags, call, 1) and not _scales_bytes(tags, call, call.input, other, 1):
        raise Unconvertible("it multiplies")


@operation("div truediv itruediv true_divide divide")
def _divide(tags: Tags, call: Call) -> None:
    rounds = call.keywords.get("rounding_mode") is not None
    if rounds or not _scales_bytes(tags, call, call.input, call.argument(1, "other"), -1):
        raise Unconvertible("it divides something other than bytes by a number")
