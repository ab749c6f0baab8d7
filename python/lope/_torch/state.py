"""A module's parameters and buffers, and the form in which the engine and checkpoints hold them."""

import torch
from torch import Tensor, nn

from lope._checkpoints import Arrays
from lope.errors import ConfigError

# By lope_dtype.
_DTYPES = [torch.float32, torch.float64, torch.uint8, torch.uint32, torch.int64]
_MAX_RANK = 8
_OWN_LOG_STD = "log_std"  # the engine's, for a model that gives only means


def _real(tensor: Tensor) -> Tensor:
    return torch.view_as_real(tensor.detach()) if tensor.is_complex() else tensor.detach()


def _stored_dtype(tensor: Tensor) -> torch.dtype:
    """One that holds every value, but that the optimiser works in float32."""
    dtype = _real(tensor).dtype
    if tensor.requires_grad:
        return torch.float32
    if dtype in _DTYPES:
        return dtype
    if dtype is torch.bool:
        return torch.uint8
    return torch.float32 if dtype.is_floating_point else torch.int64


def named_tensors(module: nn.Module) -> dict[str, Tensor]:
    """The state_dict, with a tensor that has several keys only under the first."""
    found: dict[int, tuple[str, Tensor]] = {}
    for name, tensor in module.state_dict(keep_vars=True).items():
        found.setdefault(id(tensor), (name, tensor))
    return dict(found.values())


class Entry:
    """One tensor. The engine reads and writes `values`, which on the CPU are often its own."""

    def __init__(self, name: str, owner: nn.Module, attribute: str) -> None:
        self.name, self._owner, self._attribute = name, owner, attribute
        live = self.live
        self.is_learned = isinstance(live, nn.Parameter) and live.requires_grad
        dtype = _stored_dtype(live if self.is_learned else live.detach())
        self.values = torch.empty(_real(live).shape, dtype=dtype, device="cpu").copy_(_real(live))
        self.gradient = torch.zeros_like(self.values) if self.is_learned else None
        if live.dtype is dtype:
            live.data = self.values

    @property
    def live(self) -> Tensor:
        """Looked up each time, since a module may replace its buffers."""
        tensor: Tensor = getattr(self._owner, self._attribute)
        return tensor

    def is_apart(self) -> bool:
        return self.live.data_ptr() != self.values.data_ptr()

    def load(self) -> None:
        _real(self.live).copy_(self.values)

    def keep(self) -> None:
        live = _real(self.live)
        if live.shape != self.values.shape:
            raise ConfigError(
                f"the model's buffer {self.name} went from shape {list(self.values.shape)} to "
                f"{list(live.shape)}: keep its shape, or register it with persistent=False"
            )
        self.values.copy_(live)

    def describe(self) -> tuple[str, int, tuple[int, ...], int, int]:
        """As read_tensor in models.c takes it."""
        dtype, shape = _DTYPES.index(self.values.dtype), tuple(self.values.shape)
        gradient = 0 if self.gradient is None else self.gradient.data_ptr()
        return self.name, dtype, shape, self.values.data_ptr(), gradient


class State:
    def __init__(self, module: nn.Module) -> None:
        places = {
            id(tensor): (part, attribute)
            for part in module.modules()
            for members in (part.named_parameters, part.named_buffers)
            for attribute, tensor in members(recurse=False)
        }
        self.entries = []
        for name, tensor in named_tensors(module).items():
            if id(tensor) not in places or tensor.is_sparse or _real(tensor).ndim > _MAX_RANK:
                raise ConfigError(
                    f"{name} in the model's state_dict cannot be stored: a checkpoint holds only "
                    f"dense parameters and buffers, of up to {_MAX_RANK} axes"
                )
            if tensor.numel() > 0:
                self.entries.append(Entry(name, *places[id(tensor)]))
        self._unlearned = [entry for entry in self.entries if not entry.is_learned]
        self.note_moves()

    def note_moves(self) -> None:
        """To be called once the module is on its device."""
        self.learned = [(e.live, e.gradient) for e in self.entries if e.gradient is not None]
        self._copied = [e for e in self.entries if not e.is_learned or e.is_apart()]

    def load(self) -> None:
        """From the engine into the module."""
        for entry in self._copied:
            if entry.is_apart():
                entry.load()

    def keep_buffers(self) -> None:
        for entry in self._unlearned:
            if entry.is_apart():
                entry.keep()

    def take_gradients(self) -> None:
        for parameter, gradient in self.learned:
            if parameter.grad is None:
                gradient.zero_()
            else:
                gradient.copy_(_real(parameter.grad.to_dense()))
                parameter.grad = None


def load_stored(module: nn.Module, stored: Arrays) -> None:
    label = type(module).__name__
    tensors = named_tensors(module)
    values = {
        name: torch.from_numpy(array)
        for name, array in stored.items()
        if name in tensors or name != _OWN_LOG_STD
    }
    for name, tensor in tensors.items():
        is_lazy = nn.parameter.is_lazy(tensor)
        if name not in values and (is_lazy or tensor.numel() > 0):
            raise ConfigError(f"{label} has {name}, and the checkpoint's model does not")
        if name in values and not is_lazy and _real(tensor).shape != values[name].shape:
            raise ConfigError(
                f"{name} has shape {list(tensor.shape)} in {label}, "
                f"and {list(values[name].shape)} in the checkpoint"
            )
    for name in values:
        if name not in tensors:
            raise ConfigError(f"the checkpoint's model has {name}, and {label} does not")
        if tensors[name].is_complex():
            values[name] = torch.view_as_complex(values[name])
    module.load_state_dict(values, strict=False)
