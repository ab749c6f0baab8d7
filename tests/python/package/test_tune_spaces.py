"""Python's search spaces: what `sample` gives, and what trials get."""

import math
import statistics
from pathlib import Path

import numpy as np
import pytest

from lope import tune
from lope.errors import ConfigError
from lope.tune.search import BasicVariantGenerator, TPESearch

NORMAL = statistics.NormalDist(3, 2)

# Each space, with the chance of a value of at most x, and its values if they can be listed.
SPACES = {
    "uniform": (tune.uniform(-1, 3), lambda x: (x + 1) / 4, None),
    "loguniform": (tune.loguniform(1e-4, 1), lambda x: 1 + math.log10(x) / 4, None),
    "quniform": (tune.quniform(0.1, 0.3, 0.1), lambda x: x / 0.3, [0.1, 0.2, 0.3]),
    "qloguniform": (
        tune.qloguniform(0.5, 2, 0.5),
        lambda x: math.log(2 * x + 1, 5),
        [0.5, 1.0, 1.5, 2.0],
    ),
    "randint": (tune.randint(-1, 3), lambda x: (x + 2) / 4, [-1, 0, 1, 2]),
    "only": (tune.randint(4, 5), lambda x: 1, [4]),
    "qrandint": (tune.qrandint(3, 12, 4), lambda x: x / 12, [4, 8, 12]),
    "lograndint": (tune.lograndint(1, 6), lambda x: math.log(x + 1, 6), [1, 2, 3, 4, 5]),
    "qlograndint": (tune.qlograndint(2, 6, 2), lambda x: math.log(x / 2 + 1, 4), [2, 4, 6]),
    "randn": (tune.randn(3, 2), NORMAL.cdf, None),
    "qrandn": (tune.qrandn(3, 2, 0.5), lambda x: NORMAL.cdf(x + 0.25), None),
    "choice": (tune.choice(np.array([2, 1])), lambda x: x / 2, [1, 2]),
}
DRAWS = 300


def assert_follows(values, name):
    _, chance, listed = SPACES[name]
    for x in set(values):  # Kolmogorov and Smirnov's bound, at one in a thousand
        assert abs(np.mean(np.array(values) <= x) - chance(x)) < 1.95 / math.sqrt(len(values))
    if listed:
        assert sorted(set(values)) == listed


def fit(folder, trainable, space, **tuning):
    results = tune.Tuner(
        trainable,
        param_space=space,
        tune_config=tune.TuneConfig(max_concurrent_trials=1, **tuning),
        run_config=tune.RunConfig(storage_path=folder, verbose=0),
    ).fit()
    assert results.errors == []
    return results


@pytest.fixture(scope="module")
def drawn(tmp_path_factory):
    space = {name: entry[0] for name, entry in SPACES.items()}
    folder = tmp_path_factory.mktemp("drawn")
    results = fit(folder, lambda config: {"score": 0}, space, num_samples=DRAWS)
    return [result.config for result in results]


@pytest.mark.parametrize("name", SPACES)
def test_sample_follows_the_distribution(name):
    assert_follows(SPACES[name][0].sample(size=1000, random_state=0), name)


@pytest.mark.parametrize("name", SPACES)
def test_trials_follow_the_distribution(drawn, name):
    values = [config[name] for config in drawn]
    assert_follows(values, name)
    if "int" in name:
        assert {type(value) for value in values} == {int}


def test_sample_is_repeatable_and_reaches_into_other_spaces():
    space = tune.repeat(tune.randint(2, 4), {"size": (1, tune.choice([7]))})
    assert {len(space.sample(random_state=seed)) for seed in range(20)} == {2, 3}
    assert space.sample()[0] == {"size": (1, 7)}
    assert tune.randn().sample(random_state=5) == tune.randn().sample(random_state=5)
    assert tune.sample_from(lambda config: config["a"] + 1).sample({"a": 1}) == 2


@pytest.mark.parametrize(
    ("make", "arguments", "message"),
    [
        (tune.uniform, (2, 1), "from 2 to 1 holds no value"),
        (tune.uniform, (0, math.inf), "holds no value"),
        (tune.loguniform, (0, 1), "must start above 0"),
        (tune.quniform, (1, 2, 5), "no multiple of 5"),
        (tune.randint, (3, 3), "at least 3 and below 3"),
        (tune.randn, (0, 0), "must be above 0"),
        (tune.choice, ([],), "one value or more"),
    ],
)
def test_an_impossible_space_is_refused_where_it_is_written(make, arguments, message):
    with pytest.raises(ConfigError, match=message):
        make(*arguments)


def test_values_reach_the_trainable_as_they_were_given(tmp_path):
    plain = {
        "shape": (3, (4, 5)),
        "init": {"uniform": [0, 1]},
        "by_number": {1: "one"},
        "limit": math.inf,
        "path": Path("data"),
        "kinds": (int, float),
    }
    space = plain | {
        "pair": tune.grid_search([(8, 8), (16,)]),
        "combine": tune.grid_search([min, lambda pair: pair[0] + pair[-1]]),
        "doubled": tune.sample_from(lambda spec: 2 * spec.config.shape[0]),
    }

    def objective(config):
        assert {key: config[key] for key in plain} == plain and type(config["pair"]) is tuple
        return {"score": config["combine"](config["pair"]) + config["doubled"]}

    results = fit(tmp_path, objective, space)
    assert [result.metrics["score"] for result in results] == [14, 22, 22, 38]
    assert results[0].config == plain | {"pair": (8, 8), "combine": min, "doubled": 6}

    # Only names are stored, so a folder that another script wrote gives no objects back.
    later = (
        tune.ExperimentAnalysis(Path(results.experiment_path).rename(tmp_path / "moved"))
        .trials[2]
        .config
    )
    assert later["pair"] == (16,) and later["combine"] == "<python min>"


def test_a_space_where_none_can_be_drawn_is_refused():
    with pytest.raises(ConfigError, match="a dict with string keys"):
        tune.Tuner(print, param_space={"weights": {0: tune.uniform(0, 1)}})


def test_the_searchers_seed_decides_the_draws(tmp_path):
    def values(seed):
        searcher = BasicVariantGenerator(random_state=seed)
        results = fit(
            tmp_path, lambda config: config, {"x": tune.randn()}, num_samples=2, search_alg=searcher
        )
        return [result.config["x"] for result in results]

    assert values(1) == values(1) != values(2)


def test_tpe_closes_in_on_normal_and_stepped_logarithmic_spaces(tmp_path):
    def objective(config):
        return {"loss": abs(config["x"] - 1) + abs(math.log(config["n"] / 300))}

    space = {"x": tune.randn(), "n": tune.lograndint(1, 1000)}
    searcher = TPESearch(metric="loss", mode="min", n_startup_trials=20)
    results = fit(tmp_path, objective, space, num_samples=70, search_alg=searcher)
    losses = [result.metrics["loss"] for result in results]
    assert statistics.median(losses[-20:]) < statistics.median(losses[:20]) / 2
