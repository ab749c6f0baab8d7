"""Exporting PyTorch modules, converted and not."""

import json
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from exported import Onnx, assert_acts_as, environment, export, save
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Tuple
from predictors import RefusalError, assert_acts_as_python_does, predictors
from torch import nn
from torch_models import Classic, wired

from lope import Policy
from lope.algorithms.dqn import DQN
from lope.algorithms.ppo import PPO
from lope.errors import ConfigError
from lope.models.torch.recurrent_net import RecurrentNetwork

VECTOR = Box(-9, 9, (5,))
FREE = Box(-np.inf, np.inf, (2,))


class Convertible(nn.Module):
    """It has what lope's own models lack: slices, unflattening, and other names and orders."""

    def __init__(self):
        super().__init__()
        self.eyes, self.table = nn.Conv2d(2, 3, (2, 3)), nn.Embedding(9, 2)
        self.spread, self.dream = nn.Linear(5, 24), nn.Conv2d(2, 2, 2)
        self.norm = nn.LayerNorm(35, elementwise_affine=False)
        self.memory = nn.LSTMCell(35, 4, bias=False)
        self.means, self.value = nn.Linear(3, 2), nn.Linear(4, 1)
        self.log_std = nn.Parameter(torch.zeros(1, 2))

    def get_initial_state(self):
        return [torch.zeros(4), torch.zeros(4)]

    def forward(self, seen, state):
        image = self.eyes(seen["image"] / 64).permute(0, 2, 3, 1)
        dream = self.dream(self.spread(seen["rest"]).reshape(-1, 3, 4, 2).permute(0, 3, 1, 2))
        item = self.table(seen["items"][:, 3:].argmax(dim=1))
        parts = [image.flatten(1), dream.flatten(1), item, seen["rest"][:, 1:4]]
        hidden, cell = self.memory(self.norm(torch.cat(parts, dim=1)), state)
        outputs = [self.means(hidden[:, 1:]), self.log_std.expand(len(hidden), -1)]
        return torch.cat(outputs, dim=1), self.value(hidden), [hidden, cell]


def test_a_converted_module_needs_no_python(lope, build_dir, tmp_path):
    items, image = MultiDiscrete([3, 5]), Box(0, 255, (2, 4, 4), np.uint8)
    env = environment(Dict({"image": image, "items": items, "rest": VECTOR}), FREE)
    checkpoint = save(PPO, env, tmp_path / "run", {"custom_model": Convertible})
    in_onnx, source = export(lope, checkpoint)
    assert_acts_as(checkpoint, in_onnx, source)
    assert all(f"/* {kind} */" in source.text for kind in ("slice", "flatten", "unflatten"))
    kept = save(PPO, environment(VECTOR, FREE), tmp_path / "kept", wired() | KEPT)
    with predictors(build_dir) as predictor:
        draw = env().observation_space.sample
        assert_acts_as_python_does(predictor(Path(checkpoint)), checkpoint, None, draw, rows=(1, 3))
        with pytest.raises(RefusalError, match="runs only in PyTorch"):
            predictor(Path(kept))


def test_a_layer_that_has_no_lowering_is_an_error(tmp_path):
    policy = Policy.load(save(PPO, environment(VECTOR, FREE), tmp_path, wired()))
    metadata = policy._exporter._metadata
    graphs = json.loads(metadata["models"])
    graphs["default_policy"]["layers"][0] |= {"type": "action", "size": 5}
    metadata["models"] = json.dumps(graphs)
    with pytest.raises(ConfigError, match="the type action, which cannot be exported"):
        policy.export_model(tmp_path)


class Unconvertible(nn.Module):
    """With buffers, a state that does not start at zero, a mask of its own and no log_std."""

    def __init__(self):
        super().__init__()
        self.body = nn.Sequential(nn.Linear(8, 6), nn.BatchNorm1d(6), nn.ELU(), nn.Dropout(0.5))
        self.cell, self.outputs, self.value = nn.GRUCell(6, 4), nn.Linear(4, 5), nn.Linear(4, 1)

    def get_initial_state(self):
        return [torch.full((4,), 0.5)]

    def forward(self, seen, state):
        hidden = self.cell(self.body(torch.cat([seen["rest"], seen["bits"]], dim=1)), state[0])
        forbidden = (seen["bits"][:, :1] > 0) & (torch.arange(5) == 1)
        return self.outputs(hidden).masked_fill(forbidden, -np.inf), self.value(hidden), [hidden]


