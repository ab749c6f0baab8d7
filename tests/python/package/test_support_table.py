"""Every cell of the support table, but for those that need PyTorch."""

import json

import numpy as np
import pytest
from gymnasium import spaces
from support_table import (
    BOTH,
    BOUNDED,
    CELLS,
    CHOICES,
    NUMBERS,
    REPLAY,
    RUNS,
    TORCH_ROWS,
    tiny,
    try_cell,
)

from lope.algorithms import Algorithm

every_run = pytest.mark.parametrize("run", RUNS)

IMAGE = spaces.Box(0, 255, (5, 6, 3), np.uint8)
NESTED = spaces.Dict(arm=spaces.Tuple([NUMBERS, spaces.Discrete(5)]), view=IMAGE)
PAIR = {"policies": ["ann", "bob"]}
SELF_PLAY = {"policies": ["both"], "self_play": {"interval": 1, "latest_share": 0}}
LAYERS = {
    "encoders": {"view": [{"conv": 3, "stride": 2}]},
    "trunk": [6, "layer_norm", {"residual": [6]}],
    "policy": [5],
}

# What try_cell is given for each row.
SETTINGS = {
    "`complete_episodes`": {"batch_mode": "complete_episodes"},
    "Several policies": PAIR,
    "Self-play": SELF_PLAY,
    "Several learners": SELF_PLAY | {"num_learners": 2, "batch_mode": "complete_episodes"},
    "Centralised critic": PAIR | {"centralized_critic": True},
    "Observations: Box": {"observations": spaces.Box(-1, 1, (2, 1, 2, 2), np.float64)},
    "Observations: Discrete": {"observations": spaces.Discrete(4, start=-1)},
    "Observations: MultiDiscrete": {"observations": spaces.MultiDiscrete([2, 3])},
    "Observations: MultiBinary": {"observations": spaces.MultiBinary(5)},
    "Observations: Dict, Tuple": {"observations": NESTED, "model": {"conv_filters": [[2, 3, 2]]}},
    "Observations: images": {"observations": IMAGE, "model": {"conv_filters": [[2, 3, 2]]}},
    "`MeanStdFilter`": {"observation_filter": "MeanStdFilter"},
    "Actions: Discrete": {"actions": spaces.Discrete(3, start=2)},
    "Actions: MultiDiscrete": {"actions": spaces.MultiDiscrete([2, 3])},
    "Actions: MultiBinary": {"actions": spaces.MultiBinary(3)},
    "Actions: bounded Box": {"actions": BOUNDED},
    "Actions: unbounded Box": {"actions": spaces.Box(-np.inf, np.inf, (2,))},
    "Actions: Dict, Tuple of the above": {},
    "Actions: discrete and Box together": {"actions": BOTH},
    "Action masks": {"actions": spaces.Dict(move=CHOICES), "is_masked": True},
    "LSTM": {"model": {"use_lstm": True, "lstm_cell_size": 5}},
    "GRU": {"model": {"use_gru": True, "lstm_cell_size": 5}},
    "Frame stacks": {"model": {"num_framestacks": 3}},
    "`model.layers`": {"observations": NESTED, "model": {"layers": LAYERS}},
}
DEVICES = {"CPU": "cpu", "GPU": "opencl:0"}


def test_the_table_has_every_algorithm_and_no_row_without_a_test(lope):
    assert [entry["name"] for entry in lope.json("list", "algorithms")] == RUNS
    own_tests = {"Command line", "Python", "Tuner", "PBT", "Exact resume"}
    assert CELLS.keys() == {*SETTINGS, *DEVICES, *TORCH_ROWS, *own_tests}
    assert {cell for row in own_tests - {"Exact resume"} for cell in CELLS[row].values()} == {"yes"}


@every_run
@pytest.mark.parametrize("row", SETTINGS)
def test_a_feature(row, run, tmp_path):
    try_cell(row, run, tmp_path, **SETTINGS[row])


@every_run
@pytest.mark.parametrize("row", DEVICES)
def test_a_device_with_every_feature_at_once(row, run, tmp_path):
    def has(feature):
        return CELLS[feature][run] == "yes"

    is_masked = has("Action masks")
    encoders = {"observations": LAYERS["encoders"]} if is_masked else LAYERS["encoders"]
    layers = {"encoders": encoders, "trunk": [6, {"lstm": 5}]}
    try_cell(
        row,
        run,
        tmp_path,
        NESTED,
        is_masked=is_masked,
        model={"layers": layers, "num_framestacks": 2},
        centralized_critic=has("Centralised critic"),
        device=DEVICES[row],
        **SELF_PLAY,
        **({"prioritized_replay": True} if run in REPLAY else {}),
    )


