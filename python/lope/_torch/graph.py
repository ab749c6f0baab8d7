"""Building the JSON of src/nn/graph.h, from layers whose inputs are lists of columns."""

import bisect
from collections import Counter
from typing import Any

import numpy as np
from numpy.typing import NDArray

Columns = NDArray[np.int64]


class Unconvertible(Exception):
    """Its text follows "because"."""


class Graph:
    """Numbers the output columns of all layers in one sequence. The features come first."""

    def __init__(self, features: int) -> None:
        self._layers: list[dict[str, Any]] = []
        self._indices: dict[str, int] = {}
        self._starts = [0]  # each layer's first column, and then the total
        self.features = self.add("features", features, [])

    def add(
        self, kind: str, width: int, inputs: list[str], name: str | None = None, **fields: Any
    ) -> Columns:
        """The columns of a new layer, or of an equal one. One with parameters needs its name."""
        index = self._index(width, name, {"type": kind, "inputs": inputs, **fields})
        return np.arange(self._starts[index], self._starts[index + 1])

    def _index(self, width: int, name: str | None, layer: dict[str, Any]) -> int:
        index = self._indices.setdefault(name or repr(layer), len(self._layers))
        named = {"name": name or f".{layer['type']}{index}"} | layer  # no key starts with a dot
        if index == len(self._layers):
            self._layers.append(named)
            self._starts.append(self._starts[-1] + width)
        elif self._layers[index] != named:
            raise Unconvertible(f"it uses {name} on more than one input")
        return index

    def _name(self, width: int, layer: dict[str, Any]) -> str:
        return str(self._layers[self._index(width, None, layer)]["name"])

    def _pieces(self, columns: Columns) -> list[str]:
        """Layers whose outputs, one after another, are these columns."""
        breaks = (np.diff(columns) != 1) | np.isin(columns[1:], self._starts)
        names = []
        for run in np.split(columns, np.flatnonzero(breaks) + 1):
            index = bisect.bisect_right(self._starts, run[0]) - 1
            name, start = self._layers[index]["name"], self._starts[index]
            if len(run) < self._starts[index + 1] - start:
                part = {"first": int(run[0]) - start, "size": len(run)}
                name = self._name(len(run), {"type": "slice", "inputs": [name], **part})
            names.append(name)
        return names

    def gather(self, columns: Columns) -> str:
        """A layer whose output is these columns."""
        names = self._pieces(columns)
        if len(names) == 1:
            return names[0]
        return self._name(len(columns), {"type": "concat", "inputs": names})

    def finish(self, policy: Columns, value: Columns) -> dict[str, Any]:
        """Leaves out what the outputs do not need, and fuses activations into dense layers."""
        outputs = [*self._pieces(policy), self.gather(value)]
        uses = Counter(outputs)
        for layer in reversed(self._layers):
            uses.update(layer["inputs"] if uses[layer["name"]] else [])
        kept: dict[str, dict[str, Any]] = {}
        fused: dict[str, str] = {}
        for layer in self._layers:
            if not uses[layer["name"]] and layer["type"] != "features":
                continue
            inputs = layer["inputs"]
            source = kept.get(inputs[0], {}) if layer["type"] == "activation" else {}
            if source.get("type") == "dense" and uses[inputs[0]] == 1:
                source["activation"] = layer["activation"]
                fused[layer["name"]] = inputs[0]
            else:
                kept[layer["name"]] = layer | {"inputs": [fused.get(n, n) for n in inputs]}
        outputs = [fused.get(name, name) for name in outputs]
        return {"layers": list(kept.values()), "policy": outputs[:-1], "value": outputs[-1]}
