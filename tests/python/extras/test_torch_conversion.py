"""Which modules run in the engine, and that they learn there as they do in PyTorch."""

import random

import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch_models import Classic, Mixed, Wired, assert_same, build, saved, trained, wired

from lope.models.torch.fcnet import FullyConnectedNetwork

CONVERTED = "was converted, and runs in lope's own engine"


def residual(m, x):
    hidden = F.gelu(m.first(x.float()))
    hidden = hidden + torch.relu(m.second(hidden))
    return m.policy(hidden), m.value(hidden).squeeze(-1)


def in_place_through_a_view(m, x):
    hidden = m.first(x).clone()
    hidden[:, :3].relu_()
    total = m.second(hidden)
    total += hidden
    return m.heads(total)


def shuffled(m, x):
    x = x.view(len(x), 2, 2).transpose(1, 2).flatten(1).to(torch.float32)
    left, right = m.first(x).tanh().chunk(2, dim=-1)
    hidden = m.second(torch.cat([right, left[:, [2, 0]], x[:, 3:]], 1).unsqueeze(1))
    return m.policy(hidden[:, 0]).flip(1), m.value(hidden).squeeze()


def before_and_after_activation(m, x):
    hidden = m.second(F.dropout(m.first(x).tanh(), 0.0, m.training))
    return m.policy(hidden.tanh()), m.value(hidden)


def computed_twice(m, x):
    return m.finish(m.first(x).tanh())[0], m.finish(m.first(x).tanh())[1]


class Gaussian(nn.Module):
    def __init__(self, spread, shape=(1,)):
        super().__init__()
        self.body = Wired(3, 1, lambda m, x: m.finish(m.first(x).relu()))
        self.spread = spread
        if spread:
            self.log_std = nn.Parameter(torch.full(shape, -0.5))

    def forward(self, observations):
        means, value = self.body(observations)
        if not self.spread:
            return means, value
        return torch.cat([means, self.spread(self.log_std, means)], dim=-1), value


def gaussian(spread, **more):
    return {"custom_model": Gaussian, "custom_model_config": {"spread": spread, **more}}


def perceptron(**options):
    return {"custom_model": FullyConnectedNetwork, "fcnet_hiddens": [8, 5], **options}


CONVERTIBLE = {
    "residual": ("CartPole-v1", wired(residual)),
    "in place": ("CartPole-v1", wired(in_place_through_a_view)),
    "shuffled": ("CartPole-v1", wired(shuffled)),
    "unfused": ("CartPole-v1", wired(before_and_after_activation)),
    "twice": ("CartPole-v1", wired(computed_twice)),
    "no bias": ("CartPole-v1", wired(second=lambda: nn.Linear(6, 6, bias=False))),
    "nested spaces": (Mixed, {"custom_model": Classic}),
    "expand_as": ("Pendulum-v1", gaussian(torch.Tensor.expand_as, shape=(1, 1))),
    "times ones": ("Pendulum-v1", gaussian(lambda s, means: torch.ones_like(means) * s)),
    "only means": ("Pendulum-v1", gaussian(None)),
    "perceptron": ("Pendulum-v1", perceptron(free_log_std=True)),
    "perceptron with deviations": ("Pendulum-v1", perceptron()),
    "shared perceptron": ("CartPole-v1", perceptron(vf_share_layers=True)),
}


@pytest.mark.parametrize("case", CONVERTIBLE)
def test_a_converted_model_learns_as_it_does_in_pytorch(case, tmp_path, capsys):
    env, model = CONVERTIBLE[case]
    native = build(model, env)
    assert CONVERTED in capsys.readouterr().err
    forced = build(model, env, convert=False)
    assert "runs in PyTorch on the CPU, because model.convert_custom" in capsys.readouterr().err
    start = saved(native, tmp_path / "start")
    learned = trained(native, tmp_path / "native")
    assert_same(learned, trained(forced, tmp_path / "forced"), within=5e-5)
    moves = [(learned[name] - start[name]).abs().max() for name in start]
    assert min(moves) > 0
    assert max(moves) > 5e-3


