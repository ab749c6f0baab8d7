"""Population-based training, from the outside."""

import os
from pathlib import Path

import numpy as np
import pytest
from tuning import experiment, iterations_of, rows, statuses

BOTH = pytest.mark.parametrize("synch", [True, False], ids=["synchronous", "asynchronous"])


def population(lope, config, mutations, synch, iterations=12, size=4, scheduler=None, **settings):
    pbt = {"type": "pbt", "synch": synch, "perturbation_interval": 3}
    pbt |= {"hyperparam_mutations": mutations} | (scheduler or {})
    settings = {"max_concurrent_trials": 1} | settings
    result = lope.json(
        *experiment(lope, config, iterations, scheduler=pbt, num_samples=size, **settings)
    )
    assert statuses(result) == ["finished"] * size
    assert result["lineage"]
    for trial in result["trials"]:
        assert iterations_of(trial) == list(range(1, iterations + 1))
    return result


def model_at(load_tensors, folder, trial, iteration):
    tensors = load_tensors(folder / "run" / trial / f"checkpoint_{iteration:06}")
    return {name: array for name, array in tensors.items() if "/model/" in name}


def rate_at(result, trial, iteration):
    row = rows(result["trials"][int(trial[1:])])[iteration - 1]
    return row["learners"]["default_policy"]["default_optimizer_learning_rate"]


@BOTH
def test_a_rate_mutated_to_zero_freezes_the_donors_weights(lope, tmp_path, load_tensors, synch):
    result = population(lope, {"lr": 0.01}, {"lr": [0]}, synch, checkpoint={"frequency": 1})
    for event in result["lineage"]:
        assert event["after"]["config"]["lr"] == 0
        own, clone = (
            model_at(load_tensors, tmp_path, event["trial"], event["after_iteration"] + later)
            for later in [0, 1]
        )
        donor = model_at(load_tensors, tmp_path, event["donor"], event["donor_iteration"])
        np.testing.assert_equal(clone, donor)
        if event["before"]["config"]["lr"] > 0:
            assert all(not np.array_equal(own[name], clone[name]) for name in own)


@BOTH
def test_a_large_population_takes_turns_and_stays_in_range(lope, tmp_path, synch):
    mutations = {"gamma": {"uniform": [0.9, 0.999]}, "num_epochs": {"randint": [1, 4]}}
    result = population(
        lope,
        {"num_epochs": 1},
        mutations,
        synch,
        size=min(os.cpu_count(), 16) + 6,
        scheduler={"resample_probability": 0, "quantile_fraction": 0.5},
        checkpoint={"num_to_keep": 1},
        max_concurrent_trials=16,
    )
    mutated = [event["after"]["config"] for event in result["lineage"]]
    assert all(0.9 <= config["gamma"] <= 0.999 for config in mutated)
    assert all(type(config["num_epochs"]) is int for config in mutated)
    assert {2} <= {config["num_epochs"] for config in mutated} <= {1, 2, 3}
    for trial in result["trials"]:
        assert 1 <= len(list(Path(trial["dir"]).glob("checkpoint_*"))) <= 2
    assert (
        max(len(str(path.relative_to(tmp_path / "run"))) for path in tmp_path.glob("run/**/*"))
        <= 80
    )


def test_a_synchronous_round_replaces_the_worst_from_the_best(lope):
    mutations = {"lr": {"loguniform": [1e-3, 1e-1]}}
    result = population(lope, {}, mutations, True, metric="entropy", mode="min")
    assert [event["after_iteration"] for event in result["lineage"]] == [3, 6, 9]
    for event in result["lineage"]:
        assert event["donor_iteration"] == event["after_iteration"]
        scores = {
            trial["id"]: rows(trial)[event["after_iteration"] - 1]["learners"]["default_policy"]
            for trial in result["trials"]
        }
        ranked = sorted(scores, key=lambda trial, scores=scores: scores[trial]["entropy"])
        assert (event["donor"], event["trial"]) == (ranked[0], ranked[-1])


