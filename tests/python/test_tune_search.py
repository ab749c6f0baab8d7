"""Which trials an experiment has, which go on, and which is the best."""

import itertools
import json
import statistics
from pathlib import Path

import numpy as np
import pytest
from conftest import ROOT
from tuning import RATES, experiment, history, iterations_of, program, returns, rows, statuses

# Its score is highest where x is 0.3.
PARABOLA = """echo "$LOPE_CONFIG" | tr -c '0-9.e\\n-' ' ' |
    awk '{ printf "lope: {\\"score\\": %.9f}\\n", -($1 - 0.3) ^ 2 }'"""


def test_every_point_of_the_grid_is_drawn_num_samples_times(lope):
    grids = {"gamma": {"grid_search": [0.9, 0.99]}, "num_epochs": {"grid_search": [1, 2, 3]}}
    result = lope.json(*experiment(lope, grids | RATES), "--num-samples", 2)
    assert [trial["id"] for trial in result["trials"]] == [f"t{n:04}" for n in range(12)]
    assert statuses(result) == ["finished"] * 12
    configs = [trial["config"] for trial in result["trials"]]
    grid = [(gamma, epochs) for epochs in [1, 2, 3] for gamma in [0.9, 0.99]]
    assert [(config["gamma"], config["num_epochs"]) for config in configs] == grid * 2
    assert len({config["lr"] for config in configs}) == 12
    for trial in result["trials"]:
        tuned = trial["parameters"]["config"]
        assert tuned == {key: trial["config"][key] for key in ["gamma", "lr", "num_epochs"]}
        assert 1e-3 <= tuned["lr"] <= 1e-1
        assert repr(tuned["lr"])[:8] in Path(trial["dir"], "params.json").read_text()
        assert iterations_of(trial) == [1, 2]
        assert trial["last"] == rows(trial)[-1]
        assert trial["last"]["trial_id"] == trial["id"]
    assert lope.json("status", "run") == result


def test_the_seed_decides_the_trials_however_many_run_at_once(lope):
    def run(out, **settings):
        return history(lope.json(*experiment(lope, RATES, out=out, num_samples=5, **settings)))

    assert run("a", max_concurrent_trials=1) == run("b") != run("c", seed=6)


def test_the_number_of_layers_can_be_searched(lope, load_tensors):
    layers = {"repeat": {"count": {"randint": [1, 4]}, "of": {"choice": [4, 6]}}}
    result = lope.json(*experiment(lope, {"model": {"fcnet_hiddens": layers}}, 1, num_samples=16))
    drawn = [trial["config"]["model"]["fcnet_hiddens"] for trial in result["trials"]]
    assert {len(widths) for widths in drawn} == {1, 2, 3}
    assert set(itertools.chain(*drawn)) == {4, 6}
    assert any(len(set(widths)) == 2 for widths in drawn)
    for trial, widths in zip(result["trials"], drawn, strict=True):
        tensors = load_tensors(trial["checkpoint"])
        biases = [name for name in sorted(tensors) if "/model/policy." in name and "bias" in name]
        assert [len(tensors[name]) for name in biases] == widths


@pytest.mark.parametrize(("mode", "target"), [("max", 0.3), ("min", 1)])
def test_tpe_closes_in_on_the_best(lope, mode, target):
    settings = {"num_samples": 50, "max_concurrent_trials": 1, "search": {"type": "tpe"}}
    result = lope.json(*program(lope, PARABOLA, {"x": {"uniform": [0, 1]}}, mode=mode, **settings))
    misses = [abs(trial["config"]["x"] - target) for trial in result["trials"]]
    assert len(misses) == 50
    assert statistics.median(misses[25:]) < 0.15  # at random: 0.25 and 0.5
    assert result["best"] == f"t{np.argmin(misses):04}"


