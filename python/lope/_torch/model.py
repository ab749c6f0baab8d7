"""A module as the engine calls it."""

import contextlib
import importlib.util
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from lope._host import Host
from lope._torch.building import Request, build
from lope._torch.calling import Caller, overrides
from lope._torch.graph import Unconvertible
from lope._torch.memory import Pieces
from lope._torch.observations import Observations
from lope._torch.randomness import Randomness, outside_states
from lope._torch.state import State
from lope._torch.tracing import convert
from lope.errors import ConfigError

_MASKED_LOGIT = -1e18  # as in src/formula/distributions.h
_NEXT_FEATURES = 4  # as in src/nn/custom.h
_PROBE_ROWS = 3
_PRODUCTS_PER_THREAD = 4_000_000  # with fewer multiplications, waking a thread costs more
_USES_OF_A_KERNEL = 100  # a guess at the positions that a convolution visits


def _leaves(result: Tensor) -> Iterator[Tensor]:
    """The tensors to which its gradient goes."""
    seen: set[Any] = set()
    waiting: list[Any] = [result.grad_fn]
    while waiting:
        node = waiting.pop()
        if node is not None and node not in seen:
            seen.add(node)
            waiting += [earlier for earlier, _ in node.next_functions]
            if hasattr(node, "variable"):
                yield node.variable


@contextlib.contextmanager
def _settings(threads: int, learns: bool) -> Iterator[None]:
    """PyTorch's, whatever the user's code around lope has set."""
    before = torch.get_num_threads()
    try:
        if threads != before:
            torch.set_num_threads(threads)
        with torch.inference_mode(False), torch.set_grad_enabled(learns):
            yield
    finally:
        if threads != before:
            torch.set_num_threads(before)


