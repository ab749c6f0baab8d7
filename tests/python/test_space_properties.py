"""Any search space gives only values that belong to it, in Tune's number and order."""

import itertools
import math

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from properties import examples, program, tuning_driver

KEYS = st.sampled_from(["a", "b", "c", "d1", "e_f", "Z"])
CONSTANTS = st.none() | st.booleans() | st.integers(-9, 9) | st.sampled_from([0.5, "x", "1", ""])
SCORES = st.none() | st.floats(-1e6, 1e6)
STEPS = st.sampled_from([1, 3, 32, 0.1, 0.25, 1e-4, 0.07])


def ranges(numbers):
    return st.lists(numbers, min_size=2, max_size=2, unique=True).map(sorted)


@st.composite
def stepped(draw, keyword, least):
    step, (low, high) = draw(STEPS), draw(ranges(st.integers(least, 1000)))
    return {keyword: [round(low * step, 9), round(high * step, 9), step]}


NUMBERS = st.one_of(
    st.fixed_dictionaries({"uniform": ranges(st.floats(-1e150, 1e150))}),
    st.fixed_dictionaries({"loguniform": ranges(st.floats(1e-150, 1e150))}),
    st.fixed_dictionaries({"randint": ranges(st.integers(-(2**40), 2**40))}),
    st.fixed_dictionaries({"randn": st.tuples(st.floats(-9, 9), st.floats(0.01, 9))}),
    st.builds(lambda mean, step: {"qrandn": [mean, 2 * step, step]}, st.floats(-9, 9), STEPS),
    stepped("quniform", -1000),
    stepped("qloguniform", 1),
)


def around(inner):
    counts = st.sampled_from([{"randint": ends} for ends in ([0, 2], [0, 4], [1, 3], [2, 3])])
    return st.one_of(
        st.lists(inner, max_size=3),
        st.dictionaries(KEYS, inner, max_size=3),
        st.fixed_dictionaries({"choice": st.lists(inner, min_size=1, max_size=3)}),
        st.fixed_dictionaries({"repeat": st.fixed_dictionaries({"count": counts, "of": inner})}),
    )


TREES = st.recursive(NUMBERS | CONSTANTS, around, max_leaves=5)


def is_multiple(value, step):
    return math.isclose(value / step, round(value / step), abs_tol=1e-6)


RULES = {
    "uniform": lambda value, low, high: low <= value <= high,
    "loguniform": lambda value, low, high: low <= value <= high,
    "randint": lambda value, low, high: type(value) is int and low <= value < high,
    "randn": lambda value, mean, deviation: abs(value - mean) < 10 * deviation,
    "qrandn": lambda value, mean, deviation, step: (
        is_multiple(value, step) and abs(value - mean) < 10 * deviation + step
    ),
    "quniform": lambda value, low, high, step: low <= value <= high and is_multiple(value, step),
    "qloguniform": lambda value, low, high, step: low <= value <= high and is_multiple(value, step),
}


def belongs(value, tree):
    match tree:
        case {"choice": options}:
            return any(belongs(value, option) for option in options)
        case {"repeat": {"count": count, "of": element}}:
            return (
                type(value) is list
                and belongs(len(value), count)
                and all(belongs(item, element) for item in value)
            )
        case dict() if tree.keys() & RULES.keys():
            ((keyword, numbers),) = tree.items()
            return type(value) in (int, float) and RULES[keyword](value, *numbers)
        case dict():
            return (
                type(value) is dict
                and value.keys() == tree.keys()
                and all(belongs(value[key], tree[key]) for key in tree)
            )
        case list():
            return (
                type(value) is list and len(value) == len(tree) and all(map(belongs, value, tree))
            )
    return type(value) is type(tree) and value == tree


@pytest.fixture(scope="module")
def call():
    with tuning_driver() as call:
        yield call


