"""What a custom model is given, what is kept of it, and what is refused."""

import copy
import os
import random
import sys

import numpy as np
import pytest
import torch
from gymnasium import spaces
from torch import nn
from torch_models import (
    Classic,
    Mixed,
    Wired,
    assert_same,
    build,
    plain,
    saved,
    trained,
    wired,
)

from lope import Policy, _objects, tune
from lope.errors import ConfigError
from lope.models import ModelCatalog, TorchModelV2, load_into
from lope.models.torch.fcnet import FullyConnectedNetwork
from lope.models.torch.misc import SlimConv2d, SlimFC, normc_initializer, same_padding
from lope.utils.torch_utils import FLOAT_MIN

both_ways = pytest.mark.parametrize("convert", [True, False])


@pytest.fixture(autouse=True)
def registry():
    yield
    _objects.registered_models.clear()


class Stateful(nn.Module):
    """Buffers of many types, a layer under two names, a lazy layer and random draws."""

    def __init__(self, num_outputs):
        super().__init__()
        self.first = nn.LazyLinear(6)
        self.body = nn.Sequential(self.first, nn.BatchNorm1d(6), nn.Dropout(0.2), nn.Tanh())
        self.head = nn.Linear(6, num_outputs + 1).double()
        self.register_buffer("rows", torch.tensor(0, dtype=torch.int32))
        self.register_buffer("has_learned", torch.tensor([False]))
        self.register_buffer("scale", torch.tensor([1.0], dtype=torch.bfloat16))
        self.register_buffer("phase", torch.tensor([1 + 2j]))

    def forward(self, observations):
        if self.training:
            self.rows = self.rows + len(observations)
            self.has_learned.fill_(True)
            self.scale *= 2
            self.phase *= 1j
            observations = observations + 0.01 * (np.random.normal() + random.random())
        outputs = self.head(self.body(observations).double())
        return outputs[:, :-1], outputs[:, -1]


STATEFUL = {"custom_model": Stateful}


def test_buffers_of_any_type_come_back_into_the_users_module(tmp_path):
    algorithm = build(STATEFUL)
    assert saved(algorithm, tmp_path / "start")["rows"] == 0
    stored = trained(algorithm, tmp_path / "end")
    module = load_into(Stateful(2), tmp_path / "end")
    assert_same(module.rows, torch.tensor(2 * 64, dtype=torch.int32))
    assert module.body[1].num_batches_tracked == 4
    assert (module.has_learned, module.scale, module.phase) == (True, 2**4, 1 + 2j)
    assert_same(module.body[0].weight.data, stored["first.weight"])
    assert_same(module.head.weight.data.float(), stored["head.weight"])


def test_a_run_in_pytorch_resumes_bit_for_bit(tmp_path):
    whole = build(STATEFUL)
    trained(whole, tmp_path / "half")
    resumed = build(STATEFUL)
    resumed.restore(str(tmp_path / "half"))
    assert_same(trained(resumed, tmp_path / "resumed"), trained(whole, tmp_path / "whole"))


@both_ways
def test_a_run_resumes_the_other_way(convert, tmp_path):
    whole = build(wired(), convert=convert)
    trained(whole, tmp_path / "half")
    other = build(wired(), convert=not convert)
    other.restore(str(tmp_path / "half"))
    assert_same(trained(other, tmp_path / "other"), trained(whole, tmp_path / "whole"), 5e-5)


def test_the_seed_decides_and_the_users_settings_are_left_alone(tmp_path):
    def draws():
        return torch.rand(1).item(), np.random.random(), random.random()

    def seed_all(seed):
        for seed_one in (torch.manual_seed, np.random.seed, random.seed):
            seed_one(seed)

    seed_all(1)
    expected, threads = draws(), torch.get_num_threads()
    seed_all(1)
    first = trained(build(STATEFUL), tmp_path / "first")
    assert (draws(), torch.get_num_threads()) == (expected, threads)
    with torch.inference_mode():
        assert_same(trained(build(STATEFUL), tmp_path / "second"), first)
    starts = [saved(build(wired(), seed=seed), tmp_path / str(seed)) for seed in (1, 2)]
    assert not starts[0]["first.weight"].equal(starts[1]["first.weight"])