def built_in(run):
    return "CartPole-v1" if CELLS["Actions: Discrete"][run] == "yes" else "Pendulum-v1"


def train(lope, run, out, iterations, config=None, **settings):
    document = {"run": run, "env": built_in(run), "config": tiny(run) | (config or {})}
    document |= {"stop": {"training_iteration": iterations}} | settings
    (lope.cwd / "tiny.json").write_text(json.dumps(document))
    return lope.json("train", "tiny.json", "--out", out)


def under(prefix, tensors):
    return {name: array for name, array in tensors.items() if name.startswith(prefix)}


@every_run
def test_the_command_line_and_resuming(run, lope, tmp_path, load_tensors):
    train(lope, run, "parts", 2)
    halfway = load_tensors(tmp_path / "parts")
    with Algorithm.from_checkpoint(tmp_path / "parts", threads=1) as restored:
        restored.save(tmp_path / "again")
    learning = under("default_policy/", halfway)
    np.testing.assert_equal(under("default_policy/", load_tensors(tmp_path / "again")), learning)

    lope("resume", "parts", "--stop", {"training_iteration": 4})
    resumed = load_tensors(tmp_path / "parts")
    head = "default_policy/model/policy_head.weight"
    assert resumed["progress/iterations"] == 4
    assert (resumed[head] != halfway[head]).any()
    assert lope.json("evaluate", "parts", "--episodes", 1)["episodes"] == 1
    assert run in lope("inspect", "parts").stdout
    if CELLS["Exact resume"][run] != "state":
        assert CELLS["Exact resume"][run] == "yes"
        train(lope, run, "whole", 4)
        np.testing.assert_equal(resumed, load_tensors(tmp_path / "whole"))


@every_run
def test_python(run):
    module = __import__(f"lope.algorithms.{run.lower()}", fromlist=[run])
    config = getattr(module, f"{run}Config")().environment(built_in(run)).training(**tiny(run))
    with config.build_algo() as algorithm:
        assert type(algorithm) is getattr(module, run)
        assert algorithm.train()["learners"]["default_policy"]
        space = algorithm.get_policy().observation_space
        action, _, extras = algorithm.compute_single_action(np.zeros(space.shape), full_fetch=True)
        assert action in algorithm.get_policy().action_space
    assert extras.keys() == (set() if run in REPLAY else {"action_logp", "action_prob", "vf_preds"})


@every_run
def test_the_tuner(run, lope, load_tensors):
    rates = {"lr": {"grid_search": [0, 0.01]}}
    result = train(lope, run, "run", 2, rates, checkpoint={"frequency": 1})
    for trial in result["trials"]:
        first, last = (load_tensors(f"{trial['dir']}/checkpoint_00000{i}") for i in (1, 2))
        head = "default_policy/model/policy_head.weight"
        assert (first[head] != last[head]).any() == (trial["config"]["lr"] > 0)
    assert [trial["status"] for trial in result["trials"]] == ["finished"] * 2


@every_run
def test_pbt_gives_a_clone_its_donors_weights_in_wider_layers(run, lope, tmp_path, load_tensors):
    pbt = {"type": "pbt", "synch": True, "perturbation_interval": 2, "quantile_fraction": 0.5}
    pbt["hyperparam_mutations"] = {"lr": [0], "model": {"fcnet_hiddens": [[11]]}}
    settings = {"metric": "qf_mean"} if run in REPLAY else {"metric": "vf_loss"}
    settings |= {"mode": "max", "checkpoint": {"frequency": 1}}
    result = train(lope, run, "run", 3, scheduler=pbt, num_samples=2, **settings)
    (event,) = result["lineage"]
    donor = load_tensors(tmp_path / "run" / event["donor"] / "checkpoint_000002")
    clone = load_tensors(tmp_path / "run" / event["trial"] / "checkpoint_000003")
    hidden = [
        name
        for name in under(("default_policy/model/", "default_policy/critic/"), donor)
        if name.endswith(".0.weight")
    ]
    assert hidden
    for name in hidden:
        assert len(clone[name]) == 11
        np.testing.assert_array_equal(clone[name][:8], donor[name])
    if run in REPLAY:
        sizes = [
            trial["last"]["learners"]["default_policy"]["replay_buffer_size"]
            for trial in result["trials"]
        ]
        assert min(sizes) > 2 * 32
