"""The engine's convolutions, layer norms and embeddings, against the same modules in PyTorch."""

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from gymnasium import spaces
from torch import nn
from torch_models import Mixed, assert_same, build, saved, trained

from lope.models.torch.visionnet import VisionNetwork


class Scene(Mixed):
    def __init__(self, config=None):
        self.action_space = spaces.Discrete(3)
        self.observation_space = spaces.Dict(
            camera=spaces.Box(0, 255, (7, 6, 3), np.uint8),
            depth=spaces.Box(-1, 1, (2, 5, 4)),
            item=spaces.Discrete(9),
            speed=spaces.Box(-1, 1, (4,)),
            words=spaces.MultiDiscrete([5, 5, 5]),
        )
        if config:
            self.observation_space = self.observation_space[config["only"]]

    def observe(self):
        return self.observation_space.sample()


class Encoded(nn.Module):
    def __init__(self, encode, layers):
        super().__init__()
        self.encode = encode
        self.layers = nn.ModuleList(layers())
        self.heads = nn.LazyLinear(4)

    def forward(self, observations):
        outputs = self.heads(self.encode(observations, *self.layers).flatten(1))
        return outputs[:, :3], outputs[:, 3]


def encoded(encode, layers):
    return {"custom_model": Encoded, "custom_model_config": {"encode": encode, "layers": layers}}


def camera(x):
    return x["camera"].permute(0, 3, 1, 2).float() / 255


def everything(x, pad, first, second, norm, block, item, word, words):
    image = F.avg_pool2d(first(pad(camera(x))).tanh(), 2)
    image = torch.tanh(image + second(image))
    hidden = norm(image.permute(0, 2, 3, 1).flatten(1))
    tokens = x["words"].view(-1, 3, 5).argmax(-1)
    parts = [hidden + block(hidden), x["speed"], item(x["item"].argmax(1)), word(tokens[:, 0])]
    return torch.cat([*parts, words(tokens[:, 1:].long()).flatten(1)], dim=1)


EVERYTHING = encoded(
    everything,
    lambda: [
        nn.ZeroPad2d((1, 0, 0, 2)),
        nn.Conv2d(3, 5, (3, 2), stride=(2, 1)),
        nn.Conv2d(5, 5, 3, padding="same", bias=False),
        nn.LayerNorm(30),
        nn.Sequential(nn.Linear(30, 7), nn.LayerNorm(7, 0.1), nn.GELU(), nn.Linear(7, 30)),
        nn.Embedding(11, 3),
        nn.Embedding(5, 17),
        nn.Embedding(5, 2),
    ],
)
CONVERTIBLE = {
    "everything": (EVERYTHING, {}),
    "everything on a GPU": (EVERYTHING, {"device": "opencl"}),
    "numbers, channels first": (
        encoded(
            lambda x, conv, pool: pool(F.gelu(conv(x["depth"]) + x["depth"])),
            lambda: [nn.Conv2d(2, 2, 3, padding=1), nn.MaxPool2d(3, 2, padding=1)],
        ),
        {},
    ),
    "a vector as an image": (
        encoded(
            lambda x, dense, norm, conv: conv(norm(dense(x["speed"])).view(-1, 2, 3, 2)),
            lambda: [nn.Linear(4, 12), nn.LayerNorm(12, 0.1, False), nn.Conv2d(2, 3, 2)],
        ),
        {},
    ),
    "VisionNetwork": (
        {
            "custom_model": VisionNetwork,
            "conv_filters": [[4, [2, 2], 1], [6, [2, 5], 1]],
            "conv_activation": "tanh",
        },
        {"env_config": {"only": "depth"}},
    ),
}


@pytest.mark.parametrize("case", CONVERTIBLE)
def test_the_engines_layers_learn_as_pytorchs_do(case, tmp_path, capsys):
    model, settings = CONVERTIBLE[case]
    native = build(model, Scene, **settings)
    assert "was converted" in capsys.readouterr().err
    start, learned = saved(native, tmp_path / "start"), trained(native, tmp_path / "native")
    forced = trained(build(model, Scene, convert=False, **settings), tmp_path / "forced")
    assert_same(learned, forced, within=5e-5)
    assert min((learned[name] - start[name]).abs().max() for name in start) > 5e-4


def after_one(layer, read):
    return encoded(lambda x, only: only(read(x)), lambda: [layer()])


UNCONVERTIBLE = {
    "dilation or groups": after_one(lambda: nn.Conv2d(3, 2, 2, dilation=2), camera),
    "pads other than": after_one(lambda: nn.Conv2d(3, 2, 3, 1, 1, padding_mode="reflect"), camera),
    "pads outside a convolution": after_one(lambda: nn.ZeroPad2d(1), camera),
    "max_pool2d with a setting": after_one(lambda: nn.MaxPool2d(2, ceil_mode=True), camera),
    "other than one vector": after_one(lambda: nn.LayerNorm(6), camera),
    "other than bytes": after_one(nn.Identity, lambda x: x["depth"] / 255),
    "choice as a number": after_one(nn.Identity, lambda x: x["item"].argmax(1, True).float()),
    "other than a one-hot": after_one(lambda: nn.Embedding(4, 2), lambda x: x["speed"].argmax(1)),
    "has a setting": after_one(lambda: nn.Embedding(9, 2, 0), lambda x: x["item"].argmax(1)),
}


@pytest.mark.parametrize("reason", UNCONVERTIBLE)
def test_their_other_forms_stay_in_pytorch(reason, capsys):
    build(UNCONVERTIBLE[reason], Scene)
    said = capsys.readouterr().err
    assert "runs in PyTorch on the CPU, because" in said
    assert reason in said