def scheduled(lope, scheduler, mode):
    """The scores of every trial when it runs to the end, and its length under the scheduler."""
    settings = {"env": "Acrobot-v1", "metric": "total_loss", "mode": mode, "num_samples": 14}
    config = {"vf_loss_coeff": {"loguniform": [0.01, 100]}}
    free = lope.json(*experiment(lope, config, 9, "free", **settings))
    settings |= {"scheduler": scheduler, "max_concurrent_trials": 1}
    result = lope.json(*experiment(lope, config, 9, **settings))
    sign = 1 if mode == "max" else -1
    curves = [
        [sign * row["learners"]["default_policy"]["total_loss"] for row in rows(trial)]
        for trial in free["trials"]
    ]
    lengths = [len(rows(trial)) for trial in result["trials"]]
    assert statuses(result) == ["finished" if length == 9 else "stopped" for length in lengths]
    assert all(trial["last"]["done"] for trial in result["trials"])
    assert len(set(lengths)) > 1
    return curves, lengths


@pytest.mark.parametrize("mode", ["max", "min"])
def test_asha_stops_the_trials_below_each_rungs_cutoff(lope, mode):
    scheduler = {"type": "asha", "max_t": 12, "grace_period": 2, "reduction_factor": 2}
    curves, lengths = scheduled(lope, scheduler, mode)
    rungs = {2: [], 4: [], 8: []}

    def replay(curve):
        for time, earlier in rungs.items():
            stops = bool(earlier) and curve[time - 1] < np.percentile(earlier, 50)
            earlier.append(curve[time - 1])
            if stops:
                return time
        return 9

    assert lengths == [replay(curve) for curve in curves]


@pytest.mark.parametrize("mode", ["max", "min"])
def test_median_stopping_compares_the_best_score_with_the_others_means(lope, mode):
    scheduler = {"type": "median", "grace_period": 3, "min_samples_required": 2}
    curves, lengths = scheduled(lope, scheduler, mode)
    ended = []

    def replay(curve):
        for time in range(3, 9):
            means = [np.mean(other[2:time]) for other in ended if len(other) >= time]
            if len(means) >= 2 and max(curve[:time]) < np.median(means):
                return time
        return 9

    for curve in curves:
        ended.append(curve[: replay(curve)])
    assert lengths == [len(curve) for curve in ended]


@pytest.mark.parametrize(("mode", "choose"), [("max", max), ("min", min)])
def test_the_experiments_folder_means_the_best_trials_best_checkpoint(lope, mode, choose):
    settings = {"num_samples": 5, "mode": mode, "checkpoint": {"frequency": 1}}
    done = lope(*experiment(lope, RATES, 6, **settings), "--json")
    result = json.loads(done.stdout)
    best = choose(result["trials"], key=lambda trial: returns(trial)[-1])
    assert result["best"] == best["id"]
    scores = {
        row["checkpoint"]: score for row, score in zip(rows(best), returns(best), strict=True)
    }
    top = choose(score for score in scores.values() if score is not None)
    assert scores[Path(best["best_checkpoint"]).name] == top
    assert lope.json("inspect", "run")["file"] == f"{best['best_checkpoint']}/state.safetensors"
    played = [lope.json("evaluate", path) for path in ["run", best["best_checkpoint"]]]
    assert played[0] == played[1]
    for text in [done.stderr, lope("status", "run").stdout]:
        assert f"Best trial: {best['id']}" in text
        assert float(text.split("config.lr: ")[1].split()[0]) == best["config"]["lr"]
        assert f"checkpoint  {best['best_checkpoint']}\n" in text


def test_a_commands_experiment_has_no_policy(lope):
    lope(*program(lope, PARABOLA, {"x": 0.5}))
    for command in ["evaluate", "inspect"]:
        assert "tunes a command" in lope.refuses(command, "run")
    assert "--trust" in lope.refuses("resume", "run", "--num-samples", 2)
    result = lope.json("resume", "run", "--num-samples", 2, "--trust")
    assert [trial["last"]["score"] for trial in result["trials"]] == [-0.04, -0.04]


@pytest.mark.parametrize("name", ["grid", "asha", "pbt"])
def test_the_examples_run(lope, name):
    example = ROOT / f"examples/tune-{name}.yaml"
    result = lope.json("train", example, "--stop", {"training_iteration": 1}, "--num-samples", 2)
    assert set(statuses(result)) == {"finished"}