@both_ways
def test_the_loaded_module_acts_as_the_policy_does(convert, tmp_path):
    ModelCatalog.register_custom_model("mine", Wired)
    trained(build(wired() | {"custom_model": "mine"}, convert=convert, lr=0.03), tmp_path)
    observations = torch.randn(40, 4, generator=torch.Generator().manual_seed(0)) * 3
    module = load_into(Wired(4, 2, plain), tmp_path)
    expected = module(observations)[0].argmax(1).tolist()
    assert set(expected) == {0, 1}
    algorithm = build(wired() | {"custom_model": "mine"}, convert=convert)
    algorithm.restore(str(tmp_path))
    assert [algorithm.compute_single_action(o.numpy(), explore=False) for o in observations] == (
        expected
    )


@both_ways
def test_only_an_unconverted_policy_needs_its_class(convert, tmp_path):
    ModelCatalog.register_custom_model("mine", Classic)
    algorithm = build({"custom_model": "mine"}, "Pendulum-v1", convert)
    trained(algorithm, tmp_path)
    _objects.registered_models.clear()
    if not convert:
        with pytest.raises(ConfigError, match=r"'mine' is not registered.*register_custom_model"):
            Policy.load(tmp_path)
        ModelCatalog.register_custom_model("mine", Classic)
    observation = np.array([0.6, 0.8, 1], np.float32)
    expected = algorithm.compute_single_action(observation, explore=False)
    assert Policy.load(tmp_path).act(observation) == pytest.approx(expected)


def test_a_module_that_only_a_checkpoint_names_is_not_imported(tmp_path, monkeypatch):
    (tmp_path / "own_models.py").write_text("from torch_models import Classic\n")
    monkeypatch.syspath_prepend(tmp_path)
    trained(build({"custom_model": "own_models:Classic"}, convert=False), tmp_path / "run")
    del sys.modules["own_models"]
    with pytest.raises(ConfigError, match="trust"):
        Policy.load(tmp_path / "run")
    assert "own_models" not in sys.modules
    assert Policy.load(tmp_path / "run", trust=True).act(np.zeros(4)) in (0, 1)


def test_a_converted_policy_needs_no_trust(tmp_path, lope):
    trained(build({"custom_model": "torch_models:Classic"}), tmp_path)
    assert Policy.load(tmp_path).act(np.zeros(4)) in (0, 1)
    assert lope.json("evaluate", tmp_path, "--episodes", 2)["episodes"] == 2


def test_trials_in_workers_each_start_from_the_users_module(tmp_path):
    class Own(nn.Linear):
        def forward(self, observations):
            assert os.getpid() == tuner or "sympy" not in sys.modules  # it is slow to import
            return super().forward(observations).split(2, dim=1)

    own, tuner = Own(4, 3), os.getpid()
    config = {
        "env": "CartPole-v1",
        "train_batch_size": 64,
        "minibatch_size": 64,
        "num_epochs": 1,
        "min_sample_timesteps_per_iteration": 1,
        "lr": tune.grid_search([0.1, 0.001]),
        "model": {"custom_model": own},
    }
    results = tune.Tuner(
        "PPO",
        param_space=config,
        tune_config=tune.TuneConfig(max_concurrent_trials=1),
        run_config=tune.RunConfig(storage_path=tmp_path, stop={"training_iteration": 1}),
    ).fit()
    # Adam's first step is as long as the learning rate.
    steps = [load_into(Own(4, 3), each.checkpoint).weight - own.weight for each in results]
    assert [step.abs().max().item() for step in steps] == pytest.approx([0.1, 0.001], rel=0.01)