class Remembering(RecurrentNetwork, nn.Module):
    def __init__(self, *arguments):
        nn.Module.__init__(self)
        super().__init__(*arguments)
        self.memory = nn.LSTM(5, 4, batch_first=True)
        self.outputs, self.value = nn.Linear(4, 4), nn.Linear(4, 1)

    def get_initial_state(self):
        return [torch.zeros(4), torch.zeros(4)]

    def forward_rnn(self, inputs, state, seq_lens):
        self.hidden, state = self.memory(inputs, [part.unsqueeze(0) for part in state])
        return self.outputs(self.hidden), [part.squeeze(0) for part in state]

    def value_function(self):
        return self.value(self.hidden).reshape(-1)


def with_len(m, x):
    return m.finish(m.first(x).sin().reshape(len(x), 2, 3).flip(1).reshape(len(x), 6))


KEPT = {"convert_custom_model": False}
CASES = {
    "many things": (
        PPO,
        Dict({"bits": MultiBinary(3), "rest": VECTOR}),
        Tuple([Discrete(3), FREE]),
        {"custom_model": Unconvertible},
    ),
    "a ModelV2": (
        PPO,
        Dict({"action_mask": MultiBinary(4), "rest": VECTOR}),
        Discrete(4),
        {"custom_model": Classic} | KEPT,
    ),
    "RLlib's recurrence": (PPO, VECTOR, FREE, {"custom_model": Remembering} | KEPT),
    "a constant batch size": (PPO, VECTOR, FREE, wired(with_len)),
}


@pytest.mark.parametrize("case", CASES)
def test_any_other_module_is_traced(case, tmp_path):
    kind, observation, action, model = CASES[case]
    env = environment(observation, action)
    policy = Policy.load(save(kind, env, tmp_path, model, observation_filter="MeanStdFilter"))
    policy.export_model(tmp_path)
    in_onnx = Onnx(tmp_path / "model.onnx")
    assert_acts_as(policy, in_onnx)
    loops = any(node.op_type == "Scan" for node in in_onnx.model.graph.node)
    assert loops == (case in ("a constant batch size", "RLlib's recurrence"))


def test_a_traced_module_duels_as_its_conversion_does(tmp_path):
    for name, model in [("traced", wired() | KEPT), ("converted", wired())]:
        policy = Policy.load(save(DQN, environment(VECTOR, Discrete(4)), tmp_path / name, model))
        policy.export_model(tmp_path / name)
    assert_acts_as(policy, *(Onnx(file) for file in tmp_path.glob("*/model.onnx")))


def branching(m, x):
    copy = torch.zeros(len(x), 5)
    copy[:] = x
    return m.finish(m.first(-x if copy.max() > 1e6 else x))


def noisy(m, x):
    return m.finish(m.first(x + torch.randn_like(x)))


def unknown_to_onnx(m, x):
    return m.finish(m.first(torch.special.i0(x.tanh())))


@pytest.mark.parametrize(
    ("wiring", "reason"),
    [(branching, "torch.where"), (noisy, "different outputs"), (unknown_to_onnx, "i0")],
)
def test_a_module_that_no_trace_is_true_to_is_refused(wiring, reason, tmp_path):
    policy = Policy.load(save(PPO, environment(VECTOR, FREE), tmp_path / "run", wired(wiring)))
    with pytest.raises(ConfigError, match=f"Wired cannot be exported: .*{reason}"):
        policy.export_model(tmp_path / "out")
    assert not any((tmp_path / "out").iterdir())


def test_the_command_imports_a_module_only_with_consent(lope, tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parent), prepend=":")
    env = environment(VECTOR, FREE)
    named = save(PPO, env, tmp_path / "named", {"custom_model": "torch_models:Classic"} | KEPT)
    given = save(PPO, env, tmp_path / "given", {"custom_model": Classic} | KEPT)
    assert "--trust" in lope.refuses("export", named, "--onnx", "policy.onnx")
    assert "--onnx" in lope.refuses("export", named, "--c", "policy.c", "--trust")
    assert "export_model" in lope.refuses("export", given, "--onnx", "policy.onnx", "--trust")
    assert "pip installs" in lope.refuses("export", named, "--onnx", "policy.onnx", "--trust")
    lope("export", named, "--onnx", "policy.onnx", "--trust", env={"LOPE_PYTHON": sys.executable})
    assert_acts_as(Policy.load(named, trust=True), Onnx(tmp_path / "policy.onnx"))
