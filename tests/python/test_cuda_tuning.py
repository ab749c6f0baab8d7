"""Sharing cards between trials, on the stand-in for NVIDIA's driver."""

import json
from pathlib import Path

import pytest
from stand_in import IS_BUILT, cards, on_stand_in
from tuning import RATES, experiment, program, rows

__test__ = IS_BUILT

FIRST, SECOND = (f"{start}-1111-2222-3333-44445555ffee" for start in ["aaaa0000", "bbbb0000"])
TWO = cards({"uuid": FIRST}, {"uuid": SECOND})

# Each trial notes its cards, and counts the trials that are on them while it is.
HOLD = """
mkdir -p "held/$CUDA_VISIBLE_DEVICES" && cd "held/$CUDA_VISIBLE_DEVICES" && touch "$LOPE_TRIAL_ID"
sleep 0.05; count=$(ls | wc -l); rm "$LOPE_TRIAL_ID"
echo "lope: {\\"score\\": $count, \\"cards\\": \\"$CUDA_VISIBLE_DEVICES\\"}"
"""


def tune(lope, arguments, **scenario):
    done = on_stand_in(lope, *arguments, "--json", cards=TWO, logs=False, **scenario)
    return done.stderr, [rows(trial)[-1] for trial in json.loads(done.stdout)["trials"]]


@pytest.mark.parametrize(("share", "a_card"), [(1, 1), (0.6, 1), (0.5, 2), (0.3, 3), (0.1, 10)])
def test_shares_on_a_card_never_pass_one(lope, share, a_card):
    resources = {"cpu": 0.01, "gpu": share}
    arguments = program(lope, HOLD, {}, num_samples=24, resources_per_trial=resources)
    said, last = tune(lope, arguments)
    assert f"{2 * a_card} at a time" in said
    assert {row["cards"] for row in last} == {"0", "1"}
    assert max(row["score"] for row in last) <= a_card


def test_a_program_is_given_cards_by_the_names_that_lope_was(lope):
    visible = f"GPU-{SECOND},GPU-{FIRST}"
    arguments = program(lope, HOLD, {}, num_samples=2, resources_per_trial={"gpu": 2})
    _, last = tune(lope, arguments, visible=visible)
    assert [(row["cards"], row["score"]) for row in last] == [(visible, 1)] * 2


@pytest.mark.parametrize(
    ("config", "devices"),
    [({"num_gpus": 0.5}, {"cuda:0", "cuda:1"}), ({"device": "cuda:1"}, {"cuda:1"}), ({}, {"cpu"})],
)
def test_lope_s_own_trials_train_on_their_share(lope, config, devices):
    arguments = experiment(lope, RATES | config, num_samples=4, resources_per_trial={"cpu": 0.25})
    _, last = tune(lope, arguments)
    assert {row["device"] for row in last} == devices


def test_more_cards_than_there_are_is_refused_with_both_numbers(lope):
    arguments = program(lope, HOLD, {}, num_samples=2, resources_per_trial={"gpu": 3})
    (error,) = on_stand_in(lope, *arguments, cards=TWO, status=2).errors
    assert "asks for 3 GPUs, and 2 can be used here" in error
    assert not Path(lope.cwd, "run").exists()