@pytest.mark.parametrize("through", ["instance", "factory", "argument"])
def test_the_users_own_module_is_a_start_and_is_never_changed(through, tmp_path):
    own = Wired(4, 2, plain)
    own.last = own(torch.zeros(1, 4))[0]
    before = copy.deepcopy(own.state_dict())
    model = {
        "instance": {"custom_model": own},
        "factory": {"custom_model": lambda: own},
        "argument": wired(first=lambda: own.first),
    }[through]
    algorithm = build(model, convert=False)
    assert_same(saved(algorithm, tmp_path / "start")["first.weight"], before["first.weight"])
    assert not trained(algorithm, tmp_path / "end")["first.weight"].equal(before["first.weight"])
    assert_same(own.state_dict(), before)
    assert own.training


@pytest.mark.parametrize("floor", [FLOAT_MIN, -np.inf])
def test_a_model_gets_rllibs_arguments_and_may_mask_its_logits(floor):
    seen = {}

    class Masked(TorchModelV2, nn.Module):
        def __init__(self, *arguments, depth):
            TorchModelV2.__init__(self, *arguments)
            nn.Module.__init__(self)
            seen["model"], seen["depth"] = self, depth
            place = self.obs_space.original_space["place"]
            self.inner = FullyConnectedNetwork(place, *arguments[1:])

        def forward(self, input_dict, state, seq_lens):
            seen.update(input_dict)
            logits, _ = self.inner({"obs": input_dict["obs"]["place"]})
            return logits + input_dict["obs"]["mask"].log().clamp(min=floor), state

        def value_function(self):
            return self.inner.value_function()

    class Strict(Mixed):
        def step(self, action):
            assert action != 1
            return super().step(action)

    model = {"custom_model": Masked, "custom_model_config": {"depth": 2}, "fcnet_hiddens": [7]}
    algorithm = build(model, Strict)
    for _ in range(2):
        learner = algorithm.train()["learners"]["default_policy"]
    assert 0.6 < learner["entropy"] <= np.log(2) + 1e-5
    space = Mixed().observation_space
    assert (seen["depth"], seen["model"].num_outputs) == (2, 3)
    assert seen["model"].model_config["fcnet_hiddens"] == [7]
    assert seen["model"].action_space == spaces.Discrete(3)
    assert seen["model"].obs_space.shape == (spaces.flatdim(space),)

    place = np.array([[0.5, -0.25], [0, 1]], np.float32)
    observation = {"place": place, "mask": np.array([0, 0, 1]), "more": (3, np.array([1, 0]))}
    assert algorithm.compute_single_action(observation) == 2
    assert seen["obs_flat"][0].tolist() == spaces.flatten(space, observation).tolist()
    assert seen["obs"]["place"][0].tolist() == place.tolist()
    assert [part[0].tolist() for part in seen["obs"]["more"]] == [[0, 0, 1], [0, 1, 1, 0, 0]]


def test_a_constructor_may_leave_its_options_in_model_config():
    class Wide(Classic):
        def __init__(self, *arguments, **keywords):
            super().__init__(*arguments, **keywords)
            widths.append(self.model_config["custom_model_config"]["widths"].pop())

    widths = []
    build({"custom_model": Wide, "custom_model_config": {"widths": [5]}})
    assert set(widths) == {5}


def test_a_model_in_pytorch_learns_cartpole():
    model = wired(lambda m, x: m.finish(m.first(x).sin()))
    algorithm = build(model, train_batch_size=1024, minibatch_size=256, num_epochs=4, lr=0.01)
    returns = [algorithm.train()["env_runners"]["episode_return_mean"] for _ in range(12)]
    assert returns[0] < 30
    assert returns[-1] > 60


def variant(**methods):
    return {"custom_model": type("Variant", (Classic,), methods)}


