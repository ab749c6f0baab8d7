"""Following convolutions, pooling and embeddings."""

import itertools
from typing import Any

import numpy as np
from torch import Tensor

from lope._torch.graph import Unconvertible
from lope._torch.operations import Call, module_of, operation
from lope._torch.tags import Tags


def _pair(sizes: Any) -> list[int]:
    return [sizes, sizes] if isinstance(sizes, int) else [sizes[0], sizes[-1]]


def _sides(padding: Any) -> list[int]:
    """[top, bottom, left, right]"""
    return [size for size in _pair(padding) for _ in range(2)]


def _image(tags: Tags, call: Call) -> dict[str, Any]:
    if call.input.ndim != 4 or len(call.input) != tags.rows:
        raise Unconvertible(f"it uses {call.name} on other than one image for each observation")
    return tags.graph.image(tags.columns(tags.of(call.input)), tuple(call.input.shape[1:]))


def _put(tags: Tags, call: Call, kind: str, source: str, name: str | None, **fields: Any) -> None:
    shape = tuple(call.result.shape[1:])
    tags.put(call.result, tags.graph.add_image(kind, shape, [source], name, **fields))


@operation("pad")
def _pad(tags: Tags, call: Call) -> None:
    sizes = list(call.argument(1, "pad"))
    is_zeros = call.argument(2, "mode", "constant") == "constant" and not call.argument(3, "value")
    if not is_zeros or len(sizes) > 4 or min(sizes) < 0:
        raise Unconvertible("it pads other than an image's sides with zeros")
    left, right, top, bottom = [*sizes, 0, 0][:4]
    fields = {"padding": [top, bottom, left, right], "obstacle": "it pads outside a convolution"}
    _put(tags, call, "pad", _image(tags, call)["name"], None, **fields)


@operation("conv2d")
def _convolve(tags: Tags, call: Call) -> None:
    weight, bias = call.argument(1, "weight"), call.argument(2, "bias")
    name = module_of(tags, weight, bias, "an nn.Conv2d", 4)
    if _pair(call.argument(5, "dilation", 1)) != [1, 1] or call.argument(6, "groups", 1) != 1:
        raise Unconvertible(f"{name} has a dilation or groups")
    kernel, padding = list(weight.shape[2:]), call.argument(4, "padding", 0)
    if padding == "same":
        sides = [side for size in kernel for side in ((size - 1) // 2, size // 2)]
    else:
        sides = _sides(0 if padding == "valid" else padding)
    image = _image(tags, call)
    source = image["name"]
    if image["type"] == "pad":
        source, sides = image["inputs"][0], np.add(sides, image["padding"]).tolist()
    fields = {"kernel": kernel, "stride": _pair(call.argument(3, "stride", 1)), "padding": sides}
    _put(tags, call, "conv", source, name, filters=len(weight), bias=bias is not None, **fields)


@operation("max_pool2d avg_pool2d")
def _pool(tags: Tags, call: Call) -> None:
    is_max = call.name == "max_pool2d"
    kernel = _pair(call.argument(1, "kernel_size"))
    padding = _sides(call.argument(3, "padding", 0))
    if is_max:
        is_plain = _pair(call.argument(4, "dilation", 1)) == [1, 1]
    else:
        counts_padding = call.argument(5, "count_include_pad", True) or not any(padding)
        is_plain = counts_padding and call.argument(6, "divisor_override") is None
    if not is_plain or call.argument(4 + is_max, "ceil_mode") or type(call.result) is not Tensor:
        raise Unconvertible(f"it uses {call.name} with a setting that lope's engine lacks")
    stride = _pair(call.argument(2, "stride") or kernel)
    kind, source = "max_pool" if is_max else "mean_pool", _image(tags, call)["name"]
    _put(tags, call, kind, source, None, kernel=kernel, stride=stride, padding=padding)


@operation("argmax")
def _choose(tags: Tags, call: Call) -> None:
    """Follows the way back from one-hot features to the choices, which an embedding may take."""
    axis, graph = call.argument(1, "dim"), tags.graph
    refusal = Unconvertible("it uses argmax on other than a one-hot observation")
    if axis is None:
        raise refusal
    source, places = graph.locate(tags.columns(tags.of(call.input).movedim(axis, -1)))
    if source.get("type") != "features":
        raise refusal
    count = call.input.shape[axis]
    elements = {
        (leaf.first + end - options, options): (number, element)
        for number, leaf in enumerate(graph.leaves)
        for element, (options, end) in enumerate(
            zip(leaf.options, itertools.accumulate(leaf.options), strict=True)
        )
    }
    columns = []
    for run in places.reshape(-1, count):
        if (run[0], count) not in elements or (np.diff(run) != 1).any():
            raise refusal
        number, element = elements[run[0], count]
        width, obstacle = len(graph.leaves[number].options), "it uses a choice as a number"
        columns.append(graph.add("choices", width, [], leaf=number, obstacle=obstacle)[element])
    tags.put(call.result, np.array(columns))


@operation("embedding")
def _embed(tags: Tags, call: Call) -> None:
    weight = call.argument(1, "weight")
    name = module_of(tags, weight, None, "an nn.Embedding", 2)
    settings = enumerate(["padding_idx", "max_norm"], 2)
    if any(call.argument(*setting) is not None for setting in settings) or any(
        call.argument(*setting) for setting in [(5, "scale_grad_by_freq"), (6, "sparse")]
    ):
        raise Unconvertible(f"{name} has a setting that lope's engine lacks")
    if not tags.follows(call.input):
        raise Unconvertible(f"it uses {name} on other than the observation")
    source, places = tags.graph.locate(tags.columns(tags.of(call.input)))
    if source.get("type") != "choices" or (np.diff(places) != 1).any():
        raise Unconvertible(f"it uses {name} on other than neighbouring choices")
    rows, size = weight.shape
    fields = {"leaf": source["leaf"], "first": int(places[0]), "elements": len(places)}
    width = len(places) * size
    tags.put(
        call.result, tags.graph.add("embedding", width, [], name, rows=rows, size=size, **fields)
    )
