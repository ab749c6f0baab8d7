"""Building the JSON of src/nn/graph.h, from layers whose inputs are lists of columns."""

import bisect
from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Columns = NDArray[np.int64]
Shape = tuple[int, ...]
_MOST_PIECES = 1000
_ACTIVATED = ("dense", "conv", "layer_norm", "add")


@dataclass(frozen=True)
class Leaf:
    """Of the observation, which has the features from `first` to before `end`."""

    first: int
    end: int
    shape: Shape
    options: Shape  # of each element, if they are choices
    has_bytes: bool


def _channels_last(columns: Columns, shape: Shape) -> Columns:
    return columns.reshape(shape).transpose(1, 2, 0).ravel()


def _is_run(columns: Columns) -> bool:
    return bool((np.diff(columns) == 1).all())


class Unconvertible(Exception):
    """Its text follows "because"."""


class Graph:
    """Numbers the output columns of all layers in one sequence. The features come first.

    An image's columns are numbered in PyTorch's order: [channels, height, width].
    """

    def __init__(self, leaves: list[Leaf]) -> None:
        self.leaves = leaves
        self._images: dict[int, Shape] = {}  # by the layer's index
        self._layers: list[dict[str, Any]] = []
        self._indices: dict[str, int] = {}
        self._starts = [0]  # each layer's first column, and then the total
        self.features = self.add("features", leaves[-1].end, [])

    def add(
        self, kind: str, width: int, inputs: list[str], name: str | None = None, **fields: Any
    ) -> Columns:
        """The columns of a new layer, or of an equal one. One with parameters needs its name."""
        index = self._index(width, name, {"type": kind, "inputs": inputs, **fields})
        return np.arange(self._starts[index], self._starts[index + 1])

    def add_image(
        self, kind: str, shape: Shape, inputs: list[str], name: str | None = None, **fields: Any
    ) -> Columns:
        columns = self.add(kind, int(np.prod(shape)), inputs, name, **fields)
        self._images[self._index_of(columns[0])] = shape
        return columns

    def _index_of(self, column: int) -> int:
        return bisect.bisect_right(self._starts, column) - 1

    def locate(self, columns: Columns) -> tuple[dict[str, Any], Columns]:
        """The one layer that has them all, and their places in it. The layer is {} if none has."""
        index = self._index_of(columns.min())
        is_one = columns.max() < self._starts[index + 1]
        return self._layers[index] if is_one else {}, columns - self._starts[index]

    def image_shape(self, columns: Columns) -> Shape | None:
        """None unless they are the whole of an image, in order."""
        shape = self._images.get(self._index_of(columns[0]))
        is_whole = shape and len(columns) == np.prod(shape) and columns[0] in self._starts
        return shape if is_whole and _is_run(columns) else None

    def image(self, columns: Columns, shape: Shape) -> dict[str, Any]:
        """A layer whose output is these columns as an image."""
        if self.image_shape(columns) != shape:
            last = _channels_last(columns, shape)
            is_last = _is_run(last) and (shape[0] > 1 or not self._reading(columns, list(shape)))
            order = "last" if is_last else "first"
            stored, sizes = (last, [*shape[1:], shape[0]]) if is_last else (columns, list(shape))
            layer = self._reading(stored, sizes) or {
                "type": "unflatten",
                "inputs": [self.gather(stored)],
                "shape": sizes,
            }
            index = self._index(len(stored), None, layer | {"channels": order})
            self._images[index] = shape
            return self._layers[index]
        return self.locate(columns)[0]

    def _reading(self, columns: Columns, sizes: list[int]) -> dict[str, Any] | None:
        """The layer that reads these columns straight from the observation, if they are a leaf."""
        source, places = self.locate(columns)
        if source.get("type") != "features" or not _is_run(places):
            return None
        for number, leaf in enumerate(self.leaves):
            fits = not leaf.options and sizes in (list(leaf.shape), [1, *leaf.shape])
            if fits and places[0] == leaf.first:
                scale = source.get("byte_scale", 1)
                return {"type": "image", "inputs": [], "leaf": number, "byte_scale": scale}
        return None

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
        columns = self._flattened(columns)
        breaks = np.flatnonzero((np.diff(columns) != 1) | np.isin(columns[1:], self._starts))
        if len(breaks) >= _MOST_PIECES:
            raise Unconvertible("it puts values in an order that lope's engine lacks")
        names = []
        for run in np.split(columns, breaks + 1):
            index = self._index_of(run[0])
            layer, first = self._layers[index], int(run[0]) - self._starts[index]
            name, width = layer["name"], self._starts[index + 1] - self._starts[index]
            if layer["type"] == "features":
                name, first, width = self._narrowed(layer, first, len(run))
            if len(run) < width:
                part = {"first": first, "size": len(run)}
                name = self._name(len(run), {"type": "slice", "inputs": [name], **part})
            names.append(name)
        return names

    def _flattened(self, columns: Columns) -> Columns:
        """With those of an image replaced by a vector's, whose order is theirs if it can be."""
        columns = columns.copy()
        for index, shape in self._images.items():
            own = np.arange(self._starts[index], self._starts[index + 1])
            is_own = (columns >= own[0]) & (columns <= own[-1])
            if not is_own.any():
                continue
            is_last = np.array_equal(columns[is_own], _channels_last(own, shape))
            inputs = [self._layers[index]["name"]]
            flat = self.add("flatten", len(own), inputs, channels="last" if is_last else "first")
            columns[is_own] = flat if is_last else flat[columns[is_own] - own[0]]
        return columns

    def _narrowed(self, features: dict[str, Any], first: int, size: int) -> tuple[str, int, int]:
        """The name of a layer of only the leaves that are needed, `first` in it, and its width."""
        numbers = [
            number
            for number, leaf in enumerate(self.leaves)
            if leaf.end > first and leaf.first < first + size
        ]
        start, end = self.leaves[numbers[0]].first, self.leaves[numbers[-1]].end
        layer = {key: value for key, value in features.items() if key != "name"}
        layer |= {"leaves": numbers} if len(numbers) < len(self.leaves) else {}
        return self._name(end - start, layer), first - start, end - start

    def gather(self, columns: Columns) -> str:
        """A layer whose output is these columns."""
        names = self._pieces(columns)
        if len(names) == 1:
            return names[0]
        return self._name(len(columns), {"type": "concat", "inputs": names})

    def finish(self, policy: Columns, value: Columns | None = None) -> dict[str, Any]:
        """Leaves out what the outputs do not need, and fuses activations into other layers."""
        pieces = self._pieces(policy)
        values = [] if value is None else [self.gather(value)]
        uses = Counter(pieces + values)
        for layer in reversed(self._layers):
            uses.update(layer["inputs"] if uses[layer["name"]] else [])
        kept: dict[str, dict[str, Any]] = {}
        fused: dict[str, str] = {}
        for layer in self._layers:
            if not uses[layer["name"]] and layer["type"] != "features":
                continue
            if "obstacle" in layer:  # it stands for something that only a later layer can take
                raise Unconvertible(layer["obstacle"])
            inputs = layer["inputs"]
            source = kept.get(inputs[0], {}) if layer["type"] == "activation" else {}
            if source.get("type") in _ACTIVATED and uses[inputs[0]] == 1:
                source["activation"] = layer["activation"]
                fused[layer["name"]] = inputs[0]
            else:
                kept[layer["name"]] = layer | {"inputs": [fused.get(n, n) for n in inputs]}
        graph = {"layers": list(kept.values()), "policy": [fused.get(n, n) for n in pieces]}
        return graph | ({"value": fused.get(values[0], values[0])} if values else {})
