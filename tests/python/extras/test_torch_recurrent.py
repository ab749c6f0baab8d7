"""Recurrent modules: which are converted, and that the engine then learns as PyTorch does."""

import numpy as np
import pytest
import torch
from torch import nn
from torch_models import assert_same, build, saved, trained

from lope.models import load_into
from lope.models.torch.recurrent_net import RecurrentNetwork

SEQUENCES = {"max_seq_len": 4}


class Classic(RecurrentNetwork, nn.Module):
    def __init__(self, obs_space, action_space, num_outputs, model_config, name):
        nn.Module.__init__(self)
        super().__init__(obs_space, action_space, num_outputs, model_config, name)
        self.first = nn.Linear(4, 6)
        self.core = nn.LSTM(6, 5, batch_first=True)
        self.policy, self.value = nn.Linear(5, num_outputs), nn.Linear(5, 1)

    def get_initial_state(self):
        return [self.first.weight.new_zeros(5), np.zeros(5)]

    def forward_rnn(self, inputs, state, seq_lens):
        before = [part.unsqueeze(0) for part in state]
        self._features, after = self.core(self.first(inputs).tanh(), before)
        return self.policy(self._features), [part.squeeze(0) for part in after]

    def value_function(self):
        return self.value(self._features).reshape(-1)


class Stepping(nn.Module):
    def __init__(self, core, step, shapes, initial=0.0):
        super().__init__()
        self.core, self.step, self.shapes, self.initial = core(), step, shapes, initial
        self.policy, self.value = nn.Linear(5, 2), nn.Linear(5, 1)

    def get_initial_state(self):
        return [torch.full(shape, self.initial) for shape in self.shapes]

    def forward(self, observations, state):
        hidden, state = self.step(self.core, observations, *state)
        return self.policy(hidden), self.value(hidden), state


def stepping(core, step, shapes=((5,),), **more):
    settings = {"core": core, "step": step, "shapes": shapes, **more}
    return {"custom_model": Stepping, "custom_model_config": settings}


def stacked(core, x, state):
    outputs, state = core(x[None], state.transpose(0, 1).contiguous())
    return outputs[0], [state.transpose(0, 1)]


def cell_first(core, x, cell, hidden):
    hidden, cell = core(x, (hidden, cell))
    return hidden, [cell, hidden]


def one_cell(core, x, state):
    state = core(x, state)
    return state, [state]


def gru():
    return nn.GRUCell(4, 5)


CONVERTIBLE = {
    "nn.LSTM": {"custom_model": Classic},
    "two layers of nn.GRU": stepping(lambda: nn.GRU(4, 5, 2), stacked, [(2, 5)]),
    "nn.LSTMCell": stepping(lambda: nn.LSTMCell(4, 5, bias=False), cell_first, [(5,), (5,)]),
    "nn.GRUCell": stepping(gru, one_cell),
}


@pytest.mark.parametrize("name", CONVERTIBLE)
def test_the_engine_learns_what_pytorch_does(name, tmp_path, capfd):
    model = CONVERTIBLE[name] | SEQUENCES
    own = build(model)
    assert "was converted" in capfd.readouterr().err
    first, theirs = saved(own, tmp_path / "first"), build(model, convert=False)
    ours = trained(own, tmp_path / "own", 3)
    assert_same(ours, trained(theirs, tmp_path / "theirs", 3), 2e-5)
    assert all((ours[key] - first[key]).abs().max() > 1e-3 for key in first)


IN_PYTORCH = {
    "its initial state is not zero": stepping(gru, one_cell, initial=0.5),
    "it uses rnn_tanh_cell": stepping(lambda: nn.RNNCell(4, 5), one_cell),
    "uses its state outside an LSTM or a GRU": stepping(
        gru, lambda core, x, old: (core(x, old) + old, [core(x, old)])
    ),
    "the state that it returns is not that of": stepping(
        gru, lambda core, x, old: (core(x, old), [core(x, old).flip(1)])
    ),
}


@pytest.mark.parametrize("reason", IN_PYTORCH)
def test_any_other_module_runs_in_pytorch_with_its_state(reason, tmp_path, capfd):
    algorithm = build(IN_PYTORCH[reason] | SEQUENCES)
    assert reason in capfd.readouterr().err
    trained(algorithm, tmp_path / "end")
    module = load_into(Stepping(**IN_PYTORCH[reason]["custom_model_config"]), tmp_path / "end")
    policy = algorithm.get_policy()
    ours, theirs = policy.get_initial_state(), [part[None] for part in module.get_initial_state()]
    for observation in torch.linspace(-1, 1, 12).reshape(3, 4):
        _, ours, extras = policy.compute_single_action(observation.numpy(), ours)
        _, value, theirs = module(observation[None], theirs)
        assert extras["vf_preds"] == pytest.approx(value.item(), abs=1e-5)
