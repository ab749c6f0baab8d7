"""Optuna's samplers as searchers."""

import optuna
import pytest

from lope import tune
from lope.errors import ConfigError
from lope.tune.search.optuna import OptunaSearch

SPACE = {
    "x": tune.uniform(-5, 5),
    "net": {"lr": tune.loguniform(1e-4, 1), "act": tune.choice(["relu", "tanh"])},
    "n": tune.randint(1, 9),
}


def make_objective():
    return lambda config: {"loss": (config["x"] - 1) ** 2 + config["n"]}


def settings(search, samples):
    return tune.TuneConfig(search_alg=search, num_samples=samples, max_concurrent_trials=1)


def fit(folder, search, samples, space=SPACE):
    running = tune.RunConfig(storage_path=folder, name="run", verbose=0)
    return tune.Tuner(
        make_objective(),
        param_space=space,
        tune_config=settings(search, samples),
        run_config=running,
    ).fit()


def test_the_trials_are_those_of_optuna_on_its_own(tmp_path):
    def objective(trial):
        config = {"n": trial.suggest_int("n", 1, 8)}
        trial.suggest_categorical("net/act", ["relu", "tanh"])
        trial.suggest_float("net/lr", 1e-4, 1, log=True)
        return -make_objective()(config | {"x": trial.suggest_float("x", -5, 5)})["loss"]

    study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=3), direction="maximize")
    study.optimize(objective, n_trials=16)
    results = fit(tmp_path, OptunaSearch(metric="loss", mode="min", seed=3), 16)
    for result, trial in zip(results, study.trials, strict=True):
        assert result.config["x"] == pytest.approx(trial.params["x"])
        assert result.config["net"]["act"] == trial.params["net/act"]


class Recording(optuna.samplers.RandomSampler):
    def before_trial(self, study, trial):
        self.seen = [(one.params["x"], one.value) for one in study.trials if one.value is not None]


def test_a_resumed_sampler_knows_the_past_and_does_not_repeat_it(tmp_path):
    def search(sampler):
        first = [{"x": 1, "net": {"act": "tanh"}, "n": 3}]
        return OptunaSearch(None, "loss", "min", first, sampler)

    before = fit(tmp_path, search(Recording(seed=0)), 4)
    assert (before[0].metrics["loss"], before[0].config["net"]["act"]) == (3, "tanh")
    sampler = Recording(seed=0)
    after = tune.Tuner.restore(
        tmp_path / "run", make_objective(), tune_config=settings(search(sampler), 8)
    ).fit()
    assert len({result.config["net"]["lr"] for result in after}) == 8
    expected = [(result.config["x"], -result.metrics["loss"]) for result in after][:7]
    assert sampler.seen == [pytest.approx(pair) for pair in expected]


def test_lists_of_tuned_length_and_every_other_space(tmp_path):
    space = {
        "x": tune.randn(0, 1),
        "n": tune.quniform(0, 1, 0.25),
        "grid": tune.grid_search([1, 2]),
        "sizes": tune.repeat(tune.randint(1, 3), tune.qloguniform(8, 64, 8)),
    }
    results = fit(tmp_path, OptunaSearch(metric="loss", mode="min"), 6, space)
    assert [result.config["grid"] for result in results] == [1, 2] * 6
    assert {len(result.config["sizes"]) for result in results} == {1, 2}
    assert all(size in range(8, 65, 8) for result in results for size in result.config["sizes"])


@pytest.mark.parametrize(("point", "words"), [({"x": 9}, "outside"), ({"y": 1}, "net/act")])
def test_a_bad_first_point_is_refused(tmp_path, point, words):
    with pytest.raises(ConfigError, match=words):
        fit(tmp_path, OptunaSearch(metric="loss", points_to_evaluate=[point]), 2)
