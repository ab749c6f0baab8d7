"""Which column of the graph, for which observation, each element of a tensor holds.

Beside each tensor that comes from the features or a parameter lies an integer tensor of its shape:
its tags. An operation that only moves elements about is followed by doing the same to the tags,
so any mixture of reshaping, slicing and joining is understood, and so are views changed in place.
"""

import numpy as np
import torch
from torch import Tensor

from lope._torch.graph import Columns, Graph, Leaf, Unconvertible


class Tags:
    """A tag is column * (rows + 1) + row. A parameter's row is `rows`, which stands for any."""

    def __init__(self, features: Tensor, leaves: list[Leaf], state: dict[str, Tensor]) -> None:
        self.rows = len(features)
        self.graph = Graph(leaves)
        self._names = {id(tensor): name for name, tensor in state.items()}
        self._known: dict[int, tuple[Tensor, Tensor]] = {}  # holding the tensor keeps its id unique
        self.carried: list[tuple[Columns, Columns]] = []  # each recurrent state, before and after
        self.put(features, self.graph.features)

    def follows(self, value: object) -> bool:
        """False for a constant that has nothing to do with the features or the module's state."""
        return id(value) in self._known or id(value) in self._names

    def parameter_name(self, tensor: Tensor) -> str:
        name = self._names.get(id(tensor))
        if name is None:
            raise Unconvertible("it computes with a tensor that is not a parameter")
        if not tensor.requires_grad:
            raise Unconvertible(f"it uses {name}, which is not learned")
        if tensor.dtype is not torch.float32:
            raise Unconvertible(f"{name} is not float32")
        return name

    def of(self, tensor: Tensor) -> Tensor:
        if id(tensor) in self._known:
            return self._known[id(tensor)][1]
        name, size = self.parameter_name(tensor), tensor.numel()
        if tensor.shape not in ((size,), (1, size)):
            raise Unconvertible(f"it uses {name} outside a layer, and that is not a vector")
        columns = self.graph.add("constant", size, [], name, size=size, row=tensor.ndim == 2)
        return (torch.from_numpy(columns) * (self.rows + 1) + self.rows).reshape(tensor.shape)

    def _are_choices(self, tensor: Tensor, tags: Tensor) -> bool:
        if tensor.dtype is not torch.int64 or tags.numel() == 0:
            return False
        layer, _ = self.graph.locate(tags.numpy().ravel() // (self.rows + 1))
        return layer.get("type") == "choices"

    def assign(self, tensor: Tensor, tags: Tensor) -> None:
        if tensor.dtype is not torch.float32 and not self._are_choices(tensor, tags):
            raise Unconvertible(f"it computes in {str(tensor.dtype).removeprefix('torch.')}")
        self._known[id(tensor)] = tensor, tags

    def write(self, tensor: Tensor, tags: Tensor) -> None:
        """For a result in memory of its own, or one that was computed in place."""
        if id(tensor) not in self._known:
            self.assign(tensor, torch.empty_like(tensor, dtype=torch.int64).copy_(tags))
        else:
            self.of(tensor).copy_(tags)

    def of_columns(self, columns: Columns) -> Tensor:
        """[rows, columns]"""
        return torch.from_numpy(columns) * (self.rows + 1) + torch.arange(self.rows)[:, None]

    def put(self, tensor: Tensor, columns: Columns) -> None:
        """Each observation's part of `tensor` is these columns."""
        self.write(tensor, self.of_columns(columns).reshape(tensor.shape))

    def columns(self, tags: Tensor) -> Columns:
        """The reverse of `put`."""
        if tags.numel() > 0 and tags.numel() % self.rows == 0:
            table = tags.reshape(self.rows, -1).numpy()
            columns, rows = divmod(table, self.rows + 1)
            is_own = (rows == self.rows) | (rows == np.arange(self.rows)[:, None])
            if is_own.all() and (columns == columns[0]).all():
                first: Columns = columns[0]
                return first
        raise Unconvertible("it computes something other than one row for each observation")

    def layer(self, tensor: Tensor) -> str:
        """The name of a layer whose output is `tensor`."""
        return self.graph.gather(self.columns(self.of(tensor)))