@examples(80)
@given(NUMBERS, TREES, st.sampled_from(["random", "tpe"]), st.lists(SCORES, min_size=4, max_size=9))
def test_every_trial_belongs_to_the_space(call, number, tree, searcher, scores):
    config = {"number": number, "tree": tree}
    search = {"type": "tpe", "n_startup_trials": 2} if searcher == "tpe" else {"type": "random"}
    assert call("load", program(config, search=search, num_samples=len(scores))) == len(scores)
    for trial, score in enumerate(scores):
        drawn = call("draw", trial, score)
        assert belongs(drawn, config), drawn


@examples(30)
@given(TREES, st.integers(0, 2**62), st.permutations(range(4)))
def test_a_random_trial_follows_from_the_seed_and_its_number(call, tree, seed, order):
    def draw(config, seed, numbers):
        assert call("load", program(config, seed=seed, num_samples=4)) == 4
        return {number: call("draw", number, 0) for number in numbers}

    unit = {"uniform": [0, 1]}
    first = draw({"tree": tree, "unit": unit}, seed, range(4))
    assert draw({"unit": unit, "tree": tree}, seed, order) == first
    other = draw({"tree": tree, "unit": unit}, seed + 1, range(4))
    assert len({config["unit"] for config in (*first.values(), *other.values())}) == 8


@examples(30)
@given(
    st.dictionaries(st.tuples(KEYS, KEYS), st.lists(CONSTANTS, min_size=1, max_size=3), max_size=3),
    st.integers(2, 3),
)
def test_grids_are_sorted_by_path_and_the_first_changes_fastest(call, grids, samples):
    config = {}
    for (outer, inner), values in grids.items():
        config.setdefault(outer, {})[inner] = {"grid_search": values}
    slowest_first = sorted(grids, reverse=True)
    cells = list(itertools.product(*(grids[path] for path in slowest_first))) * samples
    assert call("load", program(config, num_samples=samples)) == len(cells)
    for trial, cell in enumerate(cells):
        drawn = call("draw", trial, 0)
        assert belongs([drawn[outer][inner] for outer, inner in slowest_first], list(cell))


@examples(30)
@given(NUMBERS, st.lists(KEYS, min_size=1, max_size=3))
def test_a_reversed_range_is_refused_by_its_path(call, space, path):
    ((keyword, (low, high, *step)),) = space.items()
    assume("randn" not in keyword)
    config = {keyword: [high, low, *step]}
    for key in reversed(path):
        config = {key: config}
    assert ".".join(["config", *path]) in call("load", program(config))


def pbt(mutations, **others):
    scheduler = {"type": "pbt", "hyperparam_mutations": mutations} | others
    return program({}, num_samples=8, scheduler=scheduler)


@examples(60)
@given(
    NUMBERS | around(NUMBERS).filter(lambda tree: "repeat" in tree), st.sampled_from([0, 0.3, 1])
)
def test_mutations_never_leave_the_space(call, space, resampling):
    assert call("load", pbt({"x": space}, resample_probability=resampling)) == 8
    parameters = {"config": call("draw", 0, 0)}
    for trial in range(8):
        parameters = call("explore", trial, parameters)
        assert belongs(parameters["config"]["x"], space), parameters


@examples(30)
@given(st.lists(st.integers(-99, 99), min_size=1, max_size=6, unique=True), st.data())
def test_a_list_steps_to_a_neighbour_and_a_range_is_multiplied(call, values, data):
    place, number = data.draw(st.integers(0, len(values) - 1)), data.draw(st.floats(0.5, 2))
    assert call("load", pbt({"x": values, "y": {"uniform": [0.5, 2]}}, resample_probability=0)) == 8
    for trial in range(8):
        config = call("explore", trial, {"config": {"x": values[place], "y": number}})["config"]
        assert config["x"] in (values[max(place - 1, 0)], values[min(place + 1, len(values) - 1)])
        assert config["y"] in map(pytest.approx, (max(number * 0.8, 0.5), min(number * 1.2, 2)))