REFUSED = {
    r"'absent' is not registered \(registered: none\)": {"custom_model": "absent"},
    "no module absent_module": {"custom_model": "absent_module:Model"},
    "torch_models has no Absent": {"custom_model": "torch_models:Absent"},
    "must give a torch.nn.Module, not a list": {"custom_model": lambda: [nn.Tanh()]},
    "Wired needs the argument 'wiring'": {"custom_model": Wired},
    "has 'depth', which Stateful does not take": STATEFUL | {"custom_model_config": {"depth": 1}},
    r"must return \(policy outputs, value\), not float32": wired(lambda m, x: plain(m, x)[0]),
    r"policy outputs must be floats of shape \[3, 2\], not float32 of shape \[3, 6\]": wired(
        lambda m, x: (m.first(x), plain(m, x)[1])
    ),
    r"values must be floats of shape \[3\], not float32 of shape \[3, 2\]": wired(
        lambda m, x: (plain(m, x)[0],) * 2
    ),
    r"a parameter of shape \[6.*nn.ModuleList": wired(
        lambda m, x: m.finish(m.hidden[0](m.first(x))), hidden=lambda: [nn.Linear(6, 6)]
    ),
    "has no parameter to learn": {"custom_model": Wired(4, 2, plain).requires_grad_(False)},
    "forward must take only the observations": {"custom_model": nn.Bilinear(2, 2, 2)},
    "must return a list of tensors": variant(get_initial_state=lambda self: torch.zeros(4)),
    "so it must define get_initial_state": variant(
        forward=lambda self, inputs, *_: (Classic.forward(self, inputs, *_)[0], [inputs["obs"]])
    ),
    r"new state must be a list of tensors of shapes \[3, 2\]": variant(
        get_initial_state=lambda self: [torch.zeros(2)],
        forward=lambda self, inputs, *_: (Classic.forward(self, inputs, *_)[0], [inputs["obs"]]),
    ),
    "has a custom_loss": variant(custom_loss=lambda self, loss, inputs: loss),
    "must define value_function": variant(value_function=TorchModelV2.value_function),
    r"must return \(outputs, state\)": variant(forward=lambda self, inputs, *_: inputs["obs"]),
    r"reads input_dict\['prev_actions'\]": variant(
        forward=lambda self, inputs, *_: inputs["prev_actions"]
    ),
    r"class Half\(TorchModelV2, nn.Module\)": {"custom_model": type("Half", (TorchModelV2,), {})},
}


@pytest.mark.parametrize("message", REFUSED)
def test_a_mistake_gets_its_message_at_once(message):
    with pytest.raises(ConfigError, match=message):
        build(REFUSED[message])


def test_an_exception_in_the_model_reaches_the_user():
    def failing(m, x):
        if len(x) == 32:
            raise ZeroDivisionError("in a minibatch")
        return m.finish(m.first(x).sin())

    with pytest.raises(ZeroDivisionError, match="in a minibatch") as caught:
        build(wired(failing)).train()
    assert caught.traceback[-1].name == "failing"


def test_a_checkpoint_that_does_not_fit_leaves_the_module_as_it_was(tmp_path):
    saved(build(wired()), tmp_path)
    for module, message in [
        (Wired(4, 3, plain), r"policy.weight has shape \[3, 6\] in Wired, and \[2, 6\] in the"),
        (Wired(4, 2, plain, more=nn.PReLU), "Wired has more.weight, and the checkpoint's model"),
        (Wired(4, 2, plain, value=nn.Identity), "the checkpoint's model has value."),
    ]:
        before = copy.deepcopy(module.state_dict())
        with pytest.raises(ConfigError, match=message):
            load_into(module, tmp_path)
        assert_same(module.state_dict(), before)


def test_rllibs_layers():
    layer = SlimFC(5, 3, normc_initializer(0.5), "leaky_relu", bias_init=0.25)
    assert_same(layer.state_dict()["_model.0.weight"].norm(dim=1), torch.full([3], 0.5), 1e-6)
    assert layer(torch.zeros(5)).tolist() == [0.25] * 3
    padding, size = same_padding((10, 7), (4, 2), 3)
    assert (padding, size) == ((0, 1, 1, 2), (4, 3))
    assert SlimConv2d(1, 2, (4, 2), 3, padding)(torch.ones(1, 1, 10, 7)).shape == (1, 2, 4, 3)