@BOTH
def test_each_schedule_is_what_trained_that_trials_state(lope, synch):
    mutations = {"lr": {"loguniform": [1e-3, 1e-1]}}
    result = population(lope, {}, mutations, synch, 18, 6, {"quantile_fraction": 0.5})
    schedules = {trial["id"]: [(trial["id"], 1)] for trial in result["trials"]}
    for event in result["lineage"]:
        inherited = [
            (trial, start)
            for trial, start in schedules[event["donor"]]
            if trial != event["donor"] or start <= event["donor_iteration"]
        ]
        schedules[event["trial"]] = [*inherited, (event["trial"], event["after_iteration"] + 1)]
    assert max(map(len, schedules.values())) > 2
    for trial in result["trials"]:
        stages = trial["schedule"]
        assert [(each["trial"], each["from_iteration"]) for each in stages] == schedules[
            trial["id"]
        ]
        assert (stages[-1]["to_iteration"], stages[-1]["parameters"]) == (18, trial["parameters"])
        for stage in stages:
            for iteration in range(stage["from_iteration"], stage["to_iteration"] + 1):
                rate = rate_at(result, stage["trial"], iteration)
                assert rate == pytest.approx(stage["parameters"]["config"]["lr"], rel=1e-6)


def logits(model, observations, policy="default_policy"):
    values, layer = observations, 0
    while (name := f"{policy}/model/policy.{layer}") + ".bias" in model:
        values = np.maximum(values @ model[f"{name}.weight"].T + model[f"{name}.bias"], 0)
        layer += 1
    head = f"{policy}/model/policy_head"
    return values @ model[f"{head}.weight"].T + model[f"{head}.bias"]


def test_a_wider_or_deeper_clone_computes_what_its_donor_did(lope, tmp_path, load_tensors):
    layers = {"repeat": {"count": {"randint": [1, 4]}, "of": {"randint": [4, 40]}}}
    result = population(
        lope,
        {"lr": 0.01, "model": {"fcnet_hiddens": [8], "fcnet_activation": "relu"}},
        {"lr": [0], "model": {"fcnet_hiddens": layers}},
        True,
        scheduler={"resample_probability": 0, "perturbation_factors": [1.2, 1.5]},
        checkpoint={"frequency": 1},
    )
    observations = np.random.default_rng(0).normal(size=(20, 4))
    for event in result["lineage"]:
        widths = event["after"]["config"]["model"]["fcnet_hiddens"]
        clone = model_at(load_tensors, tmp_path, event["trial"], event["after_iteration"] + 1)
        donor = model_at(load_tensors, tmp_path, event["donor"], event["donor_iteration"])
        assert len(widths) > 1
        assert min(widths) > 8
        for layer, width in enumerate(widths):
            assert len(clone[f"default_policy/model/policy.{layer}.bias"]) == width
        np.testing.assert_allclose(
            logits(clone, observations), logits(donor, observations), atol=1e-6
        )
    assert lope.json("evaluate", "run", "--episodes", 1)["episodes"] == 1


def test_a_clone_grows_behind_an_image_encoder_and_so_does_its_pool(lope, tmp_path, load_tensors):
    model = {"fcnet_hiddens": [8], "fcnet_activation": "relu", "conv_filters": [[2, 3, 3]]}
    config = {"lr": 0.01, "model": model, "centralized_critic": True, "self_play": 1}
    result = population(
        lope,
        config,
        {"lr": [0], "model": {"fcnet_hiddens": [[11, 12]]}},
        True,
        iterations=4,
        env="ConnectFour",
        checkpoint={"frequency": 1},
    )
    (event,) = result["lineage"]
    clone = model_at(load_tensors, tmp_path, event["trial"], 4)
    donor = model_at(load_tensors, tmp_path, event["donor"], 3)
    encoders = [name for name in donor if name.startswith("default_policy") and "encoder" in name]
    assert len(encoders) == 2 * (1 + 3)
    assert all((clone[name] == donor[name]).all() for name in encoders)
    encoded = np.random.default_rng(0).uniform(size=(20, 2 * 2 * 3))
    for policy in ["default_policy", "past/default_policy/0"]:
        assert clone[f"{policy}/model/value.1.bias"].shape == (12,)
        np.testing.assert_allclose(
            logits(clone, encoded, policy), logits(donor, encoded, policy), atol=1e-6
        )
