"""Converting a module to a graph, by running it and following what it does."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from lope._torch import encoders  # noqa: F401 (it adds to OPERATIONS)
from lope._torch.calling import Caller
from lope._torch.graph import Unconvertible
from lope._torch.operations import OPERATIONS, Call, tensors_in
from lope._torch.randomness import outside_states
from lope._torch.recurrence import check_state, parameters_of
from lope._torch.state import named_tensors
from lope._torch.tags import Tags

# (rows, training). A module must give one graph for all, and the last repeats to show a counter.
_PROBES = [(1, False), (67, True), (5, False), (5, False)]
_HOOKS = ["_forward_pre_hooks", "_forward_hooks", "_backward_pre_hooks", "_backward_hooks"]


class _Tracer(TorchFunctionMode):
    """Never raises through the module, which might catch it."""

    def __init__(self, tags: Tags) -> None:
        self.tags = tags
        self.obstacle: Unconvertible | None = None

    def __torch_function__(
        self,
        func: Callable[..., Any],
        types: object,
        args: tuple[Any, ...] = (),
        kwargs: dict[str, Any] | None = None,
    ) -> Any:
        keywords = kwargs or {}
        result = func(*args, **keywords)
        if self.obstacle is None and any(map(self.tags.follows, tensors_in([args, keywords]))):
            name = getattr(func, "__name__", "")
            if name == "__get__":  # of a property
                name = getattr(func, "__self__", func).__name__
            try:
                self._follow(Call(name.strip("_"), func, args, keywords, result))
            except Unconvertible as obstacle:
                self.obstacle = obstacle
        return result

    def _follow(self, call: Call) -> None:
        if call.name not in OPERATIONS or "out" in call.keywords:
            raise Unconvertible(f"it uses {call.name}, which lope's engine lacks")
        if not torch.is_grad_enabled():
            raise Unconvertible("it turns gradients off, or has a backward pass of its own")
        OPERATIONS[call.name](self.tags, call)


def _refuse_hooks(module: nn.Module) -> None:
    hooks = [getattr(part, name) for part in module.modules() for name in _HOOKS]
    hooks += [getattr(nn.modules.module, f"_global{name}") for name in _HOOKS]
    for parameter in module.parameters():
        hooks += [parameter._backward_hooks, parameter._post_accumulate_grad_hooks]
    if any(hooks):
        raise Unconvertible("it has hooks")


def _attributes(module: nn.Module) -> dict[str, object]:
    """What a module may count or collect from call to call."""
    found: dict[str, object] = {}
    for prefix, part in module.named_modules():
        for name, value in vars(part).items():
            path = f"{prefix}.{name}".lstrip(".")
            if isinstance(value, int | float | str):
                found[path] = repr(value)
            elif isinstance(value, list | dict | set):
                found[path] = len(value)
            elif isinstance(value, Tensor):
                found[path] = repr(value.detach().sum().item())
    return found


def _trace(caller: Caller, rows: int, training: bool) -> dict[str, Any]:
    features = caller.observations.probe(rows)
    state = dict(caller.module.named_buffers()) | named_tensors(caller.module)
    tracer = _Tracer(Tags(features, caller.observations.leaves, state))
    before = torch.zeros(rows, caller.memory.words)
    if caller.memory.words:
        tracer.tags.put(before, tracer.tags.graph.add("state", caller.memory.words, []))
    try:
        with tracer:
            policy, value, after = caller(features, training, before)
    except Exception as error:  # running it in PyTorch will raise again, if the fault is real
        raise tracer.obstacle or Unconvertible(
            f"a trial run on {rows} rows raised {type(error).__name__}"
        ) from None
    if tracer.obstacle:
        raise tracer.obstacle
    tags = tracer.tags
    outputs = [policy, value] if caller.has_value else [policy]
    if not all(map(tags.follows, outputs)):
        raise Unconvertible("it computes an output where lope cannot follow")
    graph = tags.graph.finish(*(tags.columns(tags.of(output)) for output in outputs))
    check_state(tags, graph, before, after)
    return graph


def _parameters_of(layer: dict[str, Any]) -> list[str]:
    name = layer["name"]
    if layer["type"] in ("lstm", "gru"):
        return parameters_of(layer)
    if layer["type"] == "embedding":
        return [f"{name}.weight"]
    if layer["type"] in ("dense", "conv", "layer_norm") and layer.get("affine", True):
        return [f"{name}.weight", *([f"{name}.bias"] if layer.get("bias", True) else [])]
    return [name] if layer["type"] == "constant" else []


def convert(caller: Caller) -> dict[str, Any]:
    """Raises Unconvertible unless the graph has the module's gradients as well as its outputs."""
    _refuse_hooks(caller.module)
    if caller.memory.initial.any():
        raise Unconvertible("its initial state is not zero")
    generators = outside_states(), torch.get_rng_state().tolist()
    graphs, attributes = [], []
    for rows, training in _PROBES:
        graphs.append(_trace(caller, rows, training))
        attributes.append(_attributes(caller.module))
    if generators != (outside_states(), torch.get_rng_state().tolist()):
        raise Unconvertible("it draws random numbers")
    for name, value in attributes[-1].items():
        if attributes[-2].get(name) != value:
            raise Unconvertible(f"it changes its {name} from call to call")
    if any(graph != graphs[0] for graph in graphs):
        raise Unconvertible("what it computes depends on the batch's size or on training mode")
    used = [name for layer in graphs[0]["layers"] for name in _parameters_of(layer)]
    for name, tensor in named_tensors(caller.module).items():
        if tensor.requires_grad and name not in used:
            raise Unconvertible(f"its outputs do not depend on {name}")
        if used.count(name) > 1:
            raise Unconvertible(f"it uses {name} in more than one layer")
    return graphs[0]
