"""One step of a module as ONNX nodes, for lope to put between its own: see src/nn/custom.h."""

import contextlib
import io
import warnings
from collections.abc import Callable, Iterator
from typing import Any, NoReturn

import numpy as np
import onnx
import torch
from onnx import helper
from onnx.reference import ReferenceEvaluator
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from lope._torch.calling import Caller
from lope.errors import ConfigError

_OPSET = 17
_ROWS = (5, 1)  # of the batches that a trace is tried on
_TOLERANCE = 1e-4  # of a row's largest output, or of 1
_MASKED = -1e18
# These give Python a tensor's values.
_READERS = {"item", "tolist", "numpy", "equal", "allclose", "is_nonzero"}
_READERS |= {f"__{name}__" for name in ("bool", "int", "float", "index", "array", "contains")}


class _Step(nn.Module):
    def __init__(self, caller: Caller, with_value: bool) -> None:
        super().__init__()
        self.module, self._caller, self._with_value = caller.module, caller, with_value

    def forward(self, rows: Tensor) -> Tensor:
        caller, count = self._caller, self._caller.observations.features
        initial = caller.memory.initial
        lengths = torch.ones_like(rows[:, 0], dtype=torch.int64)
        policy, value, state = caller(rows[:, :count], False, rows[:, count:] + initial, lengths)
        parts = [policy, value] if self._with_value else [policy]
        parts += [state - initial] if caller.memory.words else []
        return torch.cat([part.float() for part in parts], dim=1)


def _tensors_in(value: object) -> Iterator[Tensor]:
    if isinstance(value, Tensor):
        yield value
    elif isinstance(value, list | tuple | dict):
        for member in value.values() if isinstance(value, dict) else value:
            yield from _tensors_in(member)


class _Watch(TorchFunctionMode):
    """Notes whether Python reads anything that follows from `rows`, as a trace would not."""

    def __init__(self, rows: Tensor) -> None:
        super().__init__()
        self._varying = {self._key(rows): rows}  # kept alive, so that no address is used again
        self.reader: str | None = None

    @staticmethod
    def _key(tensor: Tensor) -> int:
        """The same for its views."""
        is_dense = tensor.layout is torch.strided and tensor.numel() > 0
        return tensor.untyped_storage().data_ptr() if is_dense else id(tensor)

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        result = func(*args, **(kwargs or {}))
        name = getattr(func, "__name__", "")
        given = _tensors_in([args, kwargs])
        if not name.endswith("_like") and any(self._key(each) in self._varying for each in given):
            changed = _tensors_in(args[0] if name == "__setitem__" else result)
            self._varying |= {self._key(each): each for each in changed}
            self.reader = name if name in _READERS else self.reader
        return result


def _trace(step: _Step, rows: Tensor, is_batched: bool) -> onnx.ModelProto:
    file = io.BytesIO()
    axes = {name: {0: "rows"} for name in ("input", "output")}
    # The newer exporter needs another package, and a newer opset.
    torch.onnx.export(
        step,
        (rows,),
        file,  # type: ignore[arg-type]
        input_names=["input"],
        output_names=["output"],
        opset_version=_OPSET,
        dynamic_axes=axes if is_batched else None,
        **({"dynamo": False} if torch.__version__ >= "2.5" else {}),  # type: ignore[arg-type]
    )
    return onnx.load_model_from_string(file.getvalue())


def _row_by_row(model: onnx.ModelProto) -> onnx.ModelProto:
    """A loop over the batch, around the trace of one row."""
    body = onnx.compose.add_prefix_graph(model.graph, "row/")
    axis = helper.make_tensor("axis", onnx.TensorProto.INT64, [1], [1])
    nodes = [
        helper.make_node("Unsqueeze", ["input", "axis"], ["rows"]),
        helper.make_node("Scan", ["rows"], ["results"], body=body, num_scan_inputs=1),
        helper.make_node("Squeeze", ["results", "axis"], ["output"]),
    ]
    ends = [
        [helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, ["rows", None])]
        for name in ("input", "output")
    ]
    graph = helper.make_graph(nodes, "module", ends[0], ends[1], [axis])
    return helper.make_model(graph, opset_imports=model.opset_import, ir_version=model.ir_version)


def _check(model: onnx.ModelProto, step: _Step, probes: list[Tensor]) -> None:
    if model.functions or any(opset.domain for opset in model.opset_import):
        raise ValueError("it uses operators that ONNX lacks")
    onnx.checker.check_model(model, full_check=True)
    evaluator = ReferenceEvaluator(model)
    for rows in probes:
        # Alone, since no observation's action may depend on the others in its batch.
        expected = torch.cat([step(row[None].clone()) for row in rows]).numpy().clip(_MASKED)
        outputs: Any = evaluator.run(None, {"input": rows.numpy()})
        found = outputs[0].clip(_MASKED)
        sizes = np.where(expected > _MASKED, abs(expected), 0).max(axis=1, keepdims=True).clip(1)
        if found.shape != expected.shape or not (abs(found - expected) <= _TOLERANCE * sizes).all():
            raise ValueError("its trace gives other outputs than it does")


def _rename(graph: onnx.GraphProto) -> None:
    """Within its nodes' own graphs too."""
    for named in (*graph.initializer, *graph.input, *graph.output, *graph.value_info, *graph.node):
        named.name = named.name and f"module/{named.name}"
    for node in graph.node:
        for names in (node.input, node.output):
            names[:] = [name and f"module/{name}" for name in names]
        for attribute in node.attribute:
            if attribute.HasField("g"):
                _rename(attribute.g)


def _probe(caller: Caller, count: int) -> Tensor:
    state = np.random.default_rng(count).uniform(-0.5, 0.5, (count, caller.memory.words))
    return torch.cat([caller.observations.probe(count), torch.tensor(state).float()], dim=1)


def _refuse(caller: Caller, reason: str, cause: Exception | None = None) -> NoReturn:
    raise ConfigError(f"{caller.label} cannot be exported: {reason}") from cause


def to_onnx(caller: Caller, with_value: bool) -> bytes:
    step = _Step(caller, with_value).eval()
    probes = [_probe(caller, count) for count in _ROWS]
    rows = probes[0].clone()
    with _Watch(rows) as watch:
        first = step(rows)
    if watch.reader:
        _refuse(
            caller,
            f"it takes a tensor that depends on the observation into Python ({watch.reader}), and "
            "a trace would keep only one outcome: use torch.where in place of if",
        )
    if not torch.equal(first, step(probes[0].clone())):
        _refuse(caller, "in evaluation mode, it gives different outputs for one observation")
    with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
        model = None
        with contextlib.suppress(Exception):  # such as len(x), which a trace takes for a constant
            _check(traced := _trace(step, _probe(caller, 3), is_batched=True), step, probes)
            model = traced
        try:
            if model is None:
                model = _row_by_row(_trace(step, _probe(caller, 1), is_batched=False))
                _check(model, step, probes)
        except Exception as error:
            _refuse(caller, str(error).strip().partition("\n")[0] or repr(error), error)
    _rename(model.graph)
    part = onnx.GraphProto(node=model.graph.node, initializer=model.graph.initializer)
    serialised: bytes = part.SerializeToString()
    return serialised