class Model:
    def __init__(
        self, host: Host, source: Any, request: Request, device: str | None, threads: int | None
    ) -> None:
        self._observations = Observations(request.observation_space, request.unseen)
        self._randomness = Randomness()
        self._threads = threads
        self._device = torch.device("cpu")
        self._outputs: Tensor | None = None  # between forward and backward
        self._graph: dict[str, Any] | None = None
        with _settings(1, learns=True):
            module = build(source, request, self._observations)
            self._caller = Caller(module, request, self._observations)
            with Randomness().seeded(request.seed):
                obstacle = self._examine(request)
            self._state = State(module)
            place = self._move(device if obstacle else None)
        self._width = self._caller.widths[0] + bool(self._caller.has_value)
        self._floors = np.full(self._width + self._caller.memory.words, -np.inf, np.float32)
        self._floors[: request.options] = _MASKED_LOGIT
        label = self._caller.label
        if not self._state.learned:
            raise ConfigError(f"{label} has no parameter to learn")
        if overrides(module, "metrics"):
            host.say(True, f"{label}.metrics() has no effect: report them from a callback")
        self._products = sum(
            parameter.numel() * (_USES_OF_A_KERNEL if parameter.ndim > 2 else 1)
            for parameter in module.parameters()
        )
        if obstacle is None:
            self._note = f"{label} was converted, and runs in lope's own engine"
        else:
            self._note = f"{label} runs in PyTorch on {place}, because {obstacle}"

    def _examine(self, request: Request) -> str | None:
        """Runs it on made-up observations, leaving no trace. Gives why it has no graph."""
        module = self._caller.module
        features = self._observations.probe(_PROBE_ROWS)
        if any(map(torch.nn.parameter.is_lazy, [*module.parameters(), *module.buffers()])):
            self._caller(features.clone(), False)
        buffers = [
            (part, name, buffer, buffer.detach().clone())
            for part in module.modules()
            for name, buffer in part.named_buffers(recurse=False)
        ]
        generators = outside_states()
        try:
            self._caller(features.clone(), False)
            self._check_gradient(torch.cat(self._caller(features, True)[:2], dim=1))
            self._randomness.covers_outside = generators != outside_states()
            if not request.model_config["convert_custom_model"]:
                return "model.convert_custom_model is false"
            self._graph = convert(self._caller)
        except Unconvertible as obstacle:
            return str(obstacle)
        finally:
            for part, name, buffer, values in buffers:
                buffer.data = values
                setattr(part, name, buffer)
        return None

    def _check_gradient(self, outputs: Tensor) -> None:
        own = {id(parameter) for parameter in self._caller.module.parameters()}
        for leaf in _leaves(outputs):
            if isinstance(leaf, torch.nn.Parameter) and id(leaf) not in own:
                raise ConfigError(
                    f"{self._caller.label} uses a parameter of shape {list(leaf.shape)} that is "
                    "not among its parameters(), so it would be neither learned nor saved: keep "
                    "layers in attributes or an nn.ModuleList, not in a list or a closure"
                )

    def _move(self, wanted: str | None) -> str:
        """To the engine's GPU if PyTorch has it. Says where it is."""
        if wanted is None or wanted == "cpu":
            return "the CPU"
        kind, _, number = wanted.partition(":")
        index = int(number) if kind == "cuda" and number.isdecimal() else None
        if index is None or not torch.cuda.is_available() or index >= torch.cuda.device_count():
            return f"the CPU (PyTorch cannot use {wanted})"
        self._device = torch.device("cuda", index)
        self._caller.module.to(self._device)
        self._state.note_moves()
        self._randomness.generators.append(torch.cuda.default_generators[index])
        return str(self._device)

    def describe(self) -> tuple[list[Any], int, bool | None, int, dict[str, Any] | None, str]:
        """As read_description in models.c takes it. The entries keep their names alive."""
        tensors = [entry.describe() for entry in self._state.entries]
        outputs, words = self._caller.widths[0], self._caller.memory.words
        return tensors, outputs, self._caller.has_value, words, self._graph, self._note

    def _matrix(self, data: bytes, width: int) -> Tensor:
        return torch.tensor(np.frombuffer(data, np.float32).reshape(-1, width), device=self._device)

    def _threads_for(self, rows: int) -> int:
        useful = max(1, rows * self._products // _PRODUCTS_PER_THREAD)
        return min(useful, self._threads or torch.get_num_threads())

    def _recall(self, data: bytes, rows: int, sequence: int, learns: bool) -> Tensor:
        """The outputs and new states, for rows with a state as src/nn/custom.h has them."""
        table = np.frombuffer(data, np.float32).reshape(rows, -1)
        given = self._matrix(data, table.shape[1])
        widths = [self._observations.features, self._caller.memory.words, _NEXT_FEATURES]
        features, stored, _ = torch.split(given, widths, dim=1)
        initial = self._caller.memory.initial.to(self._device)
        pieces = Pieces((table[:, -_NEXT_FEATURES:] != 0).any(axis=1), sequence)
        policy, values, state = self._caller(
            features[pieces.padded], learns, stored[pieces.firsts] + initial, pieces.lengths
        )
        after = state.detach() - initial if sequence == 1 else stored
        return torch.cat([policy[pieces.places], values[pieces.places], after], dim=1)

    def forward(
        self, data: bytes, sequence: int, learns: bool, changed: bool, seed: int | None
    ) -> NDArray[np.float32]:
        words = self._caller.memory.words
        rows = len(data) // (4 * (self._observations.features + (words and words + _NEXT_FEATURES)))
        with _settings(self._threads_for(rows), learns), self._randomness.seeded(seed):
            if changed:
                self._state.load()
            if words:
                outputs = self._recall(data, rows, sequence, learns).float()
            else:
                features = self._matrix(data, self._observations.features)
                outputs = torch.cat(self._caller(features, learns)[:2], dim=1).float()
            self._state.keep_buffers()
            self._outputs = outputs[:, : self._width] if learns else None
        # The engine takes an infinity for a fault, and knows a mask by one logit.
        finite: NDArray[np.float32] = np.maximum(outputs.numpy(force=True), self._floors)
        return finite

    def to_onnx(self, with_value: bool) -> bytes:
        """As write_onnx in src/nn/custom.h gives it."""
        if importlib.util.find_spec("onnx") is None:
            raise ConfigError(
                f"{self._caller.label} runs in PyTorch, whose exporter needs onnx: pip install onnx"
            )
        from lope._torch.exporting import to_onnx

        with _settings(1, learns=False), self._randomness.seeded(0):
            self._state.load()
            return to_onnx(self._caller, with_value)

    def backward(self, data: bytes) -> None:
        outputs, self._outputs = self._outputs, None
        assert outputs is not None
        with _settings(self._threads_for(len(outputs)), learns=True):
            if outputs.requires_grad:
                # Passing the gradient to backward() would import SymPy, which takes a second.
                torch.autograd.backward((outputs * self._matrix(data, outputs.shape[1])).sum())
            self._state.take_gradients()