def test_rllibs_perceptron_has_a_free_log_std_only_on_request(tmp_path):
    key = "_append_free_log_std.log_std"
    assert key not in saved(build(perceptron(), "Pendulum-v1"), tmp_path / "default")
    assert key in saved(build(perceptron(free_log_std=True), "Pendulum-v1"), tmp_path / "free")


def test_both_ways_agree_on_a_gpu(tmp_path):
    learned = [
        trained(build(wired(residual), convert=convert, device="opencl"), tmp_path / str(convert))
        for convert in (True, False)
    ]
    assert_same(*learned, within=5e-5)


class Reversed(torch.autograd.Function):
    @staticmethod
    def forward(context, x):
        return x.view_as(x)

    @staticmethod
    def backward(context, gradient):
        return -gradient


def counted(m, x):
    m.calls = getattr(m, "calls", 0) + 1
    return m.finish(m.first(x).tanh() if m.calls < 1000 else m.first(x))


def hooked():
    layer = nn.Linear(6, 6)
    layer.weight.register_hook(lambda gradient: gradient * 2)
    return layer


def tied(m, x):
    return m.finish(F.linear(m.first(x), m.second.weight, m.second.bias))


def between(function, **extras):
    return wired(lambda m, x: m.finish(function(m, m.first(x))), **extras)


# Most of these give the right outputs when converted, and only their gradient or future differs.
UNCONVERTIBLE = {
    "uses sigmoid": between(lambda m, h: h.sigmoid()),
    "uses detach": between(lambda m, h: h + h.detach()),
    "uses dropout": between(lambda m, h: m.drop(h), drop=nn.Dropout),
    "backward pass of its own": between(lambda m, h: Reversed.apply(h)),
    "reads a tensor's values": between(lambda m, h: h if h[0, 0] else h.tanh()),
    "draws random numbers": between(lambda m, h: h if random.random() < 0.999 else h.tanh()),
    "training mode": between(lambda m, h: h.tanh() if m.training else h),
    "batch's size": between(lambda m, h: h.tanh() if len(h) > 1 else h),
    "one row for each observation": between(lambda m, h: h.flip(0)),
    "approximate gelu": between(lambda m, h: F.gelu(h, approximate="tanh")),
    "adds a constant": between(lambda m, h: h + 1e-7),
    "multiplies": between(lambda m, h: h * 2),
    "computes in float64": between(lambda m, h: h.double().float()),
    "changes its calls": wired(counted),
    "has hooks": wired(second=hooked),
    "uses second on more than one input": wired(tied),
    "do not depend on spare.weight": wired(spare=lambda: nn.Linear(2, 2)),
    "second.weight, which is not learned": wired(
        second=lambda: nn.Linear(6, 6).requires_grad_(False)
    ),
}


@pytest.mark.parametrize("reason", UNCONVERTIBLE)
def test_any_other_model_runs_in_pytorch_and_the_log_says_why(reason, tmp_path, capsys):
    algorithm = build(UNCONVERTIBLE[reason])
    said = [line for line in capsys.readouterr().err.splitlines() if "Wired" in line]
    assert len(said) == 1
    assert "Wired runs in PyTorch on the CPU, because " in said[0]
    assert reason in said[0]
    start, end = saved(algorithm, tmp_path / "start"), trained(algorithm, tmp_path / "end")
    still = {name.partition(".")[0] for name in start if start[name].equal(end[name])}
    assert still == {name for name in ("spare", "second") if f"{name}.weight" in reason}


def test_the_engine_refuses_a_conversion_that_gives_other_numbers(capsys):
    def doubled_unseen(m, hidden):
        with torch._C.DisableTorchFunction():
            hidden.mul_(2)
        return hidden

    build(between(doubled_unseen)).train()
    said = capsys.readouterr().err
    assert "runs in PyTorch: its conversion gave" in said
    assert CONVERTED not in said
